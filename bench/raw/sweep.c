/* Runs pingpong or bandwidth at the client: a measurement for each case and repeat, and then the
 * results. A case is one operation, direction and size.
 *
 * Every case runs once before any runs again, so that its samples are spread over the whole run and
 * show how much the hosts' other load varies. */
#include "bench/client.h"

#include "bench/choose_provider.h"
#include "bench/network.h"
#include "bench/print.h"

#include <math.h>
#include <stdlib.h>

#define TIME_FOR_ALL (7 * SECOND)
#define SHORTEST_SAMPLE (20 * MILLISECOND)
#define LONGEST_SAMPLE (400 * MILLISECOND)
#define BYTES_IN_WINDOW (4 * MIB)
#define USUAL_WINDOW 128
#define NARROWEST_WINDOW 4
/* After this many lost connections in a row the link is taken to be down, and the sweep ends. */
#define LOSS_LIMIT 2
/* Long enough for a bulk stream to fill the queues on its way. */
#define LOAD_WARMUP (200 * MILLISECOND)
#define FAIR_SHARE 0.7 /* of a core, for an end that spins */

struct test_case {
    char name[64]; /* in the report */
    struct label label;
    struct measurement measurement;
    double *samples;
    size_t count;
    uint64_t messages;
    struct histogram histogram;
    struct series series;
    struct figures sums[END_TOTAL];
    struct error failure;
};

struct kind {
    const char *name;
    bool is_pingpong;
    void (*compute)(struct test_case *each, const struct readings *readings,
                    double figures[METRIC_LIMIT]);
    struct metric metrics[METRIC_LIMIT];
};

struct sweeper {
    struct client client;
    const struct kind *kind;
    struct test_case *cases;
    size_t case_count;
    struct latencies latencies;
    struct {
        double cpu;
        double elapsed;
    } spun[2]; /* over all ping-pongs, at this end and at the peer */
};

static double rate_of(const struct totals *totals)
{
    return totals->delivered > 0
               ? (double)totals->delivered * (double)SECOND / (double)totals->elapsed
               : 0;
}

static void compute_latency(struct test_case *each, const struct readings *readings,
                            double figures[METRIC_LIMIT])
{
    static const unsigned thousandths[] = {0, 500, 900, 990, 999, 1000};
    latencies_sort(readings->latencies);
    for (size_t i = 0; i < COUNT_OF(thousandths); i++)
        figures[i] = (double)latencies_rank(readings->latencies, thousandths[i]) / 2;
    figures[COUNT_OF(thousandths)] = round(latencies_mean(readings->latencies) / 2);
    figures[COUNT_OF(thousandths) + 1] =
        each->measurement.under_load ? rate_of(&readings->load) * LOAD_SIZE : (double)NAN;
    histogram_add(&each->histogram, readings->latencies);
    each->messages += readings->latencies->count;
}

static void compute_bandwidth(struct test_case *each, const struct readings *readings,
                              double figures[METRIC_LIMIT])
{
    double size = (double)each->measurement.size;
    uint64_t messages = readings->own.delivered + readings->peers.delivered;
    bool is_both = each->measurement.direction == BOTH_WAYS;
    figures[1] = rate_of(&readings->own) + rate_of(&readings->peers);
    figures[0] = figures[1] * size;
    figures[2] = (double)readings->own.cpu / ((double)messages * size);
    figures[3] = (double)readings->peers.cpu / ((double)messages * size);
    figures[4] = is_both ? rate_of(&readings->own) * size : (double)NAN;
    figures[5] = is_both ? rate_of(&readings->peers) * size : (double)NAN;
    each->messages += messages;
}

/* Extremes, and metrics that follow from another, are BETTER_NONE: comparing them would only add
 * false alarms. */
static const struct kind pingpong = {"pingpong",
                                     true,
                                     compute_latency,
                                     {{"latency_min", UNIT_NANOSECONDS, BETTER_NONE},
                                      {"latency_p50", UNIT_NANOSECONDS, BETTER_LOWER},
                                      {"latency_p90", UNIT_NANOSECONDS, BETTER_NONE},
                                      {"latency_p99", UNIT_NANOSECONDS, BETTER_LOWER},
                                      {"latency_p999", UNIT_NANOSECONDS, BETTER_NONE},
                                      {"latency_max", UNIT_NANOSECONDS, BETTER_NONE},
                                      {"latency_mean", UNIT_NANOSECONDS, BETTER_NONE},
                                      {"load_throughput", UNIT_BYTES_PER_SECOND, BETTER_NONE}}};

static const struct kind bandwidth = {"bandwidth",
                                      false,
                                      compute_bandwidth,
                                      {{"throughput", UNIT_BYTES_PER_SECOND, BETTER_HIGHER},
                                       {"message_rate", UNIT_PER_SECOND, BETTER_NONE},
                                       {"local_cpu", UNIT_NANOSECONDS_PER_BYTE, BETTER_NONE},
                                       {"remote_cpu", UNIT_NANOSECONDS_PER_BYTE, BETTER_NONE},
                                       {"to_peer", UNIT_BYTES_PER_SECOND, BETTER_NONE},
                                       {"from_peer", UNIT_BYTES_PER_SECOND, BETTER_NONE}}};

static void add_case(struct sweeper *sweeper, const struct sweep *sweep, enum raw_op op,
                     enum direction direction, size_t size)
{
    const struct client *client = &sweeper->client;
    const struct provider *provider = client->provider;
    struct test_case *each = &sweeper->cases[sweeper->case_count];
    (void)snprintf(each->name, sizeof each->name, "%s/%s/%s%s%zu", sweeper->kind->name,
                   operation_names[op], direction != TO_PEER ? direction_names[direction] : "",
                   direction != TO_PEER ? "/" : "", size);
    each->label = case_label(operation_names[op],
                             sweeper->kind->is_pingpong ? "" : direction_names[direction], size);
    if (op == RAW_WRITE && size < provider->shortest_write) {
        client_warn(client, "leaving out %s: %s garbles writes of less than %zu bytes",
                    each->label.text, provider->name, provider->shortest_write);
        return;
    }
    size_t window = MIN(MAX(BYTES_IN_WINDOW / size, NARROWEST_WINDOW), USUAL_WINDOW);
    each->measurement = (struct measurement){.is_pingpong = sweeper->kind->is_pingpong,
                                             .op = op,
                                             .direction = direction,
                                             .waiting = sweep->waiting,
                                             .size = size,
                                             .window = sweep->window != 0 ? sweep->window : window,
                                             .connections = sweep->connections,
                                             .verifies = sweep->verifies};
    client_fit_measurement(client, &each->measurement);
    each->series = (struct series){client->bench, each->label.text, sweep->interval};
    sweeper->case_count++;
    if (!sweep->under_load)
        return;
    struct test_case *loaded = &sweeper->cases[sweeper->case_count++];
    (void)snprintf(loaded->name, sizeof loaded->name, "%s/%s/under-load/%zu", sweeper->kind->name,
                   operation_names[op], size);
    loaded->label = case_label(operation_names[op], UNDER_LOAD_LABEL, size);
    loaded->measurement = each->measurement;
    loaded->measurement.under_load = true;
}

size_t sweep_case_count(const struct sweep *sweep)
{
    return sweep->size_count * (size_t)__builtin_popcount(sweep->ops) *
           (size_t)__builtin_popcount(sweep->directions) * (sweep->under_load ? 2 : 1);
}

static int plan(struct sweeper *sweeper, const struct sweep *sweep, struct error *error)
{
    const struct bench *bench = sweeper->client.bench;
    if (sweep->under_load && !sweeper->client.peer_makes_load)
        return FAIL(error, FABSYNC_ENOTSUP,
                    "the peer's fabsync is too old for --under-load; upgrade it, or leave the flag "
                    "out");
    sweeper->cases = calloc(sweep_case_count(sweep), sizeof *sweeper->cases);
    if (sweeper->cases == NULL)
        return FAIL_NO_MEMORY(error);
    for (enum direction direction = TO_PEER; direction <= BOTH_WAYS; direction++)
        for (enum raw_op op = RAW_SEND; op <= RAW_READ; op++)
            for (size_t i = 0; i < sweep->size_count; i++)
                if ((sweep->directions >> direction & sweep->ops >> op & 1) != 0)
                    add_case(sweeper, sweep, op, direction, sweep->sizes[i]);
    if (sweeper->case_count == 0)
        return FAIL(error, FABSYNC_ENOTSUP, "nothing is left to measure; give larger --sizes");

    int64_t share = TIME_FOR_ALL / (int64_t)(sweeper->case_count * bench->repeats);
    int64_t duration =
        bench->duration != 0 ? bench->duration : MIN(MAX(share, SHORTEST_SAMPLE), LONGEST_SAMPLE);
    for (size_t i = 0; i < sweeper->case_count; i++) {
        struct test_case *each = &sweeper->cases[i];
        each->measurement.duration = duration;
        int64_t warmup = MAX(duration / 5, each->measurement.under_load ? LOAD_WARMUP : 0);
        each->measurement.warmup = sweep->warmup >= 0 ? sweep->warmup : warmup;
        each->samples = calloc(METRIC_LIMIT * bench->repeats, sizeof *each->samples);
        if (each->samples == NULL)
            return FAIL_NO_MEMORY(error);
    }
    return sweeper->kind->is_pingpong ? latencies_open(&sweeper->latencies, error) : 0;
}

static void note_streams(struct network *network, const struct measurement *measurement,
                         const struct readings *readings)
{
    FOR_EACH_END (sender) {
        double rate = rate_of(sender == END_LOCAL ? &readings->own : &readings->peers) *
                      (double)measurement->size / (double)measurement->connections;
        network_note_stream(network, sender,
                            (struct bulk_stream){rate, measurement->window * measurement->size,
                                                 readings->ends[sender].windows});
    }
}

static int take_sample(struct sweeper *sweeper, struct test_case *each, struct error *error)
{
    struct readings readings = {.latencies = &sweeper->latencies,
                                .series = each->series.interval != 0 ? &each->series : NULL};
    sweeper->latencies.count = 0;
    int result = measure_as_client(&sweeper->client.side, &each->measurement, &readings, error);
    if (result != 0) {
        client_disconnect(&sweeper->client, error);
        return error->code;
    }
    const struct totals *sides[] = {&readings.own, &readings.peers};
    for (size_t i = 0; i < COUNT_OF(sides) && each->measurement.is_pingpong; i++) {
        sweeper->spun[i].cpu += (double)sides[i]->cpu;
        sweeper->spun[i].elapsed += (double)sides[i]->elapsed;
    }
    client_count(&sweeper->client, each->sums, readings.ends);
    note_streams(&sweeper->client.network, &each->measurement, &readings);
    double figures[METRIC_LIMIT] = {0};
    sweeper->kind->compute(each, &readings, figures);
    for (size_t i = 0; i < METRIC_LIMIT; i++)
        each->samples[i * sweeper->client.bench->repeats + each->count] = figures[i];
    each->count++;
    return 0;
}

static int run_all(struct sweeper *sweeper, struct error *error)
{
    const struct bench *bench = sweeper->client.bench;
    size_t total = bench->repeats * sweeper->case_count;
    unsigned losses = 0;
    for (size_t done = 0; done < total; done++) {
        struct test_case *each = &sweeper->cases[done % sweeper->case_count];
        if (each->failure.code != 0)
            continue;
        if (each->series.interval == 0)
            bench->progress(each->label.text, done, total);
        int result = client_reconnect(&sweeper->client, error);
        if (result != 0)
            return result;
        result = take_sample(sweeper, each, error);
        if (result == FABSYNC_ECLOSED)
            return result;
        if (result != 0)
            each->failure = *error;
        losses = result == FABSYNC_ECONNECTION || result == FABSYNC_ETIMEDOUT ? losses + 1 : 0;
        if (losses == LOSS_LIMIT && done + 1 < total)
            return FAIL(error, result, "giving up after %d failures in a row: %s", LOSS_LIMIT,
                        error->text);
    }
    return 0;
}

/* A side that spins without a core of its own waits a time slice for each message. */
static void warn_if_cores_are_shared(const struct sweeper *sweeper)
{
    static const char fix[] = "free a core for each end, or use --wait block";
    double shares[] = {1, 1};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (sweeper->spun[i].elapsed >= (double)LONGEST_SAMPLE)
            shares[i] = sweeper->spun[i].cpu / sweeper->spun[i].elapsed;
    if (shares[0] >= FAIR_SHARE && shares[1] >= FAIR_SHARE)
        return;
    char summary[128];
    (void)snprintf(
        summary, sizeof summary,
        "this process got %.0f%% of a core and the peer %.0f%%, so the latencies include "
        "waiting for a core",
        100 * shares[0], 100 * shares[1]);
    client_warn(&sweeper->client, "%s; %s", summary, fix);
    report_add_check(sweeper->client.bench->report, "spinning", OUTCOME_WARN, summary, fix);
}

static void report_case(const struct sweeper *sweeper, struct test_case *each)
{
    const struct measurement *measurement = &each->measurement;
    if (each->count == 0 && each->failure.code == 0 && each->series.count == 0)
        return;
    cJSON *result = client_add_result(&sweeper->client, each->name, sweeper->kind->metrics,
                                      each->samples, each->count);
    cJSON *params = json_get(result, "params");
    json_add_text(params, "operation", operation_names[measurement->op]);
    json_add_count(params, "size", measurement->size);
    json_add_text(params, "wait", waiting_names[measurement->waiting]);
    json_add_bool(params, "verify", measurement->verifies);
    if (measurement->under_load)
        json_add_bool(params, "under_load", true);
    if (!measurement->is_pingpong) {
        json_add_text(params, "direction", direction_names[measurement->direction]);
        json_add_count(params, "window", measurement->window);
        json_add_count(params, "connections", measurement->connections);
    }
    cJSON *details = json_get(result, "details");
    json_add_integer(details, "duration_ns", measurement->duration);
    json_add_integer(details, "warmup_ns", measurement->warmup);
    json_add_count(details, measurement->is_pingpong ? "round_trips" : "messages", each->messages);
    add_retransmissions(details, each->sums);
    series_report(&each->series, result);
    if (measurement->is_pingpong && each->count > 0)
        histogram_report(&each->histogram, 0.5, result);
    if (each->failure.code != 0)
        result_fail(result, each->failure.text);
}

static int run_sweep(const struct kind *kind, const struct bench *bench, const struct sweep *sweep,
                     struct error *error)
{
    struct sweeper sweeper = {.kind = kind};
    int result = client_open(&sweeper.client, bench, error);
    if (result != 0)
        goto done;
    result = choose_provider(&sweeper.client, error);
    if (result != 0)
        goto done;
    result = plan(&sweeper, sweep, error);
    if (result != 0)
        goto done;
    result = run_all(&sweeper, error);
    if (result != 0)
        goto done;
    if (sweep->waiting == WAIT_SPIN)
        warn_if_cores_are_shared(&sweeper);
done:
    for (size_t i = 0; i < sweeper.case_count; i++) {
        report_case(&sweeper, &sweeper.cases[i]);
        free(sweeper.cases[i].samples);
        cJSON_Delete(sweeper.cases[i].series.points);
    }
    result = client_examine_network(&sweeper.client, result, error);
    free(sweeper.cases);
    latencies_close(&sweeper.latencies);
    client_close(&sweeper.client);
    return result;
}

int bench_pingpong(const struct bench *bench, const struct sweep *sweep, struct error *error)
{
    struct sweep single = *sweep;
    single.directions = 1U << TO_PEER;
    single.window = single.connections = 1;
    return run_sweep(&pingpong, bench, &single, error);
}

int bench_bandwidth(const struct bench *bench, const struct sweep *sweep, struct error *error)
{
    return run_sweep(&bandwidth, bench, sweep, error);
}
