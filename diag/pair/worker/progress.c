/* What a worker does while it waits: it drives the fabric, accepts its connection, and checks data
 * as it arrives. The handlers of requests build on this. */
#include "diag/pair/worker/worker.h"

#include "traffic/pattern.h"

bool succeeded(int result, const struct error *error, struct response *response)
{
    if (result != 0)
        response_fail(response, FAULT_REFUSED, "%s", error->text);
    return result == 0;
}

bool is_pattern(const uint8_t *bytes, size_t length, uint64_t seed, const char *what,
                struct response *response)
{
    struct damage damage = pattern_compare(bytes, length, seed);
    if (is_intact(damage))
        return true;
    response->swapped_width = damage.swapped_width;
    if (damage.swapped_width != 0)
        response_fail(response, FAULT_CORRUPTED, "%s arrived with each word of %zu bytes reversed",
                      what, damage.swapped_width);
    else
        response_fail(response, FAULT_CORRUPTED,
                      "%s arrived with %zu of %zu bytes wrong, the first at offset %zu", what,
                      damage.wrong + damage.missing, length, damage.first);
    return false;
}

/* ---- Connections ---- */

bool uses_connection_data(const struct connection *connection)
{
    return (connection->request.options & WITH_DATA) != 0;
}

bool is_their_token(const struct connection *connection, const struct token *token,
                    struct response *response)
{
    return is_pattern(token->bytes, sizeof token->bytes, connection->request.their_seed,
                      "the connection data", response);
}

bool connection_start(struct connection *connection, struct response *response)
{
    struct error error;
    if (!succeeded(fs_endpoint_open(connection->fabric, &connection->endpoint, &error), &error,
                   response))
        return false;
    struct token token;
    pattern_fill(token.bytes, sizeof token.bytes, connection->request.seed);
    if (uses_connection_data(connection))
        fs_endpoint_set_own_token(connection->endpoint, &token);
    (void)fs_endpoint_start(connection->endpoint, &error);
    return true;
}

static void accept_connections(struct connection *connection)
{
    struct fabric *fabric = connection->fabric;
    while (fs_fabric_has_request(fabric)) {
        if (connection->endpoint != NULL ||
            (uses_connection_data(connection) &&
             !is_their_token(connection, fs_fabric_request_token(fabric),
                             &connection->accept_failure))) {
            fs_fabric_reject(fabric);
            continue;
        }
        /* An earlier connection with the wrong token was not the other worker's, so forget it. */
        connection->accept_failure = (struct response){0};
        connection->is_authenticated = connection_start(connection, &connection->accept_failure) &&
                                       uses_connection_data(connection);
    }
}

/* ---- Arriving data ---- */

bool is_buffer_intact(const struct test_buffer *test_buffer, struct response *response)
{
    static const uint8_t guard[GUARD_SIZE];
    size_t size = test_buffer->request.size;
    if (!is_pattern(test_buffer->bytes, size, test_buffer->request.seed, "the data", response))
        return false;
    if (memcmp(test_buffer->bytes - GUARD_SIZE, guard, GUARD_SIZE) != 0 ||
        memcmp(test_buffer->bytes + size, guard, GUARD_SIZE) != 0)
        response_fail(response, FAULT_CORRUPTED,
                      "bytes outside the %zu-byte target were overwritten", size);
    return response->fault == FAULT_NONE;
}

/* The target of a write gets no completion, so it polls the bytes. */
static bool has_write_landed(const struct test_buffer *test_buffer)
{
    const volatile uint8_t *last = &test_buffer->bytes[test_buffer->request.size - 1];
    if (*last == test_buffer->last_blank)
        return false;
    struct damage damage =
        pattern_compare(test_buffer->bytes, test_buffer->request.size, test_buffer->request.seed);
    return damage.missing == 0 || damage.wrong > 0;
}

static void check_arrival(struct worker *worker)
{
    struct test_buffer *test_buffer = &worker->test_buffer;
    const struct request *request = &test_buffer->request;
    struct buffer received = {0};
    if (!test_buffer->is_awaited ||
        !(request->op == RAW_WRITE ? has_write_landed(test_buffer)
                                   : fs_endpoint_received(worker->connection.endpoint,
                                                          test_buffer->receives - 1, &received)))
        return;
    test_buffer->is_awaited = false;
    struct damage damage = {0};
    if (request->op == RAW_WRITE_THEN_SEND)
        damage = pattern_compare(test_buffer->bytes, request->size, request->seed);
    if (damage.missing > 0 && damage.wrong == 0)
        response_fail(&test_buffer->arrival, FAULT_OUT_OF_ORDER,
                      "a message arrived while %zu bytes of the write before it were still missing",
                      damage.missing);
    else if (request->op == RAW_SEND && received.length != request->size)
        response_fail(&test_buffer->arrival, FAULT_CORRUPTED,
                      "a message of %zu bytes arrived as one of %zu", (size_t)request->size,
                      received.length);
    else if (is_buffer_intact(test_buffer, &test_buffer->arrival) &&
             request->size >= sizeof(struct token))
        worker->connection.is_authenticated = true;
}

/* ---- Waiting ---- */

void worker_progress(struct worker *worker, int64_t until)
{
    struct fabric *fabric = worker->connection.fabric;
    bool active = fs_fabric_progress(fabric);
    if (!active) {
        fs_fabric_wait(&fabric, 1, &worker->wakeup, until);
        fs_fabric_progress(fabric);
    }
    accept_connections(&worker->connection);
    check_arrival(worker);
    if (worker->echo.endpoint != NULL)
        echo_step(&worker->echo);
}

bool worker_wait(struct worker *worker, const char *awaited, struct response *response)
{
    const struct endpoint *endpoint = worker->connection.endpoint;
    int64_t now = fs_now();
    if (endpoint != NULL && fs_endpoint_state(endpoint) == ENDPOINT_LOST)
        response_fail(response, FAULT_CONNECTION_LOST, "%s", fs_endpoint_error(endpoint)->text);
    else if (now >= worker->deadline)
        response_fail(response, FAULT_TIMED_OUT, "the wait for %s timed out", awaited);
    else
        worker_progress(worker, MIN(worker->deadline, now + LONGEST_SLICE));
    return response->fault == FAULT_NONE;
}
