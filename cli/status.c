/* fabsync status: a server's datasets, and how far behind their replicas are. */
#include "remote_command.h"

#include "files/client/status.h"
#include "report/datasets.h"
#include "report/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const struct flag flag_prometheus = {
    "--prometheus", "FILE", "write metrics in Prometheus's text format; - is standard output"};

static const char *state_name(uint64_t state)
{
    static const char *const names[] = {[FABSYNC_STATE_SYNCING] = "syncing",
                                        [FABSYNC_STATE_LIVE] = "live",
                                        [FABSYNC_STATE_DISCONNECTED] = "disconnected",
                                        [FABSYNC_STATE_STOPPED] = "stopped",
                                        [FABSYNC_STATE_BEHIND] = "behind",
                                        [FABSYNC_STATE_DEPOSED] = "deposed"};
    return state < COUNT_OF(names) && names[state] != NULL ? names[state] : "unknown";
}

static void add_staleness(cJSON *part, const struct status_row *row)
{
    if ((row->flags & ROW_MONITORED) != 0)
        json_add_count(part, "stale_ns", (uint64_t)row->stale_ns);
}

static void add_figures(cJSON *part, const struct status_row *row)
{
    json_add_text(part, "state", state_name(row->state));
    json_add_time(part, "since", (int64_t)row->since_ns / MILLISECOND);
    json_add_count(part, "version", row->version);
    json_add_count(part, "size", row->size);
    json_add_count(part, "lag", row->lag);
    add_staleness(part, row);
    json_add_bool(part, "too_slow", (row->flags & ROW_TOO_SLOW) != 0);
    json_add_count(part, "copy_done", row->copy_done);
    json_add_count(part, "copy_total", row->copy_total);
    json_add_count(part, "wire_bytes", row->wire_bytes);
    json_add_count(part, "bytes_per_second", row->bytes_per_second);
    if ((row->flags & ROW_EXTENDED) == 0)
        return;
    json_add_count(part, "verified_bytes", row->verified_bytes);
    json_add_count(part, "differences", row->differences);
    json_add_bool(part, "differs", (row->flags & ROW_DIFFERS) != 0);
}

static cJSON *add_dataset(cJSON *datasets, const struct status_row *row)
{
    cJSON *dataset = json_add_object(datasets, NULL);
    json_add_text(dataset, "name", row->name);
    json_add_bool(dataset, "file", (row->flags & ROW_FILE) != 0);
    json_add_count(dataset, "epoch", row->epoch);
    add_figures(dataset, row);
    if ((row->flags & ROW_EXTENDED) != 0) {
        json_add_count(dataset, "term", row->term);
        json_add_count(dataset, "highest_term", row->highest_term);
        json_add_bool(dataset, "conflict", (row->flags & ROW_CONFLICT) != 0);
    }
    json_add_text(dataset, "last_error", *row->error_text != '\0' ? row->error_text : NULL);
    if ((row->flags & ROW_PATHS_OMITTED) != 0)
        json_add_bool(dataset, "paths_omitted", true);
    json_add_array(dataset, "replicas");
    return dataset;
}

static cJSON *add_replica(cJSON *dataset, const struct status_row *row)
{
    cJSON *replica = json_add_object(json_get(dataset, "replicas"), NULL);
    json_add_text(replica, "address", row->name);
    json_add_text(replica, "name", *row->replica_name != '\0' ? row->replica_name : NULL);
    json_add_text(replica, "provider", row->provider);
    json_add_bool(replica, "counted", (row->flags & ROW_UNCOUNTED) == 0);
    add_figures(replica, row);
    return replica;
}

static void add_path(cJSON *replica, const struct status_row *row)
{
    if (json_get(replica, "paths") == NULL)
        json_add_array(replica, "paths");
    cJSON *path = json_add_object(json_get(replica, "paths"), NULL);
    json_add_text(path, "address", row->name);
    json_add_text(path, "provider", row->provider);
    json_add_text(path, "state", state_name(row->state));
    json_add_time(path, "since", (int64_t)row->since_ns / MILLISECOND);
    json_add_count(path, "wire_bytes", row->wire_bytes);
    json_add_count(path, "bytes_per_second", row->bytes_per_second);
    json_add_text(path, "last_error", *row->error_text != '\0' ? row->error_text : NULL);
}

static void add_named_replicas(cJSON *report, struct reader page)
{
    cJSON *replicas = json_add_array(report, "named_replicas");
    for (struct status_row row; fs_status_rows_take(&page, &row);) {
        cJSON *replica = json_add_object(replicas, NULL);
        json_add_text(replica, "name", row.replica_name);
        json_add_text(replica, "dataset", row.name);
        json_add_bool(replica, "file", (row.flags & ROW_FILE) != 0);
        json_add_count(replica, "connections", row.replicas);
        json_add_text(replica, "state", state_name(row.state));
        json_add_time(replica, "since", (int64_t)row.since_ns / MILLISECOND);
        json_add_count(replica, "version", row.version);
        add_staleness(replica, &row);
        json_add_text(replica, "last_error", *row.error_text != '\0' ? row.error_text : NULL);
    }
}

static void add_file_counts(cJSON *report, const struct file_counts *counts)
{
    cJSON *reads = json_add_object(report, "reads");
    json_add_count(reads, "files", counts->files);
    json_add_count(reads, "bytes", counts->bytes);
    json_add_count(reads, "errors", counts->errors);
}

/* Each gives a warning if any row has its flag or its state. */
static const struct warning {
    const char *check;
    uint64_t flag;
    uint64_t state;
    const char *cause;
    const char *fix;
} warnings[] = {
    {"too-slow", ROW_TOO_SLOW, 0, "A replica's link does not keep up with the writes.",
     "Measure the link with fabsync bench bandwidth, or write less."},
    {"behind", 0, FABSYNC_STATE_BEHIND,
     "The server cannot load a served file, so its subscribers have an old version.",
     "Remove the cause that is given as the file's last error."},
    {"deposed", 0, FABSYNC_STATE_DEPOSED,
     "A replica has seen a higher term than this publisher's, so new commits may be lost.",
     "Stop this publisher, and let it subscribe to the new one."},
    {"conflict", ROW_CONFLICT, 0,
     "Replicas know another publication with the same term, and keep to the one that they saw "
     "first.",
     "Promote the copy that should count to a higher term."},
    {"differs", ROW_DIFFERS, 0, "A replica's bytes differ from the publisher's.",
     "Find the offset in the log, and decide which end is right. fabsync_verify() makes it the "
     "publisher."},
};

static void add_warnings(cJSON *report, struct reader page)
{
    for (const struct warning *each = warnings; each < warnings + COUNT_OF(warnings); each++) {
        bool applies = false;
        struct reader rows = page;
        for (struct status_row row; !applies && fs_status_rows_take(&rows, &row);)
            applies =
                (row.flags & each->flag) != 0 || (each->state != 0 && row.state == each->state);
        if (applies)
            report_add_check(report, each->check, OUTCOME_WARN, each->cause, each->fix);
    }
}

static void add_status_rows(cJSON *report, struct reader page)
{
    cJSON *datasets = json_add_array(report, "datasets");
    cJSON *dataset = NULL;
    cJSON *replica = NULL;
    struct reader rows = page;
    size_t replicas = 0;
    for (struct status_row row; fs_status_rows_take(&rows, &row);) {
        replicas += (row.flags & (ROW_REPLICA | ROW_UNCOUNTED)) == ROW_REPLICA;
        if ((row.flags & ROW_PATH) != 0)
            add_path(replica, &row);
        else if ((row.flags & ROW_REPLICA) != 0)
            replica = add_replica(dataset, &row);
        else
            dataset = add_dataset(datasets, &row);
    }
    json_add_format(report, "verdict", "Datasets: %d. Replicas: %zu.", cJSON_GetArraySize(datasets),
                    replicas);
    add_warnings(report, page);
}

static enum status query_status(struct remote_job *job)
{
    struct server_status status;
    int result = fs_remote_server_status(job->remote, job->filter.pattern, &status);
    if (result != 0)
        return remote_job_fail(job, result);
    cJSON *report = job->reporting.report;
    add_status_rows(report, (struct reader){status.datasets.bytes, status.datasets.length});
    json_add_count(report, "followers", status.watchers);
    if (status.is_monitored) {
        add_named_replicas(
            report, (struct reader){status.named_replicas.bytes, status.named_replicas.length});
        add_file_counts(report, &status.counts);
    }
    fs_server_status_free(&status);
    return STATUS_OK;
}

static void print_tables(const cJSON *report)
{
    static void (*const tabulators[])(const cJSON *, cJSON *) = {
        tabulate_datasets, tabulate_replicas, tabulate_paths, tabulate_named_replicas,
        tabulate_reads};
    const char *before = "";
    for (size_t i = 0; i < COUNT_OF(tabulators); i++) {
        cJSON *table = cJSON_CreateArray();
        tabulators[i](report, table);
        if (has_rows(table)) {
            fputs(before, stdout);
            print_table(table, stdout);
            before = "\n";
        }
        cJSON_Delete(table);
    }
}

static enum status print_status(struct remote_job *job)
{
    const cJSON *report = job->reporting.report;
    print_tables(report);
    if (!flush_output())
        return reporting_fail(&job->reporting, STATUS_FAILED, "cannot write standard output: %s",
                              strerror(errno));
    const cJSON *datasets = json_get(report, "datasets");
    if (json_first(datasets) == NULL)
        say("no dataset %s; fabsync ls lists files",
            *job->filter.pattern != '\0' ? "matches" : "is published");
    JSON_EACH (dataset, datasets)
        if (json_text_is(dataset, "state", "behind") || json_text_is(dataset, "state", "deposed"))
            say("%s has been %s since %s: %s", json_text(dataset, "name", ""),
                json_text(dataset, "state", ""), json_text(dataset, "since", ""),
                json_text(dataset, "last_error", ""));
        else if (json_get(dataset, "last_error") != NULL)
            say("the last failure of %s: %s", json_text(dataset, "name", ""),
                json_text(dataset, "last_error", ""));
    JSON_EACH (dataset, datasets)
        if (json_is_true(dataset, "paths_omitted"))
            say("the replicas of %s have too many paths to list", json_text(dataset, "name", ""));
    uint64_t followers = json_count(report, "followers", 0);
    if (followers > 0)
        say("%" PRIu64 " %s files, with a lag that the server does not know", followers,
            followers == 1 ? "client follows" : "clients follow");
    return STATUS_OK;
}

/* Writes the file after a failure too, so that a collector does not keep stale figures. */
static enum status write_metrics(struct remote_job *job, const char *path)
{
    struct destination destination;
    if (!destination_open(&destination, path))
        return STATUS_USAGE;
    enum status status = query_status(job);
    struct text_buffer buffer = {0};
    put_prometheus(&buffer, job->reporting.report);
    char *text = text_buffer_take(&buffer);
    if (text == NULL || !json_is_complete(job->reporting.report))
        status = reporting_fail(&job->reporting, STATUS_FAILED, "out of memory");
    else if (!destination_write(&destination, text))
        status = STATUS_FAILED;
    free(text);
    destination_close(&destination);
    return status;
}

static enum status show(struct remote_job *job)
{
    const char *metrics = flag_value(job->arguments, &flag_prometheus);
    if (metrics != NULL)
        return write_metrics(job, metrics);
    enum status status = query_status(job);
    return status == STATUS_OK && job->reporting.text == stdout ? print_status(job) : status;
}

static enum status run(const struct arguments *arguments)
{
    const char *metrics = flag_value(arguments, &flag_prometheus);
    const char *json = flag_value(arguments, &flag_json);
    if (metrics != NULL && json != NULL && strcmp(metrics, json) == 0) {
        complain("--json and --prometheus cannot both go to %s; give each its own file", json);
        return STATUS_USAGE;
    }
    return run_remote_command(arguments, "status", show);
}

const struct command status_command = {
    .name = "status",
    .operands = "HOST:PORT[/PATTERN]",
    .summary = "Show a server's datasets, and how far behind their replicas are",
    .example = "fabsync status 127.0.0.1:7420 --prometheus fabsync.prom",
    .flags = FLAGS(&flag_json, &flag_prometheus, &flag_strict, NETWORK_FLAGS),
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
