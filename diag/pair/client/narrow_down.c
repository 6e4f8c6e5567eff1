/* Narrows a failure down: to the size at which it begins, or to a field's byte order. */
#include "diag/pair/client/attempt.h"

#include <math.h>

/* Half of a search's probes time out, so the user's timeout is divided by this for them. */
#define TIMEOUT_DIVISOR 16
#define TIMEOUT_DIVISOR_STEP 4
#define SHORTEST_TIMEOUT_MS 50

/* Repeats a cell's last raw operation, with the attempt's size and byte order. */
static bool try_op(struct attempt *attempt)
{
    const struct cell *cell = attempt->cell;
    return attempt_connect(attempt, cell->op != RAW_SEND) &&
           attempt_op(attempt, cell->op, cell->size);
}

static bool passes(struct attempt attempt, const struct cell *model, size_t size)
{
    struct cell cell = {.from = model->from, .op = model->op, .size = size};
    attempt.cell = &cell;
    return attempt_run(&attempt, try_op);
}

static uint64_t short_timeout_ms(const struct workers *workers, uint64_t divisor)
{
    uint64_t timeout_ms = (uint64_t)workers->pair->plan.timeout_ms;
    return MAX(timeout_ms / divisor, SHORTEST_TIMEOUT_MS);
}

/* The next size to try. Most paths break at an MTU, far below the largest size, so it takes the
 * geometric mean until the two are close. */
static size_t between(size_t good, size_t bad)
{
    return bad > 2 * good ? (size_t)sqrt((double)good * (double)bad) : (good + bad) / 2;
}

void find_largest_size(struct workers *workers, struct path *path, struct cell *cell)
{
    size_t good = MAX(SMALL_SIZE, cell->op == RAW_WRITE ? path->provider->shortest_write : 0);
    for (uint64_t divisor = TIMEOUT_DIVISOR; divisor > 0 && good < cell->size;
         divisor /= TIMEOUT_DIVISOR_STEP) {
        struct attempt attempt = {workers, path, .wait_ms = short_timeout_ms(workers, divisor)};
        size_t bad = cell->size;
        while (bad - good > 1 && !is_over(workers)) {
            size_t size = between(good, bad);
            *(passes(attempt, cell, size) ? &good : &bad) = size;
        }
        /* A probe may only have been slow, so confirm the size with the full timeout. */
        attempt.wait_ms = 0;
        if (!passes(attempt, cell, bad)) {
            cell->works_up_to = is_over(workers) ? 0 : good;
            return;
        }
        good = bad;
    }
}

/* Whether a wrong key or address could explain the failure. Corrupted bytes did reach their target.
 * A hang or crash is not repeated if the sibling operation shows that the key and address work. */
static bool may_have_missed(const struct cell *cell, const struct cell *sibling)
{
    return has_failed(cell) && cell->failure.fault != FAULT_CORRUPTED &&
           (cell->failure.fault < FAULT_HUNG || !has_passed(sibling));
}

void try_swapped_key(struct workers *workers, struct path *path, struct cell *cell)
{
    enum end granting = cell_granter(cell);
    /* A write that has passed has settled the order for the read. */
    if (!was_lost(cell) || has_passed(&path->cells[PAIR_WRITE][other_end(granting)]))
        return;
    struct cell again = {cell->operation, cell->from};
    path->swaps_keys[granting] = true;
    try_cell(workers, path, &again);
    path->swaps_keys[granting] = has_passed(&again);
    if (has_passed(&again))
        *cell = again;
}

static void try_rma_byte_orders(struct workers *workers, struct path *path, enum end granting,
                                bool always)
{
    const struct cell *write = &path->cells[PAIR_WRITE][other_end(granting)];
    const struct cell *read = &path->cells[PAIR_READ][granting];
    const struct cell *cell = may_have_missed(write, read)   ? write
                              : may_have_missed(read, write) ? read
                              : has_passed(write)            ? write
                                                             : read;
    if (!may_have_missed(cell, cell == write ? read : write) && !(always && has_passed(cell)))
        return;
    struct byte_orders *byte_orders = &path->byte_orders[granting];
    size_t in_use = byte_order_in_use(path, granting);
    bool is_settled = byte_orders->works[in_use] = has_passed(cell);
    for (size_t change = 1; change < BYTE_ORDER_TOTAL && !is_over(workers); change++) {
        size_t order = in_use ^ change;
        struct attempt attempt = {workers, path, .options = change,
                                  .wait_ms =
                                      is_settled ? short_timeout_ms(workers, TIMEOUT_DIVISOR) : 0};
        byte_orders->works[order] = passes(attempt, cell, SMALL_SIZE);
        is_settled |= byte_orders->works[order];
    }
    byte_orders->were_tried = !is_over(workers);
}

/* Connects to the same port as before, while the listener moves to that port with its bytes
 * swapped. They meet only if one of the two drivers swaps it. */
static bool try_swapped_port(struct attempt *attempt)
{
    return attempt_connect_from(attempt, attempt->cell->from, SWAP_PORT);
}

void try_other_byte_orders(struct workers *workers, struct path *path, bool always)
{
    FOR_EACH_END (end) {
        const struct cell *failed = &path->cells[PAIR_CONNECT][end];
        if (was_lost(failed) && !path->port_was_swapped) {
            struct cell cell = {.from = end, .port = failed->port};
            path->swapped_port_works =
                attempt_run(&(struct attempt){workers, path, &cell}, try_swapped_port);
            path->port_was_swapped = has_passed(&cell) || was_lost(&cell);
        }
        try_rma_byte_orders(workers, path, end, always || path->swaps_keys[end]);
    }
}
