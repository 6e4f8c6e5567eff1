/* One provider at one address: the source of connections, and what makes them progress.
 *
 * A fabric and all that comes from it belong to one thread at a time. Nothing calls back:
 * fs_fabric_progress() records what happened in each endpoint, whose owner then looks. */
#ifndef FABSYNC_FABRIC_FABRIC_H
#define FABSYNC_FABRIC_FABRIC_H

#include "fabric/provider.h"

struct fabric;
struct wakeup;

/* Bytes that go with a request to connect, or with its answer. Zeros if there were none. */
struct token {
    uint8_t bytes[16];
};

/* Addresses are numeric. The endpoints of a listener may share a domain, where a key holds for
 * all of them, so only an endpoint that dials may grant memory; but see fs_fabric_shape(). */
int fs_fabric_listen(const struct provider *provider, const struct address *address,
                     struct fabric **fabric, struct error *error);
int fs_fabric_open_towards(const struct provider *provider, const struct address *address,
                           struct fabric **fabric, struct error *error);
/* The same from one of this host's addresses, with port 0. NULL leaves that to the routes. */
int fs_fabric_open_between(const struct provider *provider, const struct address *from,
                           const struct address *address, struct fabric **fabric,
                           struct error *error);
/* A fabric for another thread, with queues of its own. Its endpoints answer the listener's
 * requests, so opening one needs both threads. Close it before the listener. */
int fs_fabric_open_beside(struct fabric *listener, struct fabric **fabric, struct error *error);
/* The listener that it was opened beside, or else the fabric itself. */
const struct fabric *fs_fabric_listener(const struct fabric *fabric);
/* Before the first endpoint. Each then has a domain of its own, so that it may grant memory, and
 * two queues of `depth`, or of TRANSMIT_DEPTH and RECEIVE_DEPTH if that is 0. */
void fs_fabric_shape(struct fabric *fabric, size_t depth);
/* Before the first endpoint, for an owner that will spin: completion queues get no wait object.
 * That spares tcp its epoll set, which costs a small message a sixth of its time. A wait for them
 * then polls. */
void fs_fabric_spin(struct fabric *fabric);
/* Before the first endpoint. A wait then polls before it sleeps, as os/spin.h decides. If that
 * `is_endless`, it sleeps only while there is no endpoint. Fabrics that are waited for together
 * must agree. */
void fs_fabric_poll_before_sleep(struct fabric *fabric, bool is_endless);
/* After its endpoints and regions. */
void fs_fabric_close(struct fabric *fabric);

const struct provider *fs_fabric_provider(const struct fabric *fabric);
/* Where it listens, with port 0 resolved, or what it dials. */
const struct address *fs_fabric_address(const struct fabric *fabric);
/* Fails once the listener is dead. Close the fabric then, and listen anew. */
int fs_fabric_check_listener(const struct fabric *fabric, struct error *error);
/* A wildcard listener outlives its RDMA devices, and a new device may take a removed one's name. So
 * the idle domains of such a fabric must be closed, and not reused. */
bool fs_fabric_outlives_devices(const struct fabric *fabric);
/* Closes the domains that have no endpoint, whose regions must be closed. */
void fs_fabric_close_idle_domains(struct fabric *fabric);
/* Whether a request to connect is waiting. Answer with fs_endpoint_open() or by rejecting. */
bool fs_fabric_has_request(const struct fabric *fabric);
const struct token *fs_fabric_request_token(const struct fabric *fabric);
void fs_fabric_reject(struct fabric *fabric);
/* While set, a wait is not ended by connection events, though progress still collects them. For a
 * listener that stays ready because the process is out of descriptors. */
void fs_fabric_ignore_requests(struct fabric *fabric, bool ignores);

/* Moves bytes and collects events. Returns true if anything happened. */
bool fs_fabric_progress(struct fabric *fabric);
/* The quicker part of fs_fabric_progress(), for a loop that spins: it misses connections made and
 * some lost, and may leave completions for the next call. */
bool fs_fabric_poll(struct fabric *fabric);
/* For each turn of a loop around fs_fabric_wait(): does as little of the above as is due, and stops
 * polling quiet domains. With tcp each read of a queue is a system call, and those add up to most
 * of a small message's time. */
void fs_fabric_turn(struct fabric *fabric, int64_t now);
/* The owner of an endpoint that has had a completion, or has changed its state, since this last
 * returned that owner. NULL if there is none. See fs_endpoint_set_owner(). */
void *fs_fabric_take_ready(struct fabric *fabric);
/* Sleeps until one of the fabrics may have work, the wake-up is raised, or the deadline. */
void fs_fabric_wait(struct fabric *const *fabrics, size_t count, struct wakeup *wakeup,
                    int64_t deadline);

#endif
