/* What the tool needs of the operating system, beyond what the library does. */
#ifndef FABSYNC_CLI_SYSTEM_H
#define FABSYNC_CLI_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* The platform's entry point calls this, with the arguments in UTF-8. */
int run_tool(int argc, char **argv);

void catch_interrupts(void);
bool is_interrupted(void);
/* An interrupt may cut it short. */
void pause_ms(int milliseconds);
/* Of standard error, or 0 if that is no terminal that can redraw a line. */
size_t terminal_columns(void);
/* Writes UTF-8 to standard error, in one piece. */
void write_message(const char *text);
/* Writes UTF-8 to a stream, which may be a console. */
void write_text(FILE *stream, const char *text);

/* Tells the service manager, if one started this process. A failure is in errno. */
bool notify_ready(const char *status);

#endif
