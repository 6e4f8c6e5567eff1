/* The reader's calls: acquire, changes and release. */
#include "replica/replica.h"

#include "share/holders.h"

#include <inttypes.h>
#include <stdlib.h>

struct held_view {
    fabsync_view view;
    fabsync_replica *replica;
    fabsync_range *changes;
    struct shared_view shared; /* if the replica is a reader of a shared copy */
};

static struct held_view *held_view_of(const fabsync_view *view)
{
    return CONTAINER_OF((uintptr_t)view, struct held_view, view);
}

static int fail_held(const fabsync_replica *replica, int code)
{
    return FAIL_CALL(code,
                     "%s/%.100s: version %" PRIu64 " is here, but %zu views of an older one are "
                     "still held; release them before you acquire again",
                     replica->server.text, replica->name, replica->store.newest.version,
                     replica_view_count(replica));
}

/* Whether this process's own views block an update. Only those can make its wait endless. */
static bool is_blocked_by_own_views(const fabsync_replica *replica)
{
    return store_is_blocked(&replica->store) && replica_view_count(replica) > 0;
}

static int fail_timed_out(const fabsync_replica *replica)
{
    const struct subscription *subscription = &replica->subscription;
    const char *server = replica->server.text;
    if (is_blocked_by_own_views(replica))
        return fail_held(replica, FABSYNC_ETIMEDOUT);
    if (store_is_blocked(&replica->store))
        return fs_holders_fail_wait(&replica->sharing->owner.area, fs_last_error());
    if (!store_is_settled(&replica->store))
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still applying version %" PRIu64 " of %s/%.100s",
                         replica->store.newest.version, server, replica->name);
    if (replica->is_restoring)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still reading the state folder %.300s",
                         replica->settings.state_folder);
    if (replica_error(replica)->code != 0)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still waiting for %s", replica_error(replica)->text);
    if (!replica_is_connected(replica))
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still connecting to %s/%.100s", server, replica->name);
    if (subscription->state == SUBSCRIPTION_RECEIVING)
        return FAIL_CALL(FABSYNC_ETIMEDOUT,
                         "still copying %s/%.100s: %" PRIu64 " of %" PRIu64 " bytes so far%s",
                         server, replica->name, subscription->received, subscription->expected,
                         subscription->too_slow ? "; the link is too slow for the writes" : "");
    if (subscription->state == SUBSCRIPTION_ACCEPTED && !subscription->live)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still resyncing with %s/%.100s", server,
                         replica->name);
    return FAIL_CALL(FABSYNC_ETIMEDOUT, "still waiting for the next commit to %s/%.100s", server,
                     replica->name);
}

/* For a reader whose version the store has not received. */
static int fail_if_none_will_come(const fabsync_replica *replica)
{
    int code = replica_error(replica)->code;
    if (error_is_lasting(code) || (replica->finished && code != 0))
        return fs_report(code, replica_error(replica));
    if (replica->finished)
        return FAIL_CALL(FABSYNC_ECLOSED, "a one-time reader gets no second version");
    return 0;
}

static int wait_for_serial(fabsync_replica *replica, uint64_t serial, int64_t deadline)
{
    struct store *store = &replica->store;
    int64_t began = 0;
    while (!atomic_load(&replica->stopped)) {
        /* A one-time reader wants the publisher's version, and its saved copy only saves bytes. */
        if (replica_is_once(replica) && store->shown.unconfirmed)
            serial = MAX(serial, store->shown.serial + 1);
        if (store_can_show(store, serial))
            return 0;
        /* Applying does not count as waiting, so a promised version is returned at any timeout. */
        if (store_promised(store)->serial >= serial && fs_replica_help_apply(replica)) {
            if (!store_can_show(store, serial))
                fs_relock(&replica->lock);
            continue;
        }
        int result = store->newest.serial < serial ? fail_if_none_will_come(replica) : 0;
        if (result != 0)
            return result;
        int64_t now = fs_now();
        began = began != 0 ? began : now;
        int64_t held_deadline = is_blocked_by_own_views(replica)
                                    ? MAX(began, replica->blocked_since) + HELD_TIMEOUT
                                    : NEVER;
        if (now >= held_deadline)
            return fail_held(replica, FABSYNC_EHELD);
        if (now >= deadline)
            return fail_timed_out(replica);
        fs_condition_await(&replica->changed, &replica->lock, &replica->spin,
                           MIN(deadline, held_deadline));
    }
    return FAIL_CALL(FABSYNC_ECLOSED, "the replica was stopped");
}

static int acquire_from_store(fabsync_replica *replica, uint64_t after, int timeout_ms,
                              fabsync_view *view)
{
    int64_t deadline = fs_deadline(timeout_ms);
    struct store *store = &replica->store;
    fs_lock(&replica->lock);
    uint64_t wanted = MIN(after, UINT64_MAX - 1) + 1;
    /* While an old view holds the second copy, a busy reader holds the image nearly always. So an
     * update gets its turn here, between two of that reader's views. */
    if (store->second.views > 0 && !store_is_applying(store))
        fs_replica_help_apply(replica);
    int result = wait_for_serial(replica, MAX(wanted, store_promised(store)->serial), deadline);
    /* An event loop has used up this update's event, and would wait for the next commit. */
    if (result != 0 && !store_is_settled(store))
        replica->is_update_missed = true;
    const struct stamp *shown = &store->shown;
    if (result == 0)
        *view = (fabsync_view){
            fs_store_hold(store), shown->size,   shown->version,
            shown->epoch,         shown->serial, shown->unconfirmed ? FABSYNC_VIEW_UNCONFIRMED : 0,
            shown->term};
    fs_unlock(&replica->lock);
    return result;
}

int fabsync_acquire(fabsync_replica *replica, uint64_t after, int timeout_ms,
                    const fabsync_view **view)
{
    if (replica == NULL || view == NULL)
        return FAIL_NULL_ARGUMENT();
    *view = NULL;
    if (settings_are_inherited(&replica->settings))
        return FAIL_INHERITED();
    struct held_view *held = malloc(sizeof *held);
    if (held == NULL)
        return FAIL_NO_MEMORY(fs_last_error());
    *held = (struct held_view){.replica = replica};
    int result =
        replica->reader != NULL
            ? fs_reader_acquire(replica->reader, after, timeout_ms, &held->shared, &held->view)
            : acquire_from_store(replica, after, timeout_ms, &held->view);
    if (result != 0) {
        free(held);
        return result;
    }
    *view = &held->view;
    return 0;
}

static fabsync_range *changes_since(const struct held_view *held, uint64_t since, size_t *count)
{
    fabsync_replica *replica = held->replica;
    const fabsync_view *view = &held->view;
    if (replica->reader != NULL)
        return fs_reader_changes(&held->shared, view, since, count);
    fs_lock(&replica->lock);
    fabsync_range *changes =
        fs_change_log_between(&replica->store.changes, since, view->serial, view->size, count);
    fs_unlock(&replica->lock);
    return changes;
}

int fabsync_changes(const fabsync_view *view, uint64_t since, const fabsync_range **ranges,
                    size_t *count)
{
    if (view == NULL || ranges == NULL || count == NULL)
        return FAIL_NULL_ARGUMENT();
    if (since > view->serial)
        return FAIL_CALL(FABSYNC_EINVAL,
                         "serial %" PRIu64 " is later than the view's %" PRIu64
                         "; pass the serial, not the version, of an earlier view",
                         since, view->serial);
    struct held_view *held = held_view_of(view);
    if (settings_are_inherited(&held->replica->settings))
        return FAIL_INHERITED();
    fabsync_range *changes = changes_since(held, since, count);
    if (changes == NULL)
        return FAIL_NO_MEMORY(fs_last_error());
    *count = fs_changes_sort_and_merge(changes, *count);
    free(held->changes);
    *ranges = held->changes = changes;
    return 0;
}

/* Returns true if that was the last view of a closed replica. */
static bool release_to_store(fabsync_replica *replica, const uint8_t *bytes)
{
    fs_lock(&replica->lock);
    if (fs_store_release(&replica->store, bytes)) {
        fs_wakeup_raise(&replica->wakeup);
        if (atomic_load(&replica->stopped))
            saving_notify(replica->saving);
    }
    /* The view that stands for a shared copy's readers may be the only one left. */
    if (store_is_blocked(&replica->store))
        fs_sharing_wake(replica);
    bool is_last = replica->closed && replica_view_count(replica) == 0;
    fs_unlock(&replica->lock);
    return is_last;
}

void fabsync_release(const fabsync_view *view)
{
    if (view == NULL)
        return;
    struct held_view held = *held_view_of(view);
    free(held.changes);
    free(held_view_of(view));
    fabsync_replica *replica = held.replica;
    if (settings_are_inherited(&replica->settings))
        return;
    if (replica->reader != NULL ? fs_reader_release(replica->reader, &held.shared)
                                : release_to_store(replica, held.view.data))
        fs_replica_destroy(replica);
}
