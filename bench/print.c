/* The table of each benchmark, with labels and sizes for people. The report keeps its own names. */
#include "bench/print.h"

#include "report/quantity.h"
#include "report/table.h"
#include "traffic/network.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HOST_MARGIN 7

/* ---- What all three print ---- */

static const cJSON *metric_of(const cJSON *result, const char *name)
{
    return json_get(json_get(result, "metrics"), name);
}

static const char *param_text(const cJSON *result, const char *name)
{
    return json_text(json_get(result, "params"), name, "");
}

static uint64_t size_of(const cJSON *result)
{
    return json_count(json_get(result, "params"), "size", 0);
}

/* Never rounded, so that two sizes of one sweep cannot look alike. */
static struct quantity exact_size(uint64_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size > 0 && size % KIB == 0 && unit + 1 < COUNT_OF(units); unit++)
        size /= KIB;
    struct quantity text;
    (void)snprintf(text.text, sizeof text.text, "%" PRIu64 " %s", size, units[unit]);
    return text;
}

/* The cell is empty if `metric` is NULL. A ratio becomes a percentage. */
static void add_value(cJSON *row, const cJSON *metric)
{
    double value = json_number(metric, "value", 0);
    if (metric == NULL)
        json_add_text(row, NULL, "");
    else if (json_text_is(metric, "unit", unit_name(UNIT_ONE)))
        json_add_format(row, NULL, "%.1f%%", 100 * value);
    else
        json_add_text(row, NULL, quantity_text(value, json_text(metric, "unit", "")).text);
}

static void add_values(cJSON *row, const cJSON *result, const char *const *names)
{
    for (; *names != NULL; names++)
        add_value(row, metric_of(result, *names));
}

static void print_and_clear(struct text_buffer *buffer, size_t margin, FILE *stream)
{
    char *text = text_buffer_take(buffer);
    print_wrapped(stream, margin, text != NULL ? text : "");
    free(text);
}

static void print_host(const char *role, const cJSON *host, FILE *stream)
{
    static const char *const keys[] = {"hostname", "address", "device", "system", "environment"};
    struct text_buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_text(host, keys[i], NULL) != NULL)
            put_format(&line, "%s, ", json_text(host, keys[i], NULL));
    put_format(&line, "libfabric %s", json_text(host, "libfabric", "unknown"));
    fprintf(stream, "%-*s", HOST_MARGIN, role);
    print_and_clear(&line, HOST_MARGIN, stream);
}

static const char *protection_text(const cJSON *result)
{
    const char *protection = param_text(result, "protection");
    if (strcmp(protection, "sealed") == 0)
        return "encrypted";
    return strcmp(protection, "none") == 0 ? "not encrypted" : "authenticated but not encrypted";
}

static void print_problems(const cJSON *results, FILE *stream)
{
    /* The provider is chosen once, so every result has the same fallback. */
    const cJSON *fallback = json_get(json_first(results), "fallback");
    struct text_buffer line = {0};
    if (fallback != NULL) {
        put_format(&line, "Measured over %s, because %s did not work: %s",
                   json_text(json_first(results), "provider", ""),
                   json_text(fallback, "wanted", ""), json_text(fallback, "reason", ""));
        print_and_clear(&line, 0, stream);
    }
    JSON_EACH (result, results) {
        if (outcome_of(result) != OUTCOME_FAIL)
            continue;
        put_format(&line, "%s failed: %s", result_label(result).text,
                   json_text(result, "error", ""));
        print_and_clear(&line, 0, stream);
    }
}

static void print_network(const cJSON *report, FILE *stream)
{
    struct text_buffer line = {0};
    JSON_EACH (check, json_get(report, "checks")) {
        if (!is_network_check(check))
            continue;
        put_retransmissions(&line, check);
        if (line.length > 0)
            print_and_clear(&line, 0, stream);
        if (outcome_of(check) == OUTCOME_PASS && !is_loss_check(check))
            continue;
        put_format(&line, "%s%s %s", outcome_of(check) == OUTCOME_WARN ? "Warning: " : "",
                   json_text(check, "summary", ""), json_text(check, "fix", ""));
        print_and_clear(&line, 0, stream);
    }
}

/* Frees `table`. */
static void print_page(const cJSON *report, const char *legend, cJSON *table, FILE *stream)
{
    const cJSON *results = json_get(report, "results");
    print_host("local", json_get(report, "local"), stream);
    print_host("peer", json_get(report, "remote"), stream);
    fputc('\n', stream);
    if (has_rows(table)) {
        struct text_buffer line = {0};
        put_format(&line, "%s, over %s, %s. Each figure is the median of its samples.", legend,
                   json_text(json_first(results), "provider", ""),
                   protection_text(json_first(results)));
        print_and_clear(&line, 0, stream);
        fputc('\n', stream);
        print_table(table, stream);
    }
    cJSON_Delete(table);
    print_problems(results, stream);
    print_network(report, stream);
}

/* ---- pingpong and bandwidth ---- */

static bool is_under_load(const cJSON *result)
{
    return json_is_true(json_get(result, "params"), "under_load");
}

void print_pingpong(const cJSON *report, FILE *stream)
{
    cJSON *table = cJSON_CreateArray();
    add_texts(table, TEXTS("operation", "size", "median", "spread", "min", "p90", "p99", "p99.9",
                           "max", "mean"));
    double slowest_load = INFINITY;
    JSON_EACH (result, json_get(report, "results")) {
        const cJSON *median = metric_of(result, "latency_p50");
        if (median == NULL)
            continue;
        slowest_load =
            MIN(slowest_load, json_number(metric_of(result, "load_throughput"), "value", INFINITY));
        cJSON *row = json_add_array(table, NULL);
        json_add_format(row, NULL, "%s%s", param_text(result, "operation"),
                        is_under_load(result) ? ", loaded" : "");
        json_add_text(row, NULL, exact_size(size_of(result)).text);
        add_value(row, median);
        add_spread(row, median);
        add_values(row, result,
                   TEXTS("latency_min", "latency_p90", "latency_p99", "latency_p999", "latency_max",
                         "latency_mean"));
    }
    char legend[160] = "Latency as half a round trip";
    if (is_finite(slowest_load))
        (void)snprintf(legend + strlen(legend), sizeof legend - strlen(legend),
                       ", idle and loaded by a stream of at least %s to the peer",
                       quantity_text(slowest_load, "B/s").text);
    print_page(report, legend, table, stream);
}

static cJSON *add_throughput_row(cJSON *table, const char *label, const char *size,
                                 const cJSON *metric)
{
    cJSON *row = add_texts(table, TEXTS(label, size));
    add_value(row, metric);
    json_add_text(row, NULL, quantity_text(8 * json_number(metric, "value", 0), "bit/s").text);
    add_spread(row, metric);
    return row;
}

void print_bandwidth(const cJSON *report, FILE *stream)
{
    cJSON *table = cJSON_CreateArray();
    add_texts(table, TEXTS("operation", "size", "throughput", "in bits", "spread", "messages",
                           "local CPU", "peer CPU"));
    JSON_EACH (result, json_get(report, "results")) {
        const cJSON *throughput = metric_of(result, "throughput");
        if (throughput == NULL)
            continue;
        char label[32];
        (void)snprintf(label, sizeof label, "%s %s", param_text(result, "operation"),
                       param_text(result, "direction"));
        add_values(add_throughput_row(table, label, exact_size(size_of(result)).text, throughput),
                   result, TEXTS("message_rate", "local_cpu", "remote_cpu"));
        if (metric_of(result, "to_peer") == NULL)
            continue;
        add_throughput_row(table, "  to-peer", "", metric_of(result, "to_peer"));
        add_throughput_row(table, "  from-peer", "", metric_of(result, "from_peer"));
    }
    print_page(report, "Payload delivered", table, stream);
}

void print_interval(const struct interval *interval, FILE *stream)
{
    double rate = interval->rates[END_LOCAL] + interval->rates[END_PEER];
    fprintf(stream, "%7.1f to %7.1f s  %s  %9s  %11s", (double)interval->from / (double)SECOND,
            (double)interval->to / (double)SECOND, interval->label, quantity_text(rate, "B/s").text,
            quantity_text(8 * rate, "bit/s").text);
    if (interval->rates[END_LOCAL] > 0 && interval->rates[END_PEER] > 0)
        fprintf(stream, "  (%s to the peer)",
                quantity_text(interval->rates[END_LOCAL], "B/s").text);
    fputc('\n', stream);
    fflush(stream);
}

/* ---- replicate ---- */

/* An indented row adds to the one above. Other rows also show the step's traffic and CPU time. */
static const struct replicate_row {
    const char *label;
    const char *step;
    const char *metric;
} replicate_rows[] = {
    {"Plain TCP socket, into new memory", "socket", "throughput"},
    {"  into memory already in use", "socket", "warm_throughput"},
    {"First copy", "first-copy", "throughput"},
    {"  relative to the plain socket", "first-copy", "of_socket"},
    {"Update of 10%, in one piece", "contiguous", "throughput"},
    {"Update of 10%, in scattered pages", "scattered", "throughput"},
    {"64-byte commits, streamed", "tiny-commits", "commit_rate"},
    {"  versions that a reader saw", "tiny-commits", "view_rate"},
    {"64-byte commit until acknowledged", "commit-to-ack", "roundtrip_p50"},
    {"  99th percentile", "commit-to-ack", "roundtrip_p99"},
    {"Resync with 1% changed", "resync", "time"},
    {"Idle use of a core, replicas", "idle", "replica_cores"},
    {"Idle use of a core, publisher", "idle", "publisher_cores"},
    {"Peak memory, replicas", "memory", "replicas_peak"},
    {"Peak memory, publisher", "memory", "publisher_peak"},
};

static bool is_of_step(const cJSON *result, const char *step)
{
    char prefix[32];
    int length = snprintf(prefix, sizeof prefix, "replicate/%s/", step);
    return strncmp(json_text(result, "name", ""), prefix, (size_t)length) == 0;
}

static void add_path_rows(cJSON *table, const cJSON *paths)
{
    double total = 0;
    JSON_EACH (path, paths)
        total += json_number(path, "wire_bytes", 0);
    JSON_EACH (path, paths) {
        cJSON *row = json_add_array(table, NULL);
        json_add_format(row, NULL, "  on the path to %s", json_text(path, "address", ""));
        json_add_format(row, NULL, "%.1f%%",
                        100 * json_number(path, "wire_bytes", 0) / MAX(total, 1));
    }
}

static void add_replicate_row(cJSON *table, const struct replicate_row *wanted, const cJSON *result)
{
    const cJSON *metric = metric_of(result, wanted->metric);
    if (metric == NULL || !is_of_step(result, wanted->step))
        return;
    cJSON *row = add_texts(table, TEXTS(wanted->label));
    add_value(row, metric);
    add_spread(row, metric);
    if (wanted->label[0] == ' ' || metric_of(result, "wire_bytes") == NULL)
        return;
    add_value(row, metric_of(result, "wire_bytes"));
    if (metric_of(result, "local_cpu") != NULL)
        add_values(row, result, TEXTS("local_cpu", "remote_cpu"));
    add_path_rows(table, json_get(json_get(result, "details"), "paths"));
}

void print_replicate(const cJSON *report, FILE *stream)
{
    const cJSON *results = json_get(report, "results");
    cJSON *table = cJSON_CreateArray();
    add_texts(table, TEXTS("measurement", "result", "spread", "traffic", "local CPU", "peer CPU"));
    for (size_t i = 0; i < COUNT_OF(replicate_rows); i++)
        JSON_EACH (result, results)
            add_replicate_row(table, &replicate_rows[i], result);

    const cJSON *params = json_get(json_first(results), "params");
    uint64_t replicas = json_count(params, "replicas", 0);
    const char *paths = json_text(params, "paths", "");
    char legend[1024];
    (void)snprintf(legend, sizeof legend, "The peer publishes %s to %" PRIu64 " replica%s here%s%s",
                   exact_size(size_of(json_first(results))).text, replicas,
                   replicas == 1 ? "" : "s", *paths != '\0' ? ", with --paths " : "", paths);
    print_page(report, legend, table, stream);
}

/* ---- Labels, for lines outside the table ---- */

struct label case_label(const char *operation, const char *direction, uint64_t size)
{
    struct label label;
    (void)snprintf(label.text, sizeof label.text, "%s%s%s %s", operation,
                   *direction != '\0' ? " " : "", direction, exact_size(size).text);
    return label;
}

const char *step_label(const char *step)
{
    for (size_t i = 0; i < COUNT_OF(replicate_rows); i++)
        if (strcmp(replicate_rows[i].step, step) == 0)
            return replicate_rows[i].label;
    return step;
}

struct label result_label(const cJSON *result)
{
    for (size_t i = 0; i < COUNT_OF(replicate_rows); i++) {
        if (is_of_step(result, replicate_rows[i].step)) {
            struct label label;
            (void)snprintf(label.text, sizeof label.text, "%s", replicate_rows[i].label);
            return label;
        }
    }
    return case_label(param_text(result, "operation"),
                      is_under_load(result) ? UNDER_LOAD_LABEL : param_text(result, "direction"),
                      size_of(result));
}
