/* The building blocks of a test: connecting the two workers, and running one verified raw
 * operation. */
#include "diag/pair/client/attempt.h"

#include "base/text.h"
#include "os/os.h"

bool attempt_request(struct attempt *attempt, enum end end, const struct request *request,
                     struct response *response)
{
    return attempt->cell->failure.fault == FAULT_NONE &&
           workers_request(attempt->workers, end, request, response, &attempt->cell->failure);
}

struct request attempt_new_request(struct attempt *attempt, enum request_type type)
{
    struct pair *pair = attempt->workers->pair;
    struct request request = {.type = type, .wait_ms = (uint64_t)pair->plan.timeout_ms};
    fs_text_copy(request.provider, sizeof request.provider, attempt->path->provider->name);
    struct error error;
    if (fs_random(&request.seed, &error) != 0 || fs_random(&request.their_seed, &error) != 0)
        pair->control = error;
    return request;
}

bool is_on_loopback(const struct path *path, enum end end)
{
    struct address address = {0};
    fs_text_copy(address.host, sizeof address.host, path->addresses[end]);
    return address_is_loopback(&address);
}

/* Beyond loopback this is the port that a server would use, so that the same firewall rules
 * apply. */
static uint16_t usual_port(const struct workers *workers, const struct path *path)
{
    if (workers->pair->plan.port != 0)
        return workers->pair->plan.port;
    return is_on_loopback(path, END_PEER) ? 0 : DEFAULT_PORT;
}

void attempt_set_address(const struct attempt *attempt, enum end listener, struct request *request)
{
    uint16_t port = attempt->cell->port;
    fs_text_copy(request->host, sizeof request->host, attempt->path->addresses[listener]);
    request->port = port != 0 ? port : usual_port(attempt->workers, attempt->path);
    if (port != 0 || attempt->workers->pair->plan.port != 0)
        request->options |= EXACT_PORT;
}

bool attempt_connect_from(struct attempt *attempt, enum end dialer, uint64_t options)
{
    struct request listen = attempt_new_request(attempt, REQUEST_LISTEN);
    struct response responses[END_TOTAL];
    listen.options = options;
    attempt_set_address(attempt, other_end(dialer), &listen);
    if (!attempt_request(attempt, other_end(dialer), &listen, responses))
        return false;
    if ((options & SWAP_PORT) == 0)
        attempt->cell->port = (uint16_t)responses[0].port;

    struct request dial = listen;
    dial.type = REQUEST_DIAL;
    dial.port = attempt->cell->port;
    dial.seed = listen.their_seed;
    dial.their_seed = listen.seed;
    listen.type = REQUEST_ACCEPTED;
    if (!attempt_request(attempt, dialer, &dial, &responses[0]) ||
        !attempt_request(attempt, other_end(dialer), &listen, &responses[1]))
        return false;
    uint64_t largest = MIN(responses[0].size, responses[1].size);
    attempt->path->largest = MAX(MIN(largest, LARGE_SIZE), SMALL_SIZE);
    return true;
}

static bool run_op(struct attempt *attempt, enum end from, struct request request)
{
    enum end target = granter(request.op, from);
    uint64_t wait_ms = attempt->wait_ms != 0 ? attempt->wait_ms : request.wait_ms;
    struct response response;
    request.shift = attempt->shifts[target];
    if (!attempt_request(attempt, target, &request, &response))
        return false;

    int64_t began = fs_now();
    request.type = REQUEST_POST;
    request.grant = response.grant;
    request.shift = attempt->shifts[other_end(target)];
    request.options = attempt->options ^ byte_order_in_use(attempt->path, target);
    request.repeat_ms = attempt->repeat_ms;
    request.wait_ms = wait_ms + attempt->repeat_ms;
    if (!attempt_request(attempt, other_end(target), &request, &response))
        return false;
    attempt->moved = response.size;
    request.type = REQUEST_VERIFY;
    request.wait_ms = wait_ms;
    bool worked = request.op == RAW_READ || attempt_request(attempt, target, &request, &response);
    attempt->took = fs_now() - began;
    return worked;
}

bool attempt_op(struct attempt *attempt, enum raw_op op, size_t size)
{
    struct request request = attempt_new_request(attempt, REQUEST_PREPARE);
    bool is_write = op == RAW_WRITE || op == RAW_WRITE_THEN_SEND;
    request.op = attempt->cell->op = op;
    request.size = attempt->cell->size =
        MAX(size, is_write ? attempt->path->provider->shortest_write : 0);
    return run_op(attempt, attempt->cell->from, request);
}

/* Sends a message that only prepares the connection, and is not recorded as the cell's
 * operation. */
static bool send_small_message(struct attempt *attempt, enum end from)
{
    struct request request = attempt_new_request(attempt, REQUEST_PREPARE);
    request.size = SMALL_SIZE;
    return run_op(&(struct attempt){attempt->workers, attempt->path, attempt->cell}, from, request);
}

/* The host that sends also connects, if it can. RoCE uses the packet size of the side that
 * connects, so each host's size gets tested, and neither has to send more than its own MTU. */
static enum end choose_dialer(const struct attempt *attempt, enum pair_operation operation)
{
    enum end from = attempt->cell->from;
    return has_passed(&attempt->path->cells[operation][from]) ? from : other_end(from);
}

bool attempt_connect(struct attempt *attempt, bool to_grant)
{
    const struct path *path = attempt->path;
    enum end dialer = choose_dialer(attempt, PAIR_CONNECTION_DATA);
    bool has_data = has_passed(&path->cells[PAIR_CONNECTION_DATA][dialer]);
    dialer = has_data ? dialer : choose_dialer(attempt, PAIR_CONNECT);
    if (!attempt_connect_from(attempt, dialer, has_data ? WITH_DATA : 0))
        return false;
    /* Without connection data, a message each way authenticates the connection: its seed went only
     * over the control channel. */
    if (to_grant && !has_data)
        return send_small_message(attempt, dialer) &&
               send_small_message(attempt, other_end(dialer));
    /* On iWARP the side that connects must send first. */
    const struct cell *dialers_send = &path->cells[PAIR_SEND][dialer];
    if (path->provider->rdma && attempt->cell != dialers_send && !has_failed(dialers_send))
        return send_small_message(attempt, dialer);
    return true;
}

static void run_once(struct attempt *attempt, test_fn *test)
{
    struct cell *cell = attempt->cell;
    struct response response;
    int64_t began = fs_now();
    cell->failure = (struct failure){0};
    bool worked = test(attempt);
    cell->duration = fs_now() - began;
    /* A timeout on one host may only result from a failure on the other, so query both. */
    struct request request = attempt_new_request(attempt, REQUEST_CHECK);
    FOR_EACH_END (end)
        if (!worked)
            workers_request(attempt->workers, end, &request, &response, &cell->failure);
    count_retransmissions(attempt->workers, attempt->path);
    /* Failures in closing are ignored here; the disconnect cell tests for them. */
    struct failure ignored = {0};
    request.type = REQUEST_RESET;
    FOR_EACH_END (end)
        workers_request(attempt->workers, end, &request, &response, &ignored);
}

bool attempt_run(struct attempt *attempt, test_fn *test)
{
    struct cell *cell = attempt->cell;
    struct pair *pair = attempt->workers->pair;
    run_once(attempt, test);
    /* The peer was lost and came back, so the failure says nothing about the cell. */
    if (cell->failure.fault == FAULT_CONTROL_LOST && !is_over(attempt->workers))
        run_once(attempt, test);
    cell->was_tried = cell->failure.fault != FAULT_CONTROL_LOST;
    if (!cell->was_tried && !is_over(attempt->workers))
        fs_error_set(&pair->control, FABSYNC_ECONNECTION, "the connection keeps being lost: %s",
                     cell->failure.text);
    return has_passed(cell);
}
