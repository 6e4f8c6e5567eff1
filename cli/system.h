/* What the tool needs of the operating system. Paths are UTF-8. A call that returns bool leaves
 * the reason for a failure in system_error(). */
#ifndef FABSYNC_CLI_SYSTEM_H
#define FABSYNC_CLI_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The platform's entry point calls this, with the arguments in UTF-8. */
int run_tool(int argc, char **argv);

const char *system_error(void);

void catch_interrupts(void);
bool is_interrupted(void);
double seconds_now(void);
/* An interrupt may cut it short. */
void pause_ms(int milliseconds);
/* Of standard error, or 0 if that is no terminal that can redraw a line. */
size_t terminal_columns(void);
/* Writes UTF-8 to standard error, in one piece. */
void write_message(const char *text);
/* Writes UTF-8 to a stream, which may be a console. */
void write_text(FILE *stream, const char *text);

/* Tells the service manager, if one started this process. */
bool notify_ready(const char *status);

/* The part after the last separator. */
const char *base_name(const char *path);

/* A new file that takes the place of `path` only when it is whole and on disk. */
struct replacement;

bool replacement_open(const char *path, struct replacement **replacement);
bool replacement_write(struct replacement *replacement, const void *bytes, size_t size);
bool replacement_commit(struct replacement *replacement);
/* Leaves no trace of one that was not committed. Takes NULL too. */
void replacement_close(struct replacement *replacement);

#endif
