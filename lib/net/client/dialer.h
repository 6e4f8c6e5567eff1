/* Decides where and when a client tries to connect. It opens no connection itself.
 *
 * A round is a list of attempts: each address of the host, and with "auto", the RDMA routes that
 * the server names, followed by tcp again as a fallback. With an RDMA provider named, tcp serves
 * only to ask for routes, if nothing answered at the address. The pause between rounds grows. */
#ifndef FABSYNC_NET_CLIENT_DIALER_H
#define FABSYNC_NET_CLIENT_DIALER_H

#include "base/bytes.h"
#include "fabric/provider.h"
#include "net/client/lookup.h"

#define ROUTE_LIMIT 4
/* In place of routes, a server may send a line with this word and its reason. */
#define NO_ROUTES_WORD "none"
#define ATTEMPT_LIMIT (RESOLVED_LIMIT * PROVIDER_LIMIT)

struct attempt {
    const struct provider *provider;
    struct address address;
    bool requests_routes;
    bool is_optional; /* it is not the only way to the server, so it gets a short deadline */
    bool swaps_keys;  /* it is the second try, with memory keys in the other byte order */
};

/* How far an attempt came before it ended, from least to most. */
enum attempt_outcome {
    ATTEMPT_UNREACHED, /* no greeting */
    ATTEMPT_PROBING,   /* lost at the RMA probe; over RDMA it is tried again with swapped keys */
    ATTEMPT_UNPROVEN,  /* lost before it was live */
    ATTEMPT_REFUSED,   /* for a reason that another attempt would not change */
    ATTEMPT_WORKED,
};

struct dialer {
    struct selection *selection;
    struct address target;
    /* The owner may set these two between rounds. */
    struct address local; /* to dial from; its host is empty to leave that to the routes */
    bool keeps_host;      /* it takes no RDMA route to another address, which has its own path */
    struct wakeup *wakeup;
    struct lookup *lookup;

    struct attempt attempts[ATTEMPT_LIMIT];
    size_t count;
    size_t current;
    uint64_t gains;         /* how many RDMA ports had come up when the round began */
    uint64_t routed_server; /* the id of the server whose routes this round has tried */
    unsigned reroutes;
    struct error failure; /* the round's most informative error */
    char reason[512];     /* for the provider of the current attempt */

    int64_t next_round;
    int64_t pause;
};

enum dial {
    DIAL_WAIT,
    DIAL_ATTEMPT,
    DIAL_ROUND_FAILED
};

/* It copies `target`. The caller owns the rest, and makes all calls from one thread. */
void fs_dialer_init(struct dialer *dialer, struct selection *selection,
                    const struct address *target, struct wakeup *wakeup);
void fs_dialer_free(struct dialer *dialer);

/* For DIAL_WAIT, call again by `deadline` or when woken. For DIAL_ROUND_FAILED, see `failure`. */
enum dial fs_dialer_next(struct dialer *dialer, int64_t now, int64_t *deadline);
void fs_dialer_on_end(struct dialer *dialer, enum attempt_outcome outcome,
                      const struct error *error);
/* Returns 1 if the current attempt has been replaced by better ones, and should be dropped; 0 if it
 * is the one to use; or an error, if it may not be used and there is no other. */
int fs_dialer_on_routes(struct dialer *dialer, uint64_t server_id, struct reader text,
                        struct error *error);
/* Drops the current attempt, if there is one, and fails the round. */
void fs_dialer_fail_round(struct dialer *dialer, enum attempt_outcome outcome,
                          const struct error *error);
/* Drops the current attempt, and starts a new round at once. */
void fs_dialer_restart(struct dialer *dialer);
/* The tail with which ROUTES_REQUEST and ROUTES fill a packet of any size. */
struct reader fs_routes_padding(void);

static inline const struct attempt *dialer_attempt(const struct dialer *dialer)
{
    return &dialer->attempts[dialer->current];
}

/* Whether another try would soon fail in the same way. */
static inline bool error_is_lasting(int code)
{
    return code == FABSYNC_EPROTOCOL || code == FABSYNC_EVERSION || code == FABSYNC_ETOOBIG ||
           code == FABSYNC_EPROVIDER || code == FABSYNC_ENOMEM || code == FABSYNC_EKEY;
}

#endif
