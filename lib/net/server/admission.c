/* Accepts or rejects requests to connect, and drops sockets that never make one. */
#include "net/server/admission.h"

#include "net/server/inbound_path.h"
#include "os/provider_sockets.h"

/* This many connections beyond the limit are accepted, so that they can be told why they fail. */
#define EXTRA_CONNECTIONS 16
#define UNAUTHENTICATED_LIMIT 64
/* When others wait for room, an unauthenticated connection has this long for its handshake. */
#define HANDSHAKE_GRACE (500 * MILLISECOND)

#define SWEEP_INTERVAL (5 * SECOND)
#define FAST_SWEEP_INTERVAL (100 * MILLISECOND) /* while there are no descriptors */
/* After this many turns without work, the thread checks whether it has run out of descriptors. */
#define IDLE_TURN_LIMIT 64

static bool is_full(const fabsync_server *server)
{
    return server->link_count >= (size_t)server->settings.max_connections + EXTRA_CONNECTIONS;
}

static bool lacks_room(fabsync_server *server)
{
    fs_lock(&server->lock);
    size_t count = server->unauthenticated.count;
    fs_unlock(&server->lock);
    return count >= UNAUTHENTICATED_LIMIT || (count > 0 && is_full(server));
}

/* The oldest unauthenticated link that has sent no HELLO, or else the oldest of them all. */
static struct inbound_path *choose_victim(const fabsync_server *server)
{
    FOR_EACH_IN_LIST (path, &server->unauthenticated, struct inbound_path, node)
        if (!path->handshake.was_greeted)
            return path;
    return LIST_ITEM(server->unauthenticated.first, struct inbound_path, node);
}

/* Returns false if the request must wait, and then brings `deadline` forward to the next try. */
static bool make_room(fabsync_server *server, int64_t now, int64_t *deadline)
{
    static const struct error displaced = {FABSYNC_ECONNECTION, "others were waiting to connect"};
    int64_t *next_try = &server->admission.next_try;
    if (!lacks_room(server))
        return true;
    if (now >= *next_try) {
        fs_server_threads_pause(server);
        struct inbound_path *victim = lacks_room(server) ? choose_victim(server) : NULL;
        *next_try = victim != NULL ? victim->accepted_at + HANDSHAKE_GRACE : 0;
        if (victim != NULL && now >= *next_try)
            fs_inbound_path_close(victim, &displaced);
        fs_server_threads_resume(server);
    }
    if (now >= *next_try)
        return true;
    *deadline = MIN(*deadline, *next_try);
    return false;
}

bool fs_admit(fabsync_server *server, struct fabric *fabric, int64_t now, int64_t *deadline)
{
    bool has_answered = false;
    while (fs_fabric_has_request(fabric) && make_room(server, now, deadline)) {
        if (is_full(server))
            fs_fabric_reject(fabric);
        else
            fs_inbound_path_accept(server, fabric);
        has_answered = true;
    }
    return has_answered;
}

/* A provider on sockets reports no connection until the peer has sent its request. Nor does it
 * report that it has no descriptor to accept one with: it only wakes this thread, again and again.
 */
void fs_admission_sweep(fabsync_server *server, bool was_busy, int64_t now, int64_t *deadline)
{
    struct admission *admission = &server->admission;
    if (server->settings.selection.first->rdma)
        return;
    struct fabric *fabric = server->listeners.fabrics[0];
    admission->idle_turns = was_busy ? 0 : admission->idle_turns + 1;
    bool is_due = now >= admission->next_sweep;
    if (was_busy || !is_due || admission->last_activity == 0)
        admission->last_activity = now;
    admission->next_sweep = MIN(admission->next_sweep, now + SWEEP_INTERVAL);
    if (is_due || admission->idle_turns >= IDLE_TURN_LIMIT) {
        bool lacked_descriptors = admission->lacks_descriptors;
        admission->lacks_descriptors = fs_descriptors_are_used_up();
        admission->idle_turns = 0;
        fs_fabric_ignore_requests(fabric, admission->lacks_descriptors);
        if (admission->lacks_descriptors && !lacked_descriptors && now >= admission->next_warning) {
            fs_log(&server->settings, FABSYNC_LOG_WARNING,
                   "this process is out of file descriptors, so new clients must wait; raise the "
                   "limit with `ulimit -n` or LimitNOFILE= (systemd)");
            admission->next_warning = now + 60 * SECOND;
        }
        is_due |= admission->lacks_descriptors && !lacked_descriptors;
    }
    if (is_due) {
        fs_sockets_drop_unanswered(fs_fabric_address(fabric),
                                   admission->lacks_descriptors ? HANDSHAKE_GRACE : HANDSHAKE_TIME);
        admission->next_sweep =
            now + (admission->lacks_descriptors ? FAST_SWEEP_INTERVAL : SWEEP_INTERVAL);
        /* Each new socket wakes the thread, so after this much quiet every silent one is dropped.
         */
        if (!admission->lacks_descriptors &&
            now > admission->last_activity + HANDSHAKE_TIME + SECOND)
            admission->next_sweep = NEVER;
    }
    *deadline = MIN(*deadline, admission->next_sweep);
}
