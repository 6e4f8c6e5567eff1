/* Applies a replica's complete updates, and tells whoever waits for a version. The replica's thread
 * does this, and so may a reader, the saver thread or the sharing thread. */
#include "replica/replica.h"

bool fs_replica_apply(fabsync_replica *replica)
{
    uint64_t shown = replica->store.shown.serial;
    bool is_freed = replica->sharing != NULL && fs_owner_take_back(&replica->sharing->owner);
    bool applied = fs_store_apply(&replica->store);
    fs_sharing_update(replica);
    if (replica->store.shown.serial != shown) {
        if (!store_is_settled(&replica->store))
            replica->blocked_since = fs_now();
        fs_condition_broadcast(&replica->changed);
        if (replica->store.limits.second_copy || replica->is_update_missed)
            fs_events_raise(&replica->events, FABSYNC_EVENT_VERSION);
        replica->is_update_missed = false;
        saving_notify(replica->saving);
    }
    return applied || is_freed;
}

bool fs_replica_help_apply(fabsync_replica *replica)
{
    bool applied = fs_replica_apply(replica);
    /* The publisher may be waiting to hear that there is room again. */
    if (applied && !store_is_applying(&replica->store))
        fs_wakeup_raise(&replica->wakeup);
    return applied;
}
