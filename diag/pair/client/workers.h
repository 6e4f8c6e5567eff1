/* The client's control channels to the two workers. A worker that hangs or crashes is replaced. */
#ifndef FABSYNC_DIAG_PAIR_CLIENT_WORKERS_H
#define FABSYNC_DIAG_PAIR_CLIENT_WORKERS_H

#include "diag/pair/pair.h"
#include "peer/run.h"

struct worker_channel {
    struct run run;       /* open if it has a channel */
    struct error failure; /* of the channel, noticed while waiting for the other worker */
    bool has_libfabric;   /* the worker has loaded it */
};

struct workers {
    struct pair *pair;
    struct worker_channel channels[END_TOTAL];
    char addresses[END_TOTAL][64]; /* of the control connection */
};

/* False if the peer cannot be reached. Close it either way. */
bool workers_open(struct workers *workers, struct pair *pair);
void workers_close(struct workers *workers);

static inline bool is_over(const struct workers *workers)
{
    return workers->pair->control.code != 0;
}

/* Sends the request and waits for its response, for the timeout and a little more. Returns whether
 * it succeeded. If not, it sets `failure`, unless that holds something more specific. The caller
 * frees the response's tree. */
bool workers_request(struct workers *workers, enum end end, const struct request *request,
                     struct response *response, struct failure *failure);
/* For requests that query the system or load drivers, which get a longer timeout. The caller frees
 * the tree, which is NULL after a failure. */
cJSON *workers_request_tree(struct workers *workers, enum end end, struct request request,
                            struct failure *failure);

#endif
