/* What ls, cat, pull, mount and status share: the source, its bounds, a connection that an
 * interrupt stops, and the report. */
#ifndef FABSYNC_CLI_REMOTE_COMMAND_H
#define FABSYNC_CLI_REMOTE_COMMAND_H

#include "reporting.h"

#include "os/os.h"

extern const struct flag flag_from, flag_to, flag_since, flag_until, flag_skip_busy, flag_lease;

#define BOUND_FLAGS &flag_from, &flag_to, &flag_since, &flag_until
/* More would make a report too large to be read again. */
#define REPORTED_FILE_LIMIT 10000

struct remote_job {
    const struct arguments *arguments;
    struct reporting reporting;
    fabsync_remote *remote;
    fabsync_filter filter; /* its pattern is what follows the address, or "" */
    unsigned flags;        /* FABSYNC_OPEN_..., from --skip-busy and --lease */
    int patience_ms;       /* --timeout, or -1 */
    int64_t began;
};

/* Connects to the first operand, calls `work`, and writes the report. */
enum status run_remote_command(const struct arguments *arguments, const char *kind,
                               enum status (*work)(struct remote_job *job));
/* For a failed call of the library. */
enum status remote_job_fail(struct remote_job *job, int code);
/* Flushes standard output. False, with errno set, if any of it was lost. A pipe whose reader has
 * left, as head does, is no failure. */
bool flush_output(void);
/* Adds the result that says what was moved, and how fast. */
cJSON *remote_job_add_result(struct remote_job *job, const char *name, uint64_t bytes);
/* The same without a job. `status` gives the provider and the bytes on the wire. */
cJSON *add_transfer_result(cJSON *report, const char *name, const fabsync_status *status,
                           uint64_t bytes, int64_t began);

#endif
