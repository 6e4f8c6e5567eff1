/* The results of `diag interop` and `diag byteorder` for a pair of hosts. Each provider that both
 * have is a path, with a table of cells: one test for each operation and direction.
 *
 * client/ fills this in by sending requests to a process on each host, whose code is in worker/.
 * judge/ turns it into a report, and looks at nothing else. */
#ifndef FABSYNC_DIAG_PAIR_PAIR_H
#define FABSYNC_DIAG_PAIR_PAIR_H

#include "diag/pair/protocol.h"
#include "fabric/provider.h"
#include "report/report.h"
#include "system/socket.h"
#include "traffic/network.h"

/* In the order in which they are tried. `diag byteorder` stops after the read. */
enum pair_operation {
    PAIR_CONNECT,
    PAIR_CONNECTION_DATA,
    PAIR_SEND,
    PAIR_WRITE,
    PAIR_READ,
    PAIR_LARGE,
    PAIR_UNALIGNED,
    PAIR_ORDERING,
    PAIR_DISCONNECT,
    PAIR_REPLICATION,
    PAIR_RECONNECT,
    PAIR_OPERATION_TOTAL
};

/* The most specific failure that either host reported in one attempt. */
struct failure {
    enum fault fault;
    enum end end;
    size_t swapped_width;
    char text[512];
};

/* One operation in one direction. That is the way the bytes go, so a read is started by the host
 * that it leads to. */
struct cell {
    enum pair_operation operation;
    enum end from;
    bool was_tried;
    const struct cell *blocker; /* if it was not tried: the failed cell that it needs */
    struct failure failure;
    int64_t duration;
    uint16_t port;  /* that was listened on */
    enum raw_op op; /* the last raw operation, and its size */
    size_t size;
    size_t works_up_to; /* if it fails by size, the largest that passes; else 0 */
    bool was_encrypted;
    char remark[64];
};

/* The four byte orders of an RMA operation's key and address, indexed by SWAP_KEY and
 * SWAP_ADDRESS. */
#define BYTE_ORDER_TOTAL 4

struct byte_orders {
    bool were_tried;
    bool works[BYTE_ORDER_TOTAL];
};

/* One provider between the two hosts. */
struct path {
    const struct provider *provider;
    bool is_wanted;     /* it was named, or `auto` may choose it */
    char left_out[128]; /* why nothing was tried */
    char addresses[END_TOTAL][64];
    cJSON *hosts[END_TOTAL]; /* as describe_host() gives them */
    size_t largest;          /* message that both take */
    struct cell cells[PAIR_OPERATION_TOTAL][END_TOTAL];
    struct byte_orders byte_orders[END_TOTAL]; /* by the host that grants */
    bool swaps_keys[END_TOTAL]; /* that host's memory keys work only with their bytes swapped */
    bool port_was_swapped;      /* connecting failed, and was tried with the port swapped */
    bool swapped_port_works;
    struct network network; /* it has no provider if the network was not examined */
};

struct pair_host {
    cJSON *facts; /* with "representation" */
    cJSON *counters_after;
    struct failure gathering;
    /* For each provider in the table: {provider, adapters}, or NULL and the reason. */
    cJSON *offers[PROVIDER_LIMIT];
    struct failure refusals[PROVIDER_LIMIT];
};

struct pair_plan {
    const char *address;     /* the peer's, or NULL to start one */
    fabsync_options options; /* its provider is NULL for "auto" */
    int32_t timeout_ms;      /* of each wait in a cell */
    uint16_t port;           /* to listen on; 0 for the usual one */
    bool only_byte_order;
    bool requires_rdma;
    const cJSON *rates; /* as rates_measure() gives them, if the link is to be measured too */
    interrupted_fn *interrupted;
    void (*show_progress)(const char *line);
};

struct pair {
    struct pair_plan plan;
    bool was_reached;
    bool lacks_worker; /* this host could not start its own */
    bool is_keyed;
    struct error control;   /* why the control channel failed for good */
    struct error last_loss; /* why it was last lost, if it came back */
    unsigned reconnects;
    struct pair_host hosts[END_TOTAL];
    struct path paths[PROVIDER_LIMIT];
    size_t path_count;
    const struct path *measured; /* whose link rate this is, in bytes a second */
    double link_rate;
};

/* `pair` starts as zeros but for its plan, and must stay where it is. */
void pair_run_tests(struct pair *pair);
void pair_free(struct pair *pair);
/* Adds both hosts, the checks and the verdict. */
void pair_judge(const struct pair *pair, cJSON *report);
/* The verdict, the checks, both hosts side by side, and the table of operation by direction. */
void pair_print(const cJSON *report, bool verbose, FILE *stream);

/* An operation's name in ids ("write") and in sentences ("an RMA write"). */
const char *operation_name(enum pair_operation operation);
const char *operation_subject(enum pair_operation operation);
/* Adds a path whose cells are all untried. */
struct path *pair_add_path(struct pair *pair, const struct provider *provider);
/* NULL if no cell has failed. */
const struct cell *first_failure(const struct path *path);

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define FOR_EACH_PATH(name, pair)                                                                  \
    for (const struct path *name = (pair)->paths; name < (pair)->paths + (pair)->path_count; name++)
#define FOR_EACH_CELL(name, path)                                                                  \
    for (size_t row = 0; row < PAIR_OPERATION_TOTAL; row++)                                        \
        for (const struct cell *name = (path)->cells[row]; name < (path)->cells[row] + END_TOTAL;  \
             name++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline enum pair_operation operations_planned(const struct pair_plan *plan)
{
    return plan->only_byte_order ? PAIR_LARGE : PAIR_OPERATION_TOTAL;
}

static inline bool has_passed(const struct cell *cell)
{
    return cell->was_tried && cell->failure.fault == FAULT_NONE;
}

static inline bool has_failed(const struct cell *cell)
{
    return cell->was_tried && cell->failure.fault != FAULT_NONE;
}

/* Whether the cell failed with only a timeout or a lost connection to show for it. */
static inline bool was_lost(const struct cell *cell)
{
    return cell->failure.fault == FAULT_TIMED_OUT || cell->failure.fault == FAULT_CONNECTION_LOST;
}

/* Whether the cell fails from a size that is small enough to be an MTU. */
static inline bool loses_frames(const struct cell *cell)
{
    return was_lost(cell) && cell->works_up_to != 0 && cell->works_up_to < 64 * KIB;
}

/* The host that grants its memory for an operation whose bytes come from `from`. */
static inline enum end granter(enum raw_op op, enum end from)
{
    return op == RAW_READ ? from : other_end(from);
}

/* The same, for a write or a read cell. */
static inline enum end cell_granter(const struct cell *cell)
{
    return granter(cell->operation == PAIR_READ ? RAW_READ : RAW_WRITE, cell->from);
}

/* The order in which the cells use that host's keys and addresses. */
static inline size_t byte_order_in_use(const struct path *path, enum end granting)
{
    return path->swaps_keys[granting] ? SWAP_KEY : 0;
}

static inline bool swaps_any_keys(const struct path *path)
{
    return path->swaps_keys[END_LOCAL] || path->swaps_keys[END_PEER];
}

#endif
