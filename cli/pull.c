/* fabsync pull: copies files and datasets to disk, once or after every change. */
#include "progress.h"
#include "readiness.h"
#include "remote_command.h"

#include "api/call.h"
#include "base/text.h"
#include "system/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const struct flag flag_follow = {"--follow", NULL,
                                        "keep DEST up to date, through restarts of the server"};
static const struct flag flag_delete = {
    "--delete", NULL, "remove matching files that the server is known not to have"};
static const struct flag flag_max_delete = {
    "--max-delete", "N", "with --delete, remove nothing if more than N would go"};
static const struct flag flag_append = {"--append", NULL,
                                        "for files that only grow: add their new bytes in place"};
static const struct flag flag_no_flush = {"--no-flush", NULL,
                                          "do not wait for the disk; unsafe in a power loss"};
static const struct flag flag_compare = {"--compare", NULL,
                                         "compare all bytes, whatever sizes and times say"};
static const struct flag flag_dry_run = {"--dry-run", NULL,
                                         "change nothing; print what would be saved and removed"};
static const struct flag flag_exclude = {
    "--exclude", "PATTERN", "neither copy nor delete these, at any depth; may be repeated"};
static const struct flag flag_links = {"--links", NULL, "copy symbolic links as links"};
static const struct flag flag_bwlimit = {
    "--bwlimit", "RATE", "use at most this many bytes a second, such as 500k or 10M"};

static const struct {
    const struct flag *flag;
    unsigned bit;
} fetch_flags[] = {{&flag_follow, FABSYNC_FETCH_FOLLOW},     {&flag_delete, FABSYNC_FETCH_DELETE},
                   {&flag_no_flush, FABSYNC_FETCH_NO_FLUSH}, {&flag_append, FABSYNC_FETCH_APPEND},
                   {&flag_compare, FABSYNC_FETCH_COMPARE},   {&flag_dry_run, FABSYNC_FETCH_DRY_RUN},
                   {&flag_links, FABSYNC_FETCH_LINKS}};

static const char *const event_names[] = {
    [FABSYNC_PROGRESS_SAVED] = "saved",     [FABSYNC_PROGRESS_UNCHANGED] = "unchanged",
    [FABSYNC_PROGRESS_SKIPPED] = "skipped", [FABSYNC_PROGRESS_FAILED] = "failed",
    [FABSYNC_PROGRESS_REMOVED] = "removed",
};

struct tally {
    uint64_t files[COUNT_OF(event_names)];
    uint64_t bytes;
    int64_t disk_ns;
    int64_t network_ns;
};

struct pull {
    struct remote_job *job;
    const char *destination;
    struct tally total;
    struct tally recent; /* since the last summary */
    int64_t began;       /* when the work since the last summary began, or 0 */
    uint64_t wire_bytes; /* at the last summary */
    bool has_caught_up;
    size_t reported_files;
    char last_cause[sizeof(struct error)];
};

static const char *bottleneck_of(const struct tally *tally)
{
    return tally->disk_ns >= tally->network_ns ? "disk" : "network";
}

static bool is_dry(const struct pull *pull)
{
    return (pull->job->flags & FABSYNC_FETCH_DRY_RUN) != 0;
}

static void summarise_dry_run(const struct pull *pull)
{
    const uint64_t *files = pull->recent.files;
    say("%s: a dry run, so nothing was changed; %" PRIu64 " to save (%s), %" PRIu64
        " to remove, %" PRIu64 " unchanged, %" PRIu64 " to skip, %" PRIu64 " would fail",
        pull->destination, files[FABSYNC_PROGRESS_SAVED],
        size_text((double)pull->recent.bytes).text, files[FABSYNC_PROGRESS_REMOVED],
        files[FABSYNC_PROGRESS_UNCHANGED], files[FABSYNC_PROGRESS_SKIPPED],
        files[FABSYNC_PROGRESS_FAILED]);
}

static void summarise(struct pull *pull)
{
    const struct tally *tally = &pull->recent;
    fabsync_status status = FABSYNC_STATUS_INIT;
    fabsync_remote_status(pull->job->remote, &status);
    uint64_t saved = tally->files[FABSYNC_PROGRESS_SAVED];
    char text[256] = "no file saved";
    if (saved > 0)
        (void)snprintf(text, sizeof text, "saved %" PRIu64 " file%s, %s in %.2f s", saved,
                       saved == 1 ? "" : "s", size_text((double)tally->bytes).text,
                       (double)(fs_now() - pull->began) / SECOND);
    for (size_t i = FABSYNC_PROGRESS_UNCHANGED; i < COUNT_OF(event_names); i++)
        if (tally->files[i] > 0)
            (void)snprintf(text + strlen(text), sizeof text - strlen(text), ", %" PRIu64 " %s",
                           tally->files[i], event_names[i]);
    if (saved > 0)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "; the %s set the pace",
                       bottleneck_of(tally));
    say("%s: %s (%s over %s)", pull->destination, text,
        size_text((double)(status.wire_bytes - pull->wire_bytes)).text, status.provider);
}

static void close_tally(struct pull *pull, bool prints_summary)
{
    if (prints_summary && is_dry(pull))
        summarise_dry_run(pull);
    else if (prints_summary)
        summarise(pull);
    draw_line("");
    fabsync_status status = FABSYNC_STATUS_INIT;
    fabsync_remote_status(pull->job->remote, &status);
    pull->wire_bytes = status.wire_bytes;
    for (size_t i = 0; i < COUNT_OF(event_names); i++)
        pull->total.files[i] += pull->recent.files[i];
    pull->total.bytes += pull->recent.bytes;
    pull->total.disk_ns += pull->recent.disk_ns;
    pull->total.network_ns += pull->recent.network_ns;
    pull->recent = (struct tally){0};
    pull->began = 0;
}

/* These lines are a dry run's result, so they go to standard output unless the report does. */
static void print_prediction(const struct pull *pull, const fabsync_progress *progress)
{
    char name[NAME_LIMIT + 1];
    char line[sizeof name + 32];
    fs_text_copy(name, sizeof name, progress->name);
    (void)snprintf(line, sizeof line, "would %s %s\n",
                   progress->event == FABSYNC_PROGRESS_SAVED ? "save" : "remove", name);
    draw_line("");
    write_text(pull->job->reporting.text, line);
}

static void record_file(struct pull *pull, const fabsync_progress *progress)
{
    int event = progress->event;
    bool has_failed = event == FABSYNC_PROGRESS_FAILED;
    pull->recent.files[event]++;
    pull->recent.bytes += event == FABSYNC_PROGRESS_SAVED ? progress->size : 0;
    if (has_failed) {
        complain("%s", progress->cause);
        (void)snprintf(pull->last_cause, sizeof pull->last_cause, "%s", progress->cause);
    } else if (event == FABSYNC_PROGRESS_SKIPPED) {
        say("skipped: %s", progress->cause);
    } else if (event != FABSYNC_PROGRESS_UNCHANGED && is_dry(pull)) {
        print_prediction(pull, progress);
    } else if (event != FABSYNC_PROGRESS_UNCHANGED &&
               has_flag(pull->job->arguments, &flag_verbose)) {
        say("%s %s", event_names[event], progress->name);
    }
    /* Failed files have a higher limit, so that saved ones cannot crowd them out of the report. */
    size_t limit = has_failed ? 2 * REPORTED_FILE_LIMIT : REPORTED_FILE_LIMIT;
    if (!pull->job->reporting.is_wanted || pull->reported_files >= limit ||
        event == FABSYNC_PROGRESS_UNCHANGED || (event == FABSYNC_PROGRESS_REMOVED && !is_dry(pull)))
        return;
    pull->reported_files++;
    cJSON *file = report_add_file(pull->job->reporting.report, progress->name, progress->cause);
    if (event == FABSYNC_PROGRESS_REMOVED)
        json_add_bool(file, "removed", true);
    else
        json_add_count(file, "size", progress->size);
    /* With --follow a failure is only a warning, since the pull goes on and exits with 0. */
    if (progress->cause != NULL && (!has_failed || (pull->job->flags & FABSYNC_FETCH_FOLLOW) != 0))
        set_outcome(file, OUTCOME_WARN);
}

static void on_progress(void *context, const fabsync_progress *progress)
{
    struct pull *pull = context;
    struct tally *tally = &pull->recent;
    tally->disk_ns = progress->disk_ns;
    tally->network_ns = progress->network_ns;
    if (pull->began == 0)
        pull->began = fs_now() - progress->disk_ns - progress->network_ns;
    int event = progress->event;
    if (event == FABSYNC_PROGRESS_WAITING)
        say("waiting: %s", progress->cause);
    else if ((size_t)event < COUNT_OF(event_names) && event_names[event] != NULL)
        record_file(pull, progress);
    if (event != FABSYNC_PROGRESS_CAUGHT_UP) {
        show_progress(progress, (double)(fs_now() - pull->began) / SECOND);
        return;
    }
    close_tally(pull, !pull->has_caught_up || tally->files[FABSYNC_PROGRESS_SAVED] > 0 ||
                          tally->files[FABSYNC_PROGRESS_REMOVED] > 0);
    if (!pull->has_caught_up)
        report_ready("following");
    pull->has_caught_up = true;
}

static void report_total(const struct pull *pull)
{
    const struct tally *total = &pull->total;
    cJSON *result = remote_job_add_result(pull->job, "pull", total->bytes);
    for (size_t i = 0; i < COUNT_OF(event_names); i++) {
        char name[32];
        if (event_names[i] != NULL && snprintf(name, sizeof name, "files_%s", event_names[i]) > 0)
            result_add_count(result, name, UNIT_ONE, BETTER_NONE, total->files[i]);
    }
    if (is_dry(pull))
        json_add_bool(pull->job->reporting.report, "dry_run", true);
    else if (total->files[FABSYNC_PROGRESS_SAVED] > 0)
        json_add_format(pull->job->reporting.report, "verdict", "The %s set the pace.",
                        bottleneck_of(total));
}

static enum status fetch(struct remote_job *job)
{
    for (size_t i = 0; i < COUNT_OF(fetch_flags); i++)
        job->flags |= has_flag(job->arguments, fetch_flags[i].flag) ? fetch_flags[i].bit : 0;
    const char *excluded[GIVEN_FLAG_LIMIT + 1] = {0};
    for (size_t i = 0, count = 0; i < job->arguments->given_count; i++)
        if (job->arguments->given[i].flag == &flag_exclude)
            excluded[count++] = job->arguments->given[i].value;
    fabsync_filter filter = job->filter;
    filter.exclude = excluded;
    struct pull pull = {job, job->arguments->operands[1]};
    bool follows = (job->flags & FABSYNC_FETCH_FOLLOW) != 0;
    if (follows)
        limit_start();
    int result = fabsync_fetch(job->remote, &filter, pull.destination, job->flags, job->patience_ms,
                               on_progress, &pull);
    bool has_results = pull.recent.files[FABSYNC_PROGRESS_SAVED] > 0 ||
                       pull.recent.files[FABSYNC_PROGRESS_UNCHANGED] > 0;
    int lost = is_dry(&pull) && !flush_output() ? errno : 0;
    close_tally(&pull, !follows && (result == 0 || has_results));
    report_total(&pull);
    if (lost != 0)
        return reporting_fail(&job->reporting, STATUS_FAILED, "cannot write standard output: %s",
                              strerror(lost));
    if (result == 0 || (result == FABSYNC_ECLOSED && follows))
        return STATUS_OK;
    if (result == FABSYNC_ECLOSED)
        return reporting_fail(&job->reporting, STATUS_FAILED,
                              "interrupted; no file is half replaced, and the same pull goes on "
                              "from here");
    /* The failure of a single file has been printed already. */
    if (strcmp(fabsync_last_error(), pull.last_cause) != 0)
        return remote_job_fail(job, result);
    report_set_error(job->reporting.report, pull.last_cause);
    return STATUS_FAILED;
}

/* To rsync a plain number is KiB, so the message gives the unit. */
static bool read_bandwidth_limit(const struct arguments *arguments, uint64_t *limit)
{
    if (!flag_size(arguments, &flag_bwlimit, 0, UINT64_MAX, limit))
        return false;
    if (*limit == 0 || *limit >= LEAST_BANDWIDTH_LIMIT)
        return true;
    complain("--bwlimit takes bytes a second, at least %d, or 0 for no limit; for %" PRIu64
             " KiB a second, write %" PRIu64 "k",
             LEAST_BANDWIDTH_LIMIT, *limit, *limit);
    return false;
}

static enum status pull(const struct arguments *arguments)
{
    if (has_flag(arguments, &flag_service) && !has_flag(arguments, &flag_follow)) {
        complain("a service keeps running, so --service needs --follow");
        return STATUS_USAGE;
    }
    if (has_flag(arguments, &flag_dry_run) && has_flag(arguments, &flag_follow)) {
        complain("a dry run looks once, so --dry-run cannot have --follow");
        return STATUS_USAGE;
    }
    struct arguments limited = *arguments;
    uint64_t limit = 0;
    if (!flag_count(arguments, &flag_max_delete, 0, UINT32_MAX, &limit) ||
        !read_bandwidth_limit(arguments, &limited.options.bandwidth_limit))
        return STATUS_USAGE;
    if (has_flag(arguments, &flag_max_delete))
        limited.options.max_delete = limit > 0 ? (int64_t)limit : -1;
    return run_remote_command(&limited, "pull", fetch);
}

const struct command pull_command = {
    .name = "pull",
    .operands = "HOST:PORT/PATTERN DEST",
    .summary = "Copy what differs into a file or a folder; each file arrives whole or not at all",
    .example = "fabsync pull '127.0.0.1:7420/*.dat' copies/ --follow",
    .flags =
        FLAGS(&flag_follow, &flag_delete, &flag_max_delete, &flag_dry_run, &flag_exclude,
              &flag_links, &flag_bwlimit, &flag_append, BOUND_FLAGS, &flag_skip_busy, &flag_lease,
              &flag_compare, &flag_no_flush, &flag_max_size, &flag_json, NETWORK_FLAGS,
              &flag_clear_bulk, &flag_compress, &flag_paths, &flag_bind, &flag_service),
    .fewest_operands = 2,
    .most_operands = 2,
    .run = pull,
};
