/* An attempt runs one test between the two hosts, on a connection of its own. */
#ifndef FABSYNC_DIAG_PAIR_CLIENT_ATTEMPT_H
#define FABSYNC_DIAG_PAIR_CLIENT_ATTEMPT_H

#include "diag/pair/client/workers.h"

/* Fits one frame on any network, so that the first cells do not depend on size. */
#define SMALL_SIZE 256

struct attempt {
    struct workers *workers;
    struct path *path;
    struct cell *cell; /* gives the direction, and gets the result */
    /* Settings for the next raw operation: */
    uint64_t wait_ms; /* 0 for the user's timeout */
    uint64_t options; /* what to swap, against the order in use */
    uint64_t repeat_ms;
    size_t shifts[END_TOTAL];
    /* Results of the last raw operation: */
    uint64_t moved;
    int64_t took;
};

typedef bool test_fn(struct attempt *attempt);

/* Runs `test`, collects both hosts' failures, and closes everything. Returns whether it passed. */
bool attempt_run(struct attempt *attempt, test_fn *test);

/* A new request has the provider, the timeout and fresh seeds. The calls that return a bool say
 * whether they succeeded, and otherwise record the failure in the cell. */
struct request attempt_new_request(struct attempt *attempt, enum request_type type);
bool attempt_request(struct attempt *attempt, enum end end, const struct request *request,
                     struct response *response);
/* Sets the request's address to where `listener` is to listen, or last listened in this attempt. */
void attempt_set_address(const struct attempt *attempt, enum end listener, struct request *request);
bool attempt_connect_from(struct attempt *attempt, enum end dialer, uint64_t options);
/* Connects in a direction that has worked. With `to_grant` it also authenticates the connection,
 * which a worker requires before it grants memory. */
bool attempt_connect(struct attempt *attempt, bool to_grant);
bool attempt_op(struct attempt *attempt, enum raw_op op, size_t size);

bool is_on_loopback(const struct path *path, enum end end);

/* ---- operations.c ---- */

/* Tries the cell, unless one that it needs has failed. */
void try_cell(struct workers *workers, struct path *path, struct cell *cell);
/* In bytes a second from this host to the peer, or 0 if that fails. */
double measure_link(struct workers *workers, struct path *path);

/* ---- network.c ---- */

/* Before the path's first cell, and after its last. */
void start_meters(struct workers *workers, struct path *path);
void examine_network(struct workers *workers, struct path *path);
/* Before each connection closes, since over TCP it takes its figures with it. */
void count_retransmissions(struct workers *workers, struct path *path);

/* ---- narrow_down.c ---- */

/* For a cell that fails at a large size and passes at a small one: sets `works_up_to`. */
void find_largest_size(struct workers *workers, struct path *path, struct cell *cell);
/* For a write or a read cell that has failed over RDMA: tries it with the key swapped, as replicas
 * do. If that works the cell passes, and later cells swap that host's keys too. */
void try_swapped_key(struct workers *workers, struct path *path, struct cell *cell);
/* Tries the other byte orders of what has failed or needs a swap; with `always`, of all RMA. */
void try_other_byte_orders(struct workers *workers, struct path *path, bool always);

#endif
