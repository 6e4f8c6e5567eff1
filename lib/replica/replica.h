/* A replica. Its thread runs the connection to the publisher and fills the store, and any thread
 * may read. The prefault thread, the saver thread, a relay's server, and the threads for a list
 * of sources and for sharing start only if needed. */
#ifndef FABSYNC_REPLICA_REPLICA_H
#define FABSYNC_REPLICA_REPLICA_H

#include "api/events.h"
#include "api/status.h"
#include "core/replica/subscription.h"
#include "net/client/outbound.h"
#include "replica/prefault_thread.h"
#include "replica/relaying.h"
#include "replica/sharing.h"
#include "replica/source_list.h"
#include "replica/staleness.h"
#include "share/reader.h"
#include "state/saving.h"

struct fabsync_replica {
    struct settings settings;
    fabsync_events events;
    struct share_reader *reader; /* for "shared:NAME", and then nothing below is used; or NULL */

    uint64_t id;
    struct thread thread;
    struct wakeup wakeup;
    atomic_bool stopped;
    atomic_bool is_close_called;
    struct prefault_thread prefault_thread;
    struct relaying *relaying;   /* NULL unless it relays */
    struct source_list *list;    /* NULL if it has one address */
    atomic_bool has_term_change; /* the highest term or the chosen source may have changed */

    /* Held while a term goes to the disk, and during a promotion. It is taken before any other.
     * Changing `saving` needs both this and `lock`. */
    struct mutex term_lock;

    /* Only the replica's thread uses these. */
    struct outbound outbound;
    uint64_t other_rma_bytes; /* of earlier subscriptions, and from relays */
    bool is_closing;
    size_t followed;        /* the index of the source that it dials, or NO_SOURCE */
    uint64_t followed_term; /* the highest term when it dialled that source */
    int64_t next_term_save; /* after a failure; else NEVER */
    struct error logged;    /* the last failure to connect */

    /* The lock guards all that follows it. */
    struct mutex lock;
    struct condition changed;   /* the store or the error has changed */
    struct spin spin;           /* for waits on `changed` */
    struct address_text server; /* only the replica's thread changes it */
    struct store store;
    bool is_restoring;
    struct saving *saving;            /* NULL without a state folder */
    struct sharing *sharing;          /* NULL unless it shares its copy */
    struct subscription subscription; /* the current one, or the last */
    uint64_t past_verified_bytes;     /* of earlier subscriptions */
    uint64_t past_differences;
    int64_t blocked_since;   /* when views began to keep a complete update out */
    bool is_update_missed;   /* an acquire has failed while that update waited */
    int64_t behind_since_ns; /* as the server last said */
    struct staleness staleness;
    struct phase phase;
    struct meter meter;
    const struct provider *provider;
    char provider_reason[512];
    struct error error;
    bool finished; /* a one-time reader has its version, or has failed */
    bool closed;   /* releasing the last view frees the replica */
    char name[];
};

static inline bool replica_is_once(const fabsync_replica *replica)
{
    return (replica->settings.flags & FABSYNC_ONCE) != 0;
}

/* With the lock held. */
static inline bool replica_is_connected(const fabsync_replica *replica)
{
    return state_is_connected(replica->phase.state);
}

/* With the lock held. The views that were given out in this process. */
static inline size_t replica_view_count(const fabsync_replica *replica)
{
    const struct sharing *sharing = replica->sharing;
    return store_view_count(&replica->store) -
           (sharing != NULL ? owner_view_count(&sharing->owner) : 0);
}

/* With the lock held. Whether the store began with the bytes of an earlier owner's shared copy. */
static inline bool replica_has_adopted(const fabsync_replica *replica)
{
    return replica->sharing != NULL && replica->sharing->owner.is_adopted;
}

/* With the lock held. Why it has no publisher, or else the last failure. */
static inline const struct error *replica_error(const fabsync_replica *replica)
{
    const struct source_list *list = replica->list;
    return list != NULL && list->sources.chosen == NO_SOURCE ? &list->problem : &replica->error;
}

/* The body of the replica's thread. */
void fs_replica_run(void *replica);
/* With the lock held: applies what may be applied, up to a limit. Returns true if it did any.
 * With a second copy, or after a missed update, it also raises FABSYNC_EVENT_VERSION. */
bool fs_replica_apply(fabsync_replica *replica);
/* The same, from any thread but the replica's own. */
bool fs_replica_help_apply(fabsync_replica *replica);
/* With the lock held. Ends waits, and has all its threads end. */
void fs_replica_stop(fabsync_replica *replica);
/* With the lock held. */
void fs_replica_describe(const fabsync_replica *replica, fabsync_status *status);
/* Once its threads have ended, and no view is held. */
void fs_replica_destroy(fabsync_replica *replica);

/* ---- following.c, for the replica's thread ---- */

/* Saves a new highest term, and moves to the chosen source. Returns false if there is none. */
bool fs_replica_follow(fabsync_replica *replica, int64_t now, int64_t *deadline);

/* ---- state_folder.c; without a folder, the last two do nothing ---- */

/* Before the replica's thread starts. */
int fs_replica_open_folder(fabsync_replica *replica, struct error *error);
/* The first thing that the replica's thread does. */
void fs_replica_restore(fabsync_replica *replica);
/* After that thread has ended. Saves the last version if that is quick. */
void fs_replica_close_folder(fabsync_replica *replica);

extern const struct outbound_handler fs_publisher_connection;

#endif
