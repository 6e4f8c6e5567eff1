/* A status report, as tables. */
#include "report/datasets.h"

#include "report/quantity.h"
#include "report/table.h"

#include <inttypes.h>

static void add_count(cJSON *row, const cJSON *part, const char *key)
{
    json_add_format(row, NULL, "%" PRIu64, json_count(part, key, 0));
}

static void add_quantity(cJSON *row, const cJSON *part, const char *key, enum unit unit)
{
    json_add_text(row, NULL, quantity_text(json_number(part, key, 0), unit_name(unit)).text);
}

/* A server of release 1.0 does not tell it. */
static void add_staleness(cJSON *row, const cJSON *part)
{
    double seconds = json_number(part, "stale_ns", -1) / 1e9;
    if (seconds < 0)
        json_add_text(row, NULL, "-");
    else
        json_add_format(row, NULL, "%.*f s", seconds > 0 && seconds < 10 ? 3 : 0, seconds);
}

void tabulate_datasets(const cJSON *report, cJSON *table)
{
    add_texts(table, TEXTS("dataset", "size", "version", "replicas", "lag", "stale", "sent", "rate",
                           "term"));
    JSON_EACH (dataset, json_get(report, "datasets")) {
        cJSON *row = add_texts(table, TEXTS(json_text(dataset, "name", "")));
        add_quantity(row, dataset, "size", UNIT_BYTES);
        add_count(row, dataset, "version");
        json_add_format(row, NULL, "%d", cJSON_GetArraySize(json_get(dataset, "replicas")));
        add_count(row, dataset, "lag");
        add_staleness(row, dataset);
        add_quantity(row, dataset, "wire_bytes", UNIT_BYTES);
        add_quantity(row, dataset, "bytes_per_second", UNIT_BYTES_PER_SECOND);
        add_count(row, dataset, "term");
    }
}

static void add_state(cJSON *row, const cJSON *replica)
{
    struct text_buffer state = {0};
    put(&state, json_text(replica, "state", ""));
    double total = json_number(replica, "copy_total", 0);
    if (total > 0)
        put_format(&state, ", %.0f%% of %s", 100 * json_number(replica, "copy_done", 0) / total,
                   quantity_text(total, unit_name(UNIT_BYTES)).text);
    if (json_is_true(replica, "too_slow"))
        put(&state, ", too slow");
    if (json_is_true(replica, "differs"))
        put(&state, ", differs");
    if (!json_is_true(replica, "counted"))
        put(&state, ", not counted");
    json_add_written(row, NULL, &state);
}

void tabulate_replicas(const cJSON *report, cJSON *table)
{
    add_texts(table, TEXTS("replica", "name", "dataset", "provider", "version", "lag", "stale",
                           "rate", "state"));
    JSON_EACH (dataset, json_get(report, "datasets")) {
        JSON_EACH (replica, json_get(dataset, "replicas")) {
            cJSON *row = add_texts(
                table, TEXTS(json_text(replica, "address", ""), json_text(replica, "name", "-"),
                             json_text(dataset, "name", ""), json_text(replica, "provider", "")));
            add_count(row, replica, "version");
            add_count(row, replica, "lag");
            add_staleness(row, replica);
            add_quantity(row, replica, "bytes_per_second", UNIT_BYTES_PER_SECOND);
            add_state(row, replica);
        }
    }
}

static void add_state_and_failure(cJSON *row, const cJSON *part)
{
    const char *failure = json_text(part, "last_error", "");
    json_add_format(row, NULL, "%s%s%s", json_text(part, "state", ""), *failure != '\0' ? ": " : "",
                    failure);
}

static void add_path(cJSON *table, const cJSON *replica, const cJSON *path)
{
    cJSON *row =
        add_texts(table, TEXTS(json_text(path, "address", ""), json_text(replica, "address", ""),
                               json_text(path, "provider", "")));
    add_quantity(row, path, "wire_bytes", UNIT_BYTES);
    add_quantity(row, path, "bytes_per_second", UNIT_BYTES_PER_SECOND);
    add_state_and_failure(row, path);
}

void tabulate_paths(const cJSON *report, cJSON *table)
{
    add_texts(table, TEXTS("path", "replica", "provider", "sent", "rate", "state"));
    JSON_EACH (dataset, json_get(report, "datasets"))
        JSON_EACH (replica, json_get(dataset, "replicas"))
            JSON_EACH (path, json_get(replica, "paths"))
                add_path(table, replica, path);
}

void tabulate_named_replicas(const cJSON *report, cJSON *table)
{
    add_texts(table, TEXTS("name", "dataset", "connections", "version", "stale", "state"));
    JSON_EACH (replica, json_get(report, "named_replicas")) {
        cJSON *row = add_texts(
            table, TEXTS(json_text(replica, "name", ""), json_text(replica, "dataset", "")));
        add_count(row, replica, "connections");
        add_count(row, replica, "version");
        add_staleness(row, replica);
        add_state_and_failure(row, replica);
    }
}

void tabulate_reads(const cJSON *report, cJSON *table)
{
    const cJSON *reads = json_get(report, "reads");
    add_texts(table, TEXTS("files read", "bytes", "errors"));
    if (json_count(reads, "files", 0) == 0 && json_count(reads, "errors", 0) == 0)
        return;
    cJSON *row = json_add_array(table, NULL);
    add_count(row, reads, "files");
    add_quantity(row, reads, "bytes", UNIT_BYTES);
    add_count(row, reads, "errors");
}
