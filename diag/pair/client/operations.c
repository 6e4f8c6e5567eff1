/* The table of operations: what each tries, and which cells must have passed before it. */
#include "diag/pair/client/attempt.h"

#include "base/text.h"

#define ORDERING_ROUNDS 8
#define ORDERING_SIZE (256 * KIB)
#define LINK_SIZE MIB
#define LINK_TIME_MS 1000

static const struct {
    enum pair_operation operation;
    enum raw_op op;
} plain_ops[] = {{PAIR_SEND, RAW_SEND}, {PAIR_WRITE, RAW_WRITE}, {PAIR_READ, RAW_READ}};

static bool try_connect(struct attempt *attempt)
{
    return attempt_connect_from(attempt, attempt->cell->from, 0);
}

static bool try_connection_data(struct attempt *attempt)
{
    return attempt_connect_from(attempt, attempt->cell->from, WITH_DATA);
}

static bool try_send(struct attempt *attempt)
{
    return attempt_connect(attempt, false) && attempt_op(attempt, RAW_SEND, SMALL_SIZE);
}

static bool try_write(struct attempt *attempt)
{
    return attempt_connect(attempt, true) && attempt_op(attempt, RAW_WRITE, SMALL_SIZE);
}

static bool try_read(struct attempt *attempt)
{
    return attempt_connect(attempt, true) && attempt_op(attempt, RAW_READ, SMALL_SIZE);
}

static bool works(const struct attempt *attempt, enum pair_operation operation)
{
    return has_passed(&attempt->path->cells[operation][attempt->cell->from]);
}

static bool connect_for_each_op(struct attempt *attempt)
{
    return attempt_connect(attempt, works(attempt, PAIR_WRITE) || works(attempt, PAIR_READ));
}

/* Uses only the operations that have passed, so that a broken one fails just its own cell. */
static bool try_each_op(struct attempt *attempt, size_t size)
{
    struct cell *cell = attempt->cell;
    for (size_t i = 0; i < COUNT_OF(plain_ops); i++) {
        if (!works(attempt, plain_ops[i].operation))
            fs_text_copy(cell->remark, sizeof cell->remark,
                         "operations that fail when small were left out");
        else if (!attempt_op(attempt, plain_ops[i].op, size))
            return false;
    }
    return true;
}

static bool try_large(struct attempt *attempt)
{
    return connect_for_each_op(attempt) && try_each_op(attempt, attempt->path->largest);
}

static bool try_unaligned(struct attempt *attempt)
{
    static const struct {
        size_t size;
        size_t shifts[END_TOTAL];
    } shapes[] = {{1, {1, 7}}, {7, {SHIFT_LIMIT - 3, 3}}, {251, {5, SHIFT_LIMIT - 101}}};
    bool worked = connect_for_each_op(attempt);
    for (size_t i = 0; worked && i < COUNT_OF(shapes); i++) {
        memcpy(attempt->shifts, shapes[i].shifts, sizeof attempt->shifts);
        worked = try_each_op(attempt, shapes[i].size);
    }
    memset(attempt->shifts, 0, sizeof attempt->shifts);
    return worked;
}

static bool try_ordering(struct attempt *attempt)
{
    bool worked = attempt_connect(attempt, true);
    for (size_t i = 0; worked && i < ORDERING_ROUNDS; i++)
        worked =
            attempt_op(attempt, RAW_WRITE_THEN_SEND, MIN(ORDERING_SIZE, attempt->path->largest));
    return worked;
}

static bool try_disconnect(struct attempt *attempt)
{
    struct cell *cell = attempt->cell;
    struct request hang_up = attempt_new_request(attempt, REQUEST_RESET);
    struct request await_end = attempt_new_request(attempt, REQUEST_AWAIT_END);
    struct response response;
    if (!attempt_connect(attempt, false) ||
        !attempt_request(attempt, cell->from, &hang_up, &response) ||
        !attempt_request(attempt, other_end(cell->from), &await_end, &response))
        return false;
    fs_text_copy(cell->remark, sizeof cell->remark, response.text);
    return true;
}

/* A publisher is open to anyone only on loopback, or on a host whose user said --insecure. */
static bool needs_key(const struct attempt *attempt)
{
    const struct pair *pair = attempt->workers->pair;
    enum end from = attempt->cell->from;
    bool is_insecure = (pair->plan.options.flags & FABSYNC_INSECURE) != 0 ||
                       (from == END_PEER && pair->plan.address != NULL);
    return pair->is_keyed || (!is_insecure && !is_on_loopback(attempt->path, from));
}

/* Workers never see the user's key. They get one that is used once. */
static bool prepare_replication(struct attempt *attempt, struct request *request)
{
    struct pair *pair = attempt->workers->pair;
    struct error error;
    *request = attempt_new_request(attempt, REQUEST_PUBLISH);
    attempt->cell->was_encrypted = needs_key(attempt);
    if (attempt->cell->was_encrypted && fs_key_generate(request->key, &error) != 0)
        pair->control = error;
    struct response response;
    attempt_set_address(attempt, attempt->cell->from, request);
    if (!attempt_request(attempt, attempt->cell->from, request, &response))
        return false;
    request->port = attempt->cell->port = (uint16_t)response.port;
    request->type = REQUEST_SUBSCRIBE;
    if (!attempt_request(attempt, other_end(attempt->cell->from), request, &response))
        return false;
    request->type = REQUEST_VIEW;
    return attempt_request(attempt, other_end(attempt->cell->from), request, &response);
}

static bool catch_up(struct attempt *attempt, struct request *request)
{
    struct response response;
    request->type = REQUEST_SETTLE;
    if (!attempt_request(attempt, attempt->cell->from, request, &response))
        return false;
    request->type = REQUEST_VIEW;
    request->version = response.version;
    return attempt_request(attempt, other_end(attempt->cell->from), request, &response);
}

/* The first copy is made while the publisher commits, and must reach a whole version even so. */
static bool try_replication(struct attempt *attempt)
{
    struct request request;
    return prepare_replication(attempt, &request) && catch_up(attempt, &request);
}

static bool try_reconnect(struct attempt *attempt)
{
    struct request request;
    struct request stop = attempt_new_request(attempt, REQUEST_RESET);
    struct response response;
    if (!prepare_replication(attempt, &request))
        return false;
    count_retransmissions(attempt->workers, attempt->path);
    if (!attempt_request(attempt, attempt->cell->from, &stop, &response))
        return false;
    request.type = REQUEST_PUBLISH;
    request.seed = request.their_seed;
    request.options = EXACT_PORT | NEW_EPOCH;
    /* Where a closed connection goes unnoticed, the replica first waits out its own timeout. */
    request.wait_ms = MIN(2 * request.wait_ms, WAIT_LIMIT_MS);
    return attempt_request(attempt, attempt->cell->from, &request, &response) &&
           catch_up(attempt, &request);
}

/* Each of these returns a cell that is needed and has not passed, or NULL. */

static const struct cell *unless_passed(const struct cell *cell)
{
    return has_passed(cell) ? NULL : cell;
}

static const struct cell *needs_own_connect(const struct path *path, enum end from)
{
    return unless_passed(&path->cells[PAIR_CONNECT][from]);
}

static const struct cell *needs_reverse_connect(const struct path *path, enum end from)
{
    return needs_own_connect(path, other_end(from));
}

/* Replication is tried despite other failures, as the library works around some. Large frames must
 * pass both ways, since over RoCE the publisher sends packets of the replica's size. */
static const struct cell *needs_reverse_connect_and_frames(const struct path *path, enum end from)
{
    const struct cell *large = path->cells[PAIR_LARGE];
    if (loses_frames(&large[from]))
        return &large[from];
    return loses_frames(&large[other_end(from)]) ? &large[other_end(from)]
                                                 : needs_reverse_connect(path, from);
}

static const struct cell *needs_connection(const struct path *path, enum end from)
{
    return needs_reverse_connect(path, from) == NULL ? NULL : needs_own_connect(path, from);
}

static const struct cell *needs_authentication(const struct path *path, enum end from)
{
    const struct cell *data = path->cells[PAIR_CONNECTION_DATA];
    const struct cell *sends = path->cells[PAIR_SEND];
    if (has_passed(&data[from]) || has_passed(&data[other_end(from)]))
        return NULL;
    return has_passed(&sends[from]) ? unless_passed(&sends[other_end(from)]) : &sends[from];
}

static const struct cell *needs_any_op(const struct path *path, enum end from)
{
    for (size_t i = 0; i < COUNT_OF(plain_ops); i++)
        if (has_passed(&path->cells[plain_ops[i].operation][from]))
            return NULL;
    return &path->cells[PAIR_SEND][from];
}

static const struct cell *needs_writes_and_sends(const struct path *path, enum end from)
{
    static const enum pair_operation needed[] = {PAIR_SEND, PAIR_WRITE, PAIR_LARGE};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!has_passed(&path->cells[needed[i]][from]))
            return &path->cells[needed[i]][from];
    return NULL;
}

static const struct cell *needs_replication(const struct path *path, enum end from)
{
    return unless_passed(&path->cells[PAIR_REPLICATION][from]);
}

static const struct {
    const char *name;
    const char *subject;
    test_fn *test;
    const struct cell *(*blocker)(const struct path *path, enum end from);
} operations[PAIR_OPERATION_TOTAL] = {
    [PAIR_CONNECT] = {"connect", "a connection", try_connect},
    [PAIR_CONNECTION_DATA] = {"connection_data", "connection data", try_connection_data,
                              needs_own_connect},
    [PAIR_SEND] = {"send", "a message", try_send, needs_connection},
    [PAIR_WRITE] = {"write", "an RMA write", try_write, needs_authentication},
    [PAIR_READ] = {"read", "an RMA read", try_read, needs_authentication},
    [PAIR_LARGE] = {"large", "a large transfer", try_large, needs_any_op},
    [PAIR_UNALIGNED] = {"unaligned", "an unaligned transfer", try_unaligned, needs_any_op},
    [PAIR_ORDERING] = {"ordering", "a message sent after a write", try_ordering,
                       needs_writes_and_sends},
    [PAIR_DISCONNECT] = {"disconnect", "a disconnect", try_disconnect, needs_connection},
    [PAIR_REPLICATION] = {"replication", "a replication", try_replication,
                          needs_reverse_connect_and_frames},
    [PAIR_RECONNECT] = {"reconnect", "a restarted publisher's data", try_reconnect,
                        needs_replication},
};

const char *operation_name(enum pair_operation operation)
{
    return operations[operation].name;
}

const char *operation_subject(enum pair_operation operation)
{
    return operations[operation].subject;
}

void try_cell(struct workers *workers, struct path *path, struct cell *cell)
{
    if (operations[cell->operation].blocker != NULL)
        cell->blocker = operations[cell->operation].blocker(path, cell->from);
    if (cell->blocker != NULL && cell->blocker->blocker != NULL)
        cell->blocker = cell->blocker->blocker;
    if (cell->blocker == NULL)
        attempt_run(&(struct attempt){workers, path, cell}, operations[cell->operation].test);
}

/* The time ends when the peer says that it has the last byte. */
static bool try_stream(struct attempt *attempt)
{
    return attempt_connect(attempt, true) &&
           attempt_op(attempt, RAW_WRITE_THEN_SEND, MIN(LINK_SIZE, attempt->path->largest));
}

double measure_link(struct workers *workers, struct path *path)
{
    struct cell cell = {.from = END_LOCAL};
    struct attempt attempt = {workers, path, &cell, .repeat_ms = LINK_TIME_MS};
    if (!has_passed(&path->cells[PAIR_ORDERING][END_LOCAL]) || !attempt_run(&attempt, try_stream))
        return 0;
    return (double)attempt.moved * (double)SECOND / (double)attempt.took;
}
