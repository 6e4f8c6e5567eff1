/* Getting well-formed UTF-8 from what users and their tools provide. */
#ifndef FABSYNC_REPORT_UNICODE_H
#define FABSYNC_REPORT_UNICODE_H

#include "base/text.h"
#include "os/utf16.h"

/* The bytes in the character at `text`, or 0 if it is malformed or NUL. */
size_t utf8_step(const char *text);
size_t utf8_characters(const char *text);
/* A copy for free(), with U+FFFD for each malformed byte. NULL without memory. */
char *utf8_replace_malformed(const char *text);
/* Converts a file that opens with an ASCII character to UTF-8 without a byte-order mark. Malformed
 * text stays malformed. A NUL follows its `*length` bytes. Free `*text` after a failure too. */
int utf8_from_file(const void *bytes, size_t size, char **text, size_t *length,
                   struct error *error);

#endif
