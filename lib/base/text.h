/* UTF-8 that came from a user or a peer. */
#ifndef FABSYNC_BASE_TEXT_H
#define FABSYNC_BASE_TEXT_H

#include "base/basics.h"
#include "base/error.h"

#include <stdarg.h>

#define TEXT_FORMAT_LIMIT 1024

/* Well-formed UTF-8 without a NUL. */
bool fs_text_is_valid(const char *text, size_t length);
/* Copies what fits, with '?' for each control character and malformed byte. */
void fs_text_copy(char *target, size_t capacity, const char *text);
/* The same for a formatted text, of up to TEXT_FORMAT_LIMIT bytes. An argument may be `target`. */
void fs_text_format(char *target, size_t capacity, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
/* A copy for free(), or NULL. C11 has no strdup(). */
char *fs_text_duplicate(const char *text);

#endif
