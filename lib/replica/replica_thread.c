/* A replica's thread: it runs the outbound connections, and applies updates between views. */
#include "replica/replica.h"

/* How long a view of the second copy may delay large updates. Brief views end well within it. */
#define BYPASS_AFTER (500 * MILLISECOND)
/* How long closing a promoted replica waits for its old publisher to hear of the new term. */
#define PROMOTION_NOTICE_TIME (100 * MILLISECOND)

/* A view of an old version may stay for hours, so after a while updates bypass the second copy. */
static void check_second_copy(fabsync_replica *replica, int64_t now, int64_t *deadline)
{
    struct store *store = &replica->store;
    if (store->second.views == 0 || store_is_applying(store) || store_is_settled(store))
        return;
    if (store->second_held_since == 0)
        store->second_held_since = now;
    store->bypasses_second_copy = now >= store->second_held_since + BYPASS_AFTER;
    if (!store->bypasses_second_copy)
        *deadline = MIN(*deadline, store->second_held_since + BYPASS_AFTER);
}

/* The publisher ends the connection once it has heard. */
static void tell_of_promotion(fabsync_replica *replica)
{
    fs_lock(&replica->lock);
    bool is_due = replica->store.fence.mode == FENCE_PROMOTED && replica->subscription.knows_terms;
    fs_unlock(&replica->lock);
    int64_t end = NEVER;
    for (int64_t now = fs_now(); is_due && now < end; now = fs_now()) {
        if (end == NEVER && atomic_load(&replica->is_close_called))
            end = now + PROMOTION_NOTICE_TIME;
        int64_t deadline = end;
        if (replica->outbound.state != OUTBOUND_ACCEPTED)
            return;
        if (!fs_outbound_step(&replica->outbound, now, &deadline))
            fs_outbound_wait(&replica->outbound, NULL, deadline);
    }
}

void fs_replica_run(void *argument)
{
    fabsync_replica *replica = argument;
    struct store *store = &replica->store;
    fs_replica_restore(replica);
    for (bool finished = false; !finished && !atomic_load(&replica->stopped);) {
        int64_t deadline = NEVER;
        int64_t now = fs_now();
        bool busy = fs_replica_follow(replica, now, &deadline) &&
                    fs_outbound_step(&replica->outbound, now, &deadline);
        busy |= fs_upstream_step(replica, now, &deadline);
        fs_lock(&replica->lock);
        fs_prefault_thread_expect(&replica->prefault_thread, fs_store_prefault_range(store));
        check_second_copy(replica, now, &deadline);
        bool copied = fs_replica_apply(replica) || fs_store_refresh_second_copy(store);
        /* Lets readers in, who could otherwise wait for the lock until the whole update is done. */
        if (copied && store->limits.second_copy)
            fs_relock(&replica->lock);
        busy |= copied;
        replica->finished |=
            replica_is_once(replica) && store_has_version(store) && !store->newest.unconfirmed;
        finished = replica->finished;
        fs_unlock(&replica->lock);
        if (!busy && !finished)
            fs_outbound_wait(&replica->outbound,
                             replica->relaying != NULL ? &replica->relaying->outbound : NULL,
                             deadline);
    }
    replica->is_closing = true;
    tell_of_promotion(replica);
    fs_prefault_thread_stop(&replica->prefault_thread);
    /* A one-time reader is done with its sources too. */
    if (replica->list != NULL)
        fs_source_list_stop(replica->list);
    fs_outbound_close(&replica->outbound);
    fs_upstream_close(replica);
    fs_condition_broadcast(&replica->changed);
}
