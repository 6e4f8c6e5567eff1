/* The client's end of a connection that has several paths.
 *
 * The first path runs on the owner's thread, so that a small message crosses no other. It makes the
 * connection, which then lasts for as long as any path does. Each further path has a thread for
 * that time. A path moves the writes that come over it to their targets, and the owner gets all
 * messages in order. All calls are for the owner's thread, unless they say otherwise. */
#ifndef FABSYNC_NET_CLIENT_OUTBOUND_BOND_H
#define FABSYNC_NET_CLIENT_OUTBOUND_BOND_H

#include "api/status.h"
#include "net/client/contact.h"
#include "net/client/outbound_path.h"
#include "net/client/write_targets.h"
#include "net/path_plan.h"
#include "wire/reorder.h"

enum member_state {
    MEMBER_DIALLING,
    MEMBER_MUST_ASK, /* PATH_OPEN is yet to be sent */
    MEMBER_HAS_ASKED,
    MEMBER_JOINED,
};

/* One of the paths. */
struct bond_member {
    struct outbound_bond *bond;
    struct outbound_path *path;
    struct wakeup *wakeup;
    int32_t logged_state; /* the owner's own */

    /* Its thread's own. */
    enum member_state state;
    int64_t joined_at;
    int64_t backoff; /* between two rounds of dialling */
    int64_t redial_at;
    uint64_t counted_messages; /* bytes of the path's, and of the link's writes, in the sums */
    uint64_t counted_writes;
    uint64_t in_flight;

    /* Under the bond's lock. */
    struct bond_path bond_path;
    struct path_status status;
    bool is_idle;      /* it has room, and found nothing to send */
    bool is_held_back; /* it waits for the owner to take messages */
};

struct outbound_bond {
    struct write_targets *targets;
    struct contact *contact;
    struct path_plan plan;
    size_t first_address;                    /* the index in the plan of the first path's */
    struct path_thread *threads[PATH_LIMIT]; /* by their path's index; see path_thread.c */
    uint64_t features;                       /* of the first link */

    struct mutex lock; /* may be taken under the owner's; nothing else is locked under it */
    struct condition has_placed;
    struct bond_member members[PATH_LIMIT];
    size_t member_count;
    uint64_t id[2];      /* zeros while there is no connection */
    struct error ending; /* why the connection must end; the code is 0 until then */
    struct bond sender;
    struct reorder receiver;
    atomic_bool has_changes;    /* to a member's status, since the last log */
    _Atomic uint64_t bytes;     /* of the messages of all paths, so far */
    _Atomic uint64_t in_flight; /* the sum of the paths' */
};

/* The arguments stay the caller's. NULL if there is no memory. */
struct outbound_bond *fs_outbound_bond_make(struct outbound_path *first,
                                            struct write_targets *targets, struct contact *contact);
void fs_outbound_bond_free(struct outbound_bond *bond);
/* Sets `held` to the next message, which is then the caller's, or to NULL. Fails once there is none
 * and the connection must end. */
int fs_outbound_bond_take(struct outbound_bond *bond, struct held_message **held,
                          struct error *error);
/* Logs the paths that have been lost or have come back. */
void fs_outbound_bond_log(struct outbound_bond *bond);

/* ---- For a member's thread ---- */

/* Its link has been opened, and is to join the connection or to make it. */
void fs_member_begin(struct bond_member *member);
/* Carries its messages, if its link is open. If not, and there is a connection, it dials. Returns
 * true if there may be more to do at once. */
bool fs_member_step(struct bond_member *member, int64_t now, int64_t *deadline);
/* Sends what waits for a path, or has another member do so. Returns true if it sent something. */
bool fs_member_send(struct bond_member *member, int64_t now);
/* The connection is ending. It closes the link, and sends the server that reason. */
void fs_member_leave(struct bond_member *member, const struct error *why);
/* Records why it is not in use. */
void fs_member_set_failure(struct bond_member *member, const struct error *why);

/* ---- path_thread.c ---- */

/* Once the first path has made the connection. A path that gets no thread shows why in its status.
 */
void fs_path_threads_start(struct outbound_bond *bond);
/* Ends the connection on all paths but the first. On return, none of them writes anywhere. */
void fs_path_threads_stop(struct outbound_bond *bond, const struct error *why);
/* Points a member's dialer at its address in the plan. */
void fs_member_set_address(struct bond_member *member);

static inline size_t member_index(const struct bond_member *member)
{
    return (size_t)(member - member->bond->members);
}

#endif
