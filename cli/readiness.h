/* How a command that keeps running says that it is ready. Any thread may call. */
#ifndef FABSYNC_CLI_READINESS_H
#define FABSYNC_CLI_READINESS_H

/* Prints "WORDS SUBJECT" as the first line of standard output, and passes it to report_ready(). */
void announce_ready(const char *words, const char *subject);
/* Tells a service manager that the command is ready. Later calls only change the status. */
void report_ready(const char *status);
/* Changes the line that a service manager shows. */
void report_status(const char *status);

/* For a client, whose server may be down for longer than a service manager would wait. Once the
 * limit has passed, check_start_limit() reports the client as ready, though it has no copy yet. */
void limit_start(void);
void check_start_limit(void);

#endif
