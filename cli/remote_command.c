/* What the commands that connect to a server share: ls, cat, pull, mount and status. */
#include "remote_command.h"

#include "readiness.h"
#include "times.h"

#include "system/interrupt.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

const struct flag flag_from = {"--from", "NAME", "only names from this one on"};
const struct flag flag_to = {"--to", "NAME", "only names up to this one, or that begin with it"};
const struct flag flag_since = {"--since", "TIME",
                                "only files modified since 2030-01-31T12:00 (UTC), or 10m ago"};
const struct flag flag_until = {"--until", "TIME", "only files modified before then"};
const struct flag flag_skip_busy = {"--skip-busy", NULL,
                                    "do not wait for a file that its writer has locked"};
const struct flag flag_lease = {"--lease", NULL,
                                "hold a shared lock on the server's file while reading it"};

/* A signal handler may not call fabsync_remote_stop(), so a thread does. It also keeps a
 * follower's start limit. */
struct stopper {
    fabsync_remote *remote;
    struct thread thread;
    struct mutex lock;
    struct condition changed;
    bool is_work_done;
};

static void stop_on_interrupt(void *argument)
{
    struct stopper *stopper = argument;
    fs_lock(&stopper->lock);
    while (!stopper->is_work_done && !is_interrupted()) {
        check_start_limit();
        fs_condition_wait(&stopper->changed, &stopper->lock, fs_now() + TICK_MS * MILLISECOND);
    }
    fs_unlock(&stopper->lock);
    fabsync_remote_stop(stopper->remote);
}

static enum status work_interruptibly(struct remote_job *job,
                                      enum status (*work)(struct remote_job *job))
{
    struct stopper stopper = {job->remote};
    fs_mutex_init(&stopper.lock);
    fs_condition_init(&stopper.changed);
    struct error error;
    bool is_started =
        fs_thread_start(&stopper.thread, "fabsync-stop", stop_on_interrupt, &stopper, &error) == 0;
    enum status status =
        is_started ? work(job) : reporting_fail(&job->reporting, STATUS_FAILED, "%s", error.text);
    fs_lock(&stopper.lock);
    stopper.is_work_done = true;
    fs_condition_broadcast(&stopper.changed);
    fs_unlock(&stopper.lock);
    if (is_started)
        fs_thread_join(&stopper.thread);
    fs_condition_destroy(&stopper.changed);
    fs_mutex_destroy(&stopper.lock);
    return status;
}

static bool flag_time(struct remote_job *job, const struct flag *flag, int64_t *time_ns)
{
    const char *text = flag_value(job->arguments, flag);
    if (text == NULL)
        return true;
    if (!parse_time(text, fs_wall_clock_ms() * MILLISECOND, time_ns)) {
        reporting_fail(&job->reporting, STATUS_USAGE,
                       "%s takes a time such as 2030-01-31, 2030-01-31T12:00:00+01:00 or "
                       "@1896091200, or an age such as 90s, 10m, 2h or 7d, not \"%s\"",
                       flag->name, text);
        return false;
    }
    *time_ns += *time_ns == 0; /* 0 would mean no bound */
    return true;
}

static enum status connect_to_source(struct remote_job *job)
{
    const char *source = job->arguments->operands[0];
    size_t length = strcspn(source, "/");
    job->filter.pattern = source + length + (source[length] == '/');
    if (length > 0 && strncmp(source + length - 1, "://", 3) == 0)
        return reporting_fail(&job->reporting, STATUS_USAGE,
                              "bad source \"%s\": it is no URL; write it as HOST:PORT/NAME",
                              source);
    if (!flag_time(job, &flag_since, &job->filter.since_ns) ||
        !flag_time(job, &flag_until, &job->filter.until_ns))
        return STATUS_USAGE;
    char address[512];
    (void)snprintf(address, sizeof address, "%.*s", (int)MIN(length, sizeof address), source);
    int result = fabsync_connect(address, &job->arguments->options, &job->remote);
    return result == 0 ? STATUS_OK : remote_job_fail(job, result);
}

enum status run_remote_command(const struct arguments *arguments, const char *kind,
                               enum status (*work)(struct remote_job *job))
{
    struct remote_job job = {
        .arguments = arguments,
        .filter = {sizeof job.filter, .from = flag_value(arguments, &flag_from),
                   .to = flag_value(arguments, &flag_to)},
        .flags = (has_flag(arguments, &flag_skip_busy) ? FABSYNC_OPEN_SKIP_BUSY : 0U) |
                 (has_flag(arguments, &flag_lease) ? FABSYNC_OPEN_LEASE : 0U),
        .patience_ms = has_flag(arguments, &flag_timeout) ? arguments->options.peer_timeout_ms : -1,
    };
    enum status status = reporting_begin(&job.reporting, arguments, kind);
    if (status != STATUS_OK)
        return status;
    status = connect_to_source(&job);
    job.began = fs_now();
    if (status == STATUS_OK)
        status = work_interruptibly(&job, work);
    fabsync_remote_close(job.remote);
    return reporting_finish(&job.reporting, status);
}

enum status remote_job_fail(struct remote_job *job, int code)
{
    return code == FABSYNC_ECLOSED ? reporting_fail(&job->reporting, STATUS_FAILED, "interrupted")
                                   : reporting_fail_of(&job->reporting, code);
}

bool flush_output(void)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE;
}

cJSON *remote_job_add_result(struct remote_job *job, const char *name, uint64_t bytes)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    fabsync_remote_status(job->remote, &status);
    return add_transfer_result(job->reporting.report, name, &status, bytes, job->began);
}

cJSON *add_transfer_result(cJSON *report, const char *name, const fabsync_status *status,
                           uint64_t bytes, int64_t began)
{
    int64_t duration = MAX(fs_now() - began, 1);
    double throughput = (double)bytes * SECOND / (double)duration;
    cJSON *result = report_add_result(report, name, status->provider);
    result_add_count(result, "bytes", UNIT_BYTES, BETTER_NONE, bytes);
    result_add_count(result, "wire_bytes", UNIT_BYTES, BETTER_LOWER, status->wire_bytes);
    result_add_count(result, "duration", UNIT_NANOSECONDS, BETTER_LOWER, (uint64_t)duration);
    result_add_metric(result, "throughput", UNIT_BYTES_PER_SECOND, BETTER_HIGHER, &throughput, 1);
    return result;
}
