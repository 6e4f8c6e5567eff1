/* Handles the requests of `bench replicate` at the peer, through the library's public calls. */
#include "bench/replicate/publisher.h"

#include "bench/latency.h"
#include "bench/replicate/socket_baseline.h"
#include "peer/connections.h"
#include "system/process.h"

#include <xxhash.h>

#define TICK_MS ((int)(INTERRUPT_TICK / MILLISECOND))
#define COMMITS_PER_CHECK 1024

struct exchange {
    struct fields request;
    cJSON *response;
    struct error *error;
};

uint64_t dataset_hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

static uint64_t next_noise(struct publisher *publisher)
{
    return noise_at(publisher->noise++);
}

static int prepare(struct publisher *publisher, struct exchange *exchange)
{
    uint64_t size = field_number(&exchange->request, "size", SMALLEST_DATASET, LARGEST_DATASET);
    publisher->replicas = (unsigned)field_number(&exchange->request, "replicas", 1, REPLICA_LIMIT);
    int result = exchange->request.result;
    if (result != 0)
        return result;
    result = side_check_memory(publisher->side, size, exchange->error);
    if (result != 0)
        return result;
    result = memory_open(&publisher->data, size, exchange->error);
    if (result != 0)
        return result;
    fill_with_noise(publisher->data.bytes, size, 0);
    publisher->noise = size;
    return 0;
}

static int send_by_socket(struct publisher *publisher, struct exchange *exchange)
{
    return baseline_send(publisher->side, &publisher->data, exchange->error);
}

static int start_server(struct publisher *publisher, struct exchange *exchange)
{
    struct run *run = publisher->side->run;
    struct error *error = exchange->error;
    const char *provider = field_text(&exchange->request, "provider", sizeof run->provider);
    struct selection selection;
    struct address address;
    int result = exchange->request.result;
    if (result != 0)
        return result;
    result = fs_provider_select(provider, &selection, error);
    if (result != 0)
        return result;
    result = run_listening_address(run, selection.first, &address, error);
    if (result != 0)
        return result;
    /* The user gave no --insecure for a peer that the client started, so beyond loopback it needs a
     * key. */
    char key[KEY_LINE_SIZE] = "";
    bool is_keyed = run->keyed || (run->is_own && !address_is_loopback(&address));
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    options.provider = selection.first->name;
    options.bind = run->bind;
    options.key = is_keyed ? key : NULL;
    options.flags = !is_keyed ? FABSYNC_INSECURE : run->sealed ? 0 : FABSYNC_CLEAR_BULK;
    options.peer_timeout_ms = (int32_t)(MAX(run->timeout, SECOND) / MILLISECOND);
    if (is_keyed && fs_key_generate(key, error) != 0)
        return error->code;
    /* Several paths may use every address that the peer's --listen covers. */
    bool listens_on_all = json_is_true(exchange->request.message, "paths") && !run->is_own &&
                          address_is_wildcard(&run->bound);
    struct address listening = listens_on_all ? run->bound : address;
    result = replication_listen(&listening, &options, &publisher->server, error);
    if (result != 0)
        return result;
    address.port = listening.port;
    run_put_address(run, &exchange->response, &address);
    message_put_text(&exchange->response, "key", key);
    message_put_flag(&exchange->response, "paths", true);
    return 0;
}

static int stop_server(struct publisher *publisher, struct exchange *exchange)
{
    (void)exchange;
    fabsync_server_close(publisher->server);
    publisher->server = NULL;
    publisher->dataset = NULL;
    return 0;
}

static int publish(struct publisher *publisher, struct exchange *exchange)
{
    publisher->version = 1;
    return library_result(fabsync_publish(publisher->server, DATASET_NAME, publisher->data.bytes,
                                          publisher->data.size, &publisher->dataset),
                          exchange->error);
}

static int change_range(struct publisher *publisher, size_t offset, size_t length,
                        struct error *error)
{
    int result = 0;
    if (publisher->dataset != NULL)
        result = library_result(fabsync_will_write(publisher->dataset, offset, length), error);
    if (result == 0)
        fill_with_noise(publisher->data.bytes + offset, length, publisher->noise);
    publisher->noise += length;
    return result;
}

/* Changes one page at random among each `stride`. */
static int change_pages(struct publisher *publisher, size_t stride, struct exchange *exchange)
{
    size_t count = publisher->data.size / PAGE / stride;
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = change_range(publisher, (i * stride + next_noise(publisher) % stride) * PAGE, PAGE,
                              exchange->error);
    message_put_number(&exchange->response, "changed", count * PAGE);
    return result;
}

static int change_scattered(struct publisher *publisher, struct exchange *exchange)
{
    return change_pages(publisher, 10, exchange);
}

static int change_contiguous(struct publisher *publisher, struct exchange *exchange)
{
    size_t length = publisher->data.size / 10;
    message_put_number(&exchange->response, "changed", length);
    return change_range(publisher, next_noise(publisher) % (publisher->data.size - length), length,
                        exchange->error);
}

static int withdraw(struct publisher *publisher, struct exchange *exchange)
{
    fabsync_unpublish(publisher->dataset);
    publisher->dataset = NULL;
    return change_pages(publisher, 100, exchange);
}

static int await_replicas(struct publisher *publisher, struct error *error)
{
    for (;;) {
        int result = fabsync_wait_replicated(publisher->dataset, publisher->version,
                                             publisher->replicas, TICK_MS);
        if (result != FABSYNC_ETIMEDOUT)
            return library_result(result, error);
        result = channel_check(publisher->side->run->channel, error);
        if (result != 0)
            return result;
    }
}

static int commit(struct publisher *publisher, struct exchange *exchange)
{
    int64_t began = fs_now();
    int result =
        library_result(fabsync_commit(publisher->dataset, &publisher->version), exchange->error);
    if (result != 0)
        return result;
    result = await_replicas(publisher, exchange->error);
    message_put_number(&exchange->response, "elapsed", (uint64_t)(fs_now() - began));
    return result;
}

static int commit_tiny(struct publisher *publisher, struct error *error)
{
    uint64_t bytes[TINY_SIZE / sizeof(uint64_t)] = {next_noise(publisher)};
    size_t offset = bytes[0] % (publisher->data.size - TINY_SIZE);
    int result = fabsync_write(publisher->dataset, offset, bytes, TINY_SIZE);
    return library_result(
        result != 0 ? result : fabsync_commit(publisher->dataset, &publisher->version), error);
}

static int64_t stop_time(struct exchange *exchange)
{
    return fs_now() + (int64_t)field_number(&exchange->request, "duration", 0, DURATION_LIMIT);
}

static int commit_many(struct publisher *publisher, struct exchange *exchange)
{
    uint64_t first = publisher->version;
    int64_t began = fs_now();
    int64_t end = stop_time(exchange);
    int result = exchange->request.result;
    do {
        for (int i = 0; result == 0 && i < COMMITS_PER_CHECK; i++)
            result = commit_tiny(publisher, exchange->error);
    } while (result == 0 && fs_now() < end);
    if (result != 0)
        return result;
    result = await_replicas(publisher, exchange->error);
    message_put_number(&exchange->response, "elapsed", (uint64_t)(fs_now() - began));
    message_put_number(&exchange->response, "commits", publisher->version - first);
    return result;
}

static int commit_singly(struct publisher *publisher, struct exchange *exchange)
{
    struct latencies latencies = {0};
    int64_t end = stop_time(exchange);
    int result = exchange->request.result;
    if (result != 0)
        goto done;
    result = latencies_open(&latencies, exchange->error);
    while (result == 0) {
        int64_t began = fs_now();
        result = commit_tiny(publisher, exchange->error);
        if (result == 0)
            result = await_replicas(publisher, exchange->error);
        if (!latencies_add(&latencies, fs_now() - began) || began >= end)
            break;
    }
    if (result != 0)
        goto done;
    latencies_sort(&latencies);
    message_put_number(&exchange->response, "p50", (uint64_t)latencies_rank(&latencies, 500));
    message_put_number(&exchange->response, "p99", (uint64_t)latencies_rank(&latencies, 990));
    message_put_number(&exchange->response, "commits", latencies.count);
done:
    latencies_close(&latencies);
    return result;
}

static int report_hash(struct publisher *publisher, struct exchange *exchange)
{
    message_put_number(&exchange->response, "hash",
                       dataset_hash(publisher->data.bytes, publisher->data.size));
    return 0;
}

static int report_usage(struct publisher *publisher, struct exchange *exchange)
{
    (void)publisher;
    message_put_number(&exchange->response, "cpu", (uint64_t)process_cpu_time());
    message_put_number(&exchange->response, "peak", process_peak_memory());
    return 0;
}

enum state {
    EMPTY = 1,
    PREPARED = 2,
    LISTENING = 4,
    PUBLISHED = 8
};

static const struct handler {
    const char *type;
    unsigned states; /* in which the request is allowed */
    int (*handle)(struct publisher *publisher, struct exchange *exchange);
} handlers[] = {
    {"prepare", EMPTY, prepare},
    {"socket", PREPARED, send_by_socket},
    {"listen", PREPARED, start_server},
    {"publish", LISTENING, publish},
    {"contiguous", PUBLISHED, change_contiguous},
    {"scattered", PUBLISHED, change_scattered},
    {"commit", PUBLISHED, commit},
    {"tiny", PUBLISHED, commit_many},
    {"single", PUBLISHED, commit_singly},
    {"withdraw", PUBLISHED, withdraw},
    {"hash", PREPARED | PUBLISHED, report_hash},
    {"usage", PUBLISHED, report_usage},
    {"close", PUBLISHED, stop_server},
};

int publisher_handle(struct publisher *publisher, const cJSON *message, struct error *error)
{
    enum state state = publisher->dataset != NULL      ? PUBLISHED
                       : publisher->server != NULL     ? LISTENING
                       : publisher->data.bytes != NULL ? PREPARED
                                                       : EMPTY;
    const struct handler *handler = handlers;
    while (handler < handlers + COUNT_OF(handlers) && !message_is(message, handler->type))
        handler++;
    if (handler == handlers + COUNT_OF(handlers) || (handler->states & state) == 0)
        return FAIL(error, FABSYNC_EPROTOCOL,
                    "a request is unknown or out of turn; run the same version of fabsync at both "
                    "ends");
    struct exchange exchange = {{message, error}, message_new(handler->type), error};
    int result = handler->handle(publisher, &exchange);
    message_put_number(&exchange.response, "version", publisher->version);
    if (result == 0)
        return channel_send(publisher->side->run->channel, exchange.response, error);
    cJSON_Delete(exchange.response);
    return result;
}

void publisher_close(struct publisher *publisher)
{
    fabsync_server_close(publisher->server);
    memory_close(&publisher->data);
}
