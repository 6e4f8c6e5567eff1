/* Examines the network over one provider: counts what the cells retransmit, runs the loss test, and
 * streams data to see whether a window is the limit. */
#include "diag/pair/client/attempt.h"

#include "base/text.h"
#include "traffic/echo.h"

/* Below this, even a window of 64 KiB carries more than 5 Gbit/s. */
#define SHORTEST_JUDGED_ROUND_TRIP (100 * MICROSECOND)
#define STREAM_SIZE (256 * KIB)
#define STREAM_TIME_MS 1000

static bool has_meter(const struct pair *pair, enum end end)
{
    for (size_t i = 0; i < PROVIDER_LIMIT; i++)
        if (json_is_true(pair->hosts[end].offers[i], "has_meter"))
            return true;
    return false;
}

/* Returns the response's tree for the caller to free, or NULL. */
static cJSON *ask_meter(struct workers *workers, const struct path *path, enum end end,
                        enum request_type type)
{
    struct request request = {.type = type};
    struct response response = {0};
    fs_text_copy(request.provider, sizeof request.provider, path->provider->name);
    fs_text_copy(request.host, sizeof request.host, path->addresses[end]);
    if (has_meter(workers->pair, end))
        workers_request(workers, end, &request, &response, &(struct failure){0});
    return response.tree;
}

void start_meters(struct workers *workers, struct path *path)
{
    struct network *network = &path->network;
    network->provider = path->provider;
    network->peer_has_meter = has_meter(workers->pair, END_PEER);
    network->is_one_host = strcmp(path->addresses[END_LOCAL], path->addresses[END_PEER]) == 0;
    FOR_EACH_END (end)
        cJSON_Delete(ask_meter(workers, path, end, REQUEST_START_METER));
}

/* Each worker's figures since it was last asked. Those that do not come are not known. */
static void fetch_figures(struct workers *workers, const struct path *path,
                          struct figures ends[END_TOTAL])
{
    FOR_EACH_END (end) {
        cJSON *tree = ask_meter(workers, path, end, REQUEST_FIGURES);
        figures_from_json(tree, &ends[end], &(struct error){0});
        cJSON_Delete(tree);
    }
}

static void add_to_totals(struct workers *workers, struct path *path,
                          struct figures ends[END_TOTAL])
{
    fetch_figures(workers, path, ends);
    FOR_EACH_END (end)
        figures_add(&path->network.totals[end], &ends[end]);
}

void count_retransmissions(struct workers *workers, struct path *path)
{
    struct figures ends[END_TOTAL];
    if (path->network.provider != NULL && !path->provider->rdma)
        add_to_totals(workers, path, ends);
}

/* What a round has counted is kept even if it stalls, as heavy loss makes it do. */
static bool try_loss_test(struct attempt *attempt)
{
    struct request request = attempt_new_request(attempt, REQUEST_ECHO);
    struct response response;
    struct figures ends[END_TOTAL];
    if (!attempt_connect(attempt, false))
        return false;
    FOR_EACH_END (end)
        if (!attempt_request(attempt, end, &request, &response))
            return false;
    request.type = REQUEST_ROUND;
    request.wait_ms = MIN(request.wait_ms + ECHO_ROUND_TIME / MILLISECOND, WAIT_LIMIT_MS);
    for (;;) {
        bool worked = attempt_request(attempt, END_LOCAL, &request, &response);
        fetch_figures(attempt->workers, attempt->path, ends);
        if (!loss_test_add_round(&attempt->path->network, response.size, ends) || !worked)
            return worked;
    }
}

/* The first second lets TCP open its windows, and the next is timed. */
static bool try_window(struct attempt *attempt)
{
    struct path *path = attempt->path;
    size_t size = MIN(STREAM_SIZE, path->largest);
    if (!attempt_connect(attempt, true) || !attempt_op(attempt, RAW_WRITE_THEN_SEND, size) ||
        !attempt_op(attempt, RAW_WRITE_THEN_SEND, size))
        return false;
    struct figures ends[END_TOTAL];
    add_to_totals(attempt->workers, path, ends);
    const struct socket_windows *windows = &ends[attempt->cell->from].windows;
    /* The time includes a round trip of the control channel, in which nothing is sent. */
    int64_t took = MAX(attempt->took - (int64_t)windows->shortest_round_trip, attempt->took / 2);
    network_note_stream(
        &path->network, attempt->cell->from,
        (struct bulk_stream){(double)attempt->moved * (double)SECOND / (double)took, 0, *windows});
    return true;
}

/* Why the loss test cannot work, or NULL. */
static const char *obstacle_of(const struct workers *workers, const struct path *path)
{
    if (is_over(workers))
        return "the run ended before it";
    FOR_EACH_END (from) {
        if (!has_passed(&path->cells[PAIR_SEND][from]))
            return "it needs messages in both directions";
        if (loses_frames(&path->cells[PAIR_LARGE][from]))
            return "it needs large frames to arrive";
    }
    return NULL;
}

void examine_network(struct workers *workers, struct path *path)
{
    struct network *network = &path->network;
    struct loss_test *test = &network->test;
    struct figures ends[END_TOTAL];
    add_to_totals(workers, path, ends);
    const char *obstacle = obstacle_of(workers, path);
    if (obstacle != NULL) {
        fs_text_copy(test->trouble, sizeof test->trouble, obstacle);
        return;
    }
    struct cell cell = {.from = END_LOCAL};
    if (loss_test_begin(network, workers->pair->plan.timeout_ms * MILLISECOND) &&
        !attempt_run(&(struct attempt){workers, path, &cell}, try_loss_test))
        fs_text_copy(test->trouble, sizeof test->trouble, cell.failure.text);
    FOR_EACH_END (from) {
        cell = (struct cell){.from = from};
        if (network->totals[from].windows.shortest_round_trip >= SHORTEST_JUDGED_ROUND_TRIP &&
            !network->is_one_host && has_passed(&path->cells[PAIR_WRITE][from]))
            attempt_run(&(struct attempt){workers, path, &cell, .repeat_ms = STREAM_TIME_MS},
                        try_window);
    }
}
