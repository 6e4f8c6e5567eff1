/* A status report in Prometheus's text format, version 0.0.4. */
#include "report/datasets.h"

#include "report/unicode.h"

#include <inttypes.h>

struct family {
    const char *name;
    const char *type;
    const char *key;
    uint64_t (*value)(const cJSON *part, const char *key); /* NULL for a time in ns */
    const char *help;
};

static uint64_t number(const cJSON *part, const char *key)
{
    return json_count(part, key, 0);
}

static uint64_t truth(const cJSON *part, const char *key)
{
    return json_is_true(part, key);
}

static uint64_t counted(const cJSON *part, const char *key)
{
    uint64_t count = 0;
    JSON_EACH (replica, json_get(part, key))
        count += json_is_true(replica, "counted");
    return count;
}

static uint64_t is_live(const cJSON *part, const char *key)
{
    return json_text_is(part, key, "live");
}

static uint64_t is_behind(const cJSON *part, const char *key)
{
    return json_text_is(part, key, "behind");
}

static uint64_t is_deposed(const cJSON *part, const char *key)
{
    return json_text_is(part, key, "deposed");
}

static uint64_t left_to_copy(const cJSON *part, const char *key)
{
    return number(part, key) - number(part, "copy_done");
}

static const struct family dataset_families[] = {
    {"fabsync_dataset_size_bytes", "gauge", "size", number, "The size of the newest version."},
    {"fabsync_dataset_version", "gauge", "version", number,
     "The newest version. It starts again at 1 when the dataset is published anew."},
    {"fabsync_dataset_replicas", "gauge", "replicas", counted,
     "Connected replicas, without one-time readers."},
    {"fabsync_dataset_lag_versions", "gauge", "lag", number, "The worst lag of its readers."},
    {"fabsync_dataset_stale_seconds", "gauge", "stale_ns", NULL,
     "The worst staleness of its replicas, with named ones that are down."},
    {"fabsync_dataset_behind", "gauge", "state", is_behind,
     "1 while it is a served file that has changed and cannot be loaded."},
    {"fabsync_dataset_wire_bytes_total", "counter", "wire_bytes", number,
     "Bytes to and from all its readers, past ones included."},
    {"fabsync_dataset_term", "gauge", "term", number, "The publisher's term."},
    {"fabsync_dataset_deposed", "gauge", "state", is_deposed,
     "1 once a replica has told the publisher of a higher term."},
    {"fabsync_dataset_conflict", "gauge", "conflict", truth,
     "1 while a replica knows another publication with the same term."},
    {"fabsync_dataset_verified_bytes_total", "counter", "verified_bytes", number,
     "Bytes compared with its replicas, past ones included."},
    {"fabsync_dataset_differences_total", "counter", "differences", number,
     "Blocks of up to 4 KiB in which a replica was found to differ, past ones included."},
};

static const struct family replica_families[] = {
    {"fabsync_replica_live", "gauge", "state", is_live,
     "1 once it has a version from this connection; 0 while it copies or compares, or its dataset "
     "is behind."},
    {"fabsync_replica_version", "gauge", "version", number,
     "The newest version that it has acknowledged, or 0."},
    {"fabsync_replica_lag_versions", "gauge", "lag", number, "Versions behind the publisher."},
    {"fabsync_replica_stale_seconds", "gauge", "stale_ns", NULL,
     "How long its readers have had an old version, or none."},
    {"fabsync_replica_copy_left_bytes", "gauge", "copy_total", left_to_copy,
     "What is left of the copy or update under way."},
    {"fabsync_replica_too_slow", "gauge", "too_slow", truth,
     "1 while its link does not keep up with the writes."},
    {"fabsync_replica_wire_bytes_total", "counter", "wire_bytes", number,
     "Bytes to and from it on this connection."},
    {"fabsync_replica_differs", "gauge", "differs", truth,
     "1 while it has a difference that verifying has found."},
    {"fabsync_replica_differences_total", "counter", "differences", number,
     "Blocks of up to 4 KiB in which it was found to differ, on this connection."},
};

static const struct family path_families[] = {
    {"fabsync_path_live", "gauge", "state", is_live, "1 while the replica's path is in use."},
    {"fabsync_path_wire_bytes_total", "counter", "wire_bytes", number,
     "Bytes on that path, in both directions."},
};

static const struct family named_replica_families[] = {
    {"fabsync_named_replica_connections", "gauge", "connections", number,
     "0 while it is down. More than 1 if several replicas have this name."},
    {"fabsync_named_replica_stale_seconds", "gauge", "stale_ns", NULL,
     "How long its readers have had an old version, or it has been down."},
    {"fabsync_named_replica_version", "gauge", "version", number,
     "The newest version that it has acknowledged, or 0."},
};

static const struct family read_families[] = {
    {"fabsync_read_files_total", "counter", "files", number,
     "Files that clients have read or pulled."},
    {"fabsync_read_bytes_total", "counter", "bytes", number,
     "Bytes of those files that were sent, before compression."},
    {"fabsync_read_errors_total", "counter", "errors", number,
     "Requests to list or read that failed, other than for a writer at work."},
};

/* The format has no escape for other control characters, so the value spells them as \x1b. A
 * backslash before an x is spelt so too, or two names could become one series. */
void put_prometheus_label(struct text_buffer *buffer, const char *opening, const char *value)
{
    put_format(buffer, "%s=\"", opening);
    for (size_t step; *value != '\0'; value += step) {
        step = MAX(utf8_step(value), 1);
        if (*value == '\n') {
            put(buffer, "\\n");
        } else if (!fs_text_is_printable(value) || (value[0] == '\\' && value[1] == 'x')) {
            for (size_t i = 0; i < step; i++)
                put_format(buffer, "\\\\x%02x", (unsigned char)value[i]);
        } else {
            put(buffer, *value == '\\' || *value == '"' ? "\\" : "");
            put_span(buffer, value, step);
        }
    }
    put(buffer, "\"");
}

static void put_heading(struct text_buffer *buffer, const char *name, const char *type,
                        const char *help)
{
    put_format(buffer, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Leaves the labels open. `part` has the dataset's name under that key. */
static void begin_sample(struct text_buffer *buffer, const struct family *family, const cJSON *part,
                         const char *name_key)
{
    put(buffer, family->name);
    put_prometheus_label(buffer, "{dataset", json_text(part, name_key, ""));
    if (json_is_true(part, "file"))
        put_prometheus_label(buffer, ",file", "true");
}

static void end_sample(struct text_buffer *buffer, const struct family *family, const cJSON *part)
{
    if (family->value != NULL)
        put_format(buffer, "} %" PRIu64 "\n", family->value(part, family->key));
    else
        put_format(buffer, "} %.9g\n", json_number(part, family->key, 0) / 1e9);
}

/* `replica` may be NULL. */
static void put_sample(struct text_buffer *buffer, const struct family *family,
                       const cJSON *dataset, const cJSON *replica)
{
    const cJSON *part = replica != NULL ? replica : dataset;
    /* A server of release 1.0 tells no staleness, and 0 would say that all is well. */
    if (family->value == NULL && json_get(part, family->key) == NULL)
        return;
    begin_sample(buffer, family, dataset, "name");
    if (replica != NULL) {
        put_prometheus_label(buffer, ",replica", json_text(replica, "address", ""));
        put_prometheus_label(buffer, ",provider", json_text(replica, "provider", ""));
    }
    end_sample(buffer, family, part);
}

/* The label is the path's number, since its port changes whenever it is connected anew. */
static void put_path_samples(struct text_buffer *buffer, const struct family *family,
                             const cJSON *dataset, const cJSON *replica)
{
    unsigned index = 0;
    JSON_EACH (path, json_get(replica, "paths")) {
        begin_sample(buffer, family, dataset, "name");
        put_prometheus_label(buffer, ",replica", json_text(replica, "address", ""));
        put_prometheus_label(buffer, ",provider", json_text(path, "provider", ""));
        put_format(buffer, ",path=\"%u\"", index++);
        end_sample(buffer, family, path);
    }
}

static void put_named_replicas(struct text_buffer *buffer, const cJSON *replicas)
{
    for (size_t i = 0; i < COUNT_OF(named_replica_families); i++) {
        const struct family *family = &named_replica_families[i];
        put_heading(buffer, family->name, family->type, family->help);
        JSON_EACH (replica, replicas) {
            begin_sample(buffer, family, replica, "dataset");
            put_prometheus_label(buffer, ",name", json_text(replica, "name", ""));
            end_sample(buffer, family, replica);
        }
    }
}

static void put_reads(struct text_buffer *buffer, const cJSON *reads)
{
    for (size_t i = 0; reads != NULL && i < COUNT_OF(read_families); i++) {
        const struct family *family = &read_families[i];
        put_heading(buffer, family->name, family->type, family->help);
        put_format(buffer, "%s %" PRIu64 "\n", family->name, family->value(reads, family->key));
    }
}

void put_prometheus(struct text_buffer *buffer, const cJSON *report)
{
    const cJSON *datasets = json_get(report, "datasets");
    put_heading(buffer, "fabsync_up", "gauge", "1 if the server gave its status.");
    put_format(buffer, "fabsync_up %d\n", datasets != NULL);
    if (datasets == NULL)
        return;
    put_heading(buffer, "fabsync_followers", "gauge", "Clients that follow files.");
    put_format(buffer, "fabsync_followers %" PRIu64 "\n", json_count(report, "followers", 0));
    put_reads(buffer, json_get(report, "reads"));
    put_named_replicas(buffer, json_get(report, "named_replicas"));
    for (size_t i = 0; i < COUNT_OF(dataset_families); i++) {
        const struct family *family = &dataset_families[i];
        put_heading(buffer, family->name, family->type, family->help);
        JSON_EACH (dataset, datasets)
            put_sample(buffer, family, dataset, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(replica_families); i++) {
        const struct family *family = &replica_families[i];
        put_heading(buffer, family->name, family->type, family->help);
        JSON_EACH (dataset, datasets)
            JSON_EACH (replica, json_get(dataset, "replicas"))
                put_sample(buffer, family, dataset, replica);
    }
    for (size_t i = 0; i < COUNT_OF(path_families); i++) {
        const struct family *family = &path_families[i];
        put_heading(buffer, family->name, family->type, family->help);
        JSON_EACH (dataset, datasets)
            JSON_EACH (replica, json_get(dataset, "replicas"))
                put_path_samples(buffer, family, dataset, replica);
    }
}
