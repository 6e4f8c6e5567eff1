/* Runs a replica's share: its thread, its reports, and the limit on how long a view may be held. */
#include "replica/replica.h"

#include "share/holders.h"
#include "share/waiter.h"

#include <stdlib.h>

#define WARN_AFTER SECOND
#define KILL_RETRY (60 * SECOND)
/* A dead reader without a view harms nobody, so such readers are looked for less often. */
#define TICKS_PER_FULL_CHECK 5
#define TICKS_PER_COLLECTION 300

static void report(fabsync_replica *replica)
{
    struct owner_report *report = &replica->sharing->report;
    bool was_connected = state_is_connected(report->status.state);
    fs_replica_describe(replica, &report->status);
    replica->sharing->reported_error = replica_error(replica)->code;
    report->time_ms = fs_wall_clock_ms();
    report->connections += replica_is_connected(replica) && !was_connected;
    report->is_error_lasting = error_is_lasting(report->status.error);
    fs_area_write_report(&replica->sharing->owner.area, report);
}

void fs_sharing_update(fabsync_replica *replica)
{
    struct sharing *sharing = replica->sharing;
    if (sharing == NULL)
        return;
    /* The report goes first, so that a reader with a first view finds the replica live. */
    bool has_changed = sharing->report.status.state != replica->phase.state ||
                       sharing->reported_error != replica_error(replica)->code;
    if (has_changed)
        report(replica);
    /* A saved copy is loaded without the lock. */
    if (!replica->is_restoring)
        fs_owner_offer(&sharing->owner);
    if (has_changed)
        fs_owner_wake_all(&sharing->owner);
}

void fs_sharing_wake(fabsync_replica *replica)
{
    if (replica->sharing != NULL)
        waiter_wake(owner_waiter(&replica->sharing->owner.area));
}

static struct error removal_error(const fabsync_replica *replica)
{
    struct error error;
    fs_error_set(&error, FABSYNC_ESYSTEM,
                 "the files of the share %s were removed, perhaps by systemd's RemoveIPC, so new "
                 "readers cannot attach; restart its owner",
                 replica->settings.share);
    return error;
}

void fs_sharing_describe(const fabsync_replica *replica, fabsync_status *status)
{
    if (replica->sharing == NULL)
        return;
    fs_holders_describe(&replica->sharing->owner.area, status);
    if (replica->sharing->is_removed && status->error == 0) {
        struct error error = removal_error(replica);
        fs_status_set_error(status, &error);
    }
}

static void warn_of_holder(const fabsync_replica *replica, unsigned slot, const char *what,
                           const char *why)
{
    fs_log(&replica->settings, FABSYNC_LOG_WARNING,
           "shared:%s: a view in %s holds up the next version; %s%s", replica->settings.share,
           fs_holders_name(&replica->sharing->owner.area, slot).text, what, why);
}

/* Returns false if one could not be killed. */
static bool kill_holders(const fabsync_replica *replica, unsigned copy)
{
    const struct share_area *area = &replica->sharing->owner.area;
    bool are_killed = true;
    for (unsigned slot = 0; (slot = fs_holders_next(area, copy, slot)) < READER_LIMIT; slot++) {
        struct error error;
        if (fs_claim_kill_holder(area->folder, slot, &error) == 0) {
            warn_of_holder(replica, slot, "that process was killed, as max_hold_ms asks", "");
        } else if (fs_claim_is_held(area->folder, slot)) {
            warn_of_holder(replica, slot, "that process cannot be killed: ", error.text);
            are_killed = false;
        }
    }
    return are_killed;
}

/* Without the lock. `held` is the view that holds up the next version, if there is one. */
static void check_holders(fabsync_replica *replica, struct readers_view held, int64_t now)
{
    struct sharing *sharing = replica->sharing;
    int64_t max_hold = replica->settings.max_hold;
    if (!held.is_held || held.serial != sharing->held_serial) {
        sharing->held_serial = held.is_held ? held.serial : 0;
        sharing->warn_at = now + WARN_AFTER;
        sharing->kill_at = max_hold != 0 ? now + max_hold : NEVER;
        return;
    }
    unsigned slot = fs_holders_next(&sharing->owner.area, held.copy, 0);
    if (now >= sharing->warn_at && slot < READER_LIMIT) {
        warn_of_holder(replica, slot, "have it release the view, or end it", "");
        sharing->warn_at = NEVER;
    }
    if (now >= sharing->kill_at)
        sharing->kill_at =
            now + (kill_holders(replica, held.copy) ? MAX(max_hold, SECOND) : KILL_RETRY);
}

/* With the lock held, which it lets go of meanwhile. */
static void tick(fabsync_replica *replica, uint64_t number, int64_t now)
{
    struct share_owner *owner = &replica->sharing->owner;
    report(replica);
    struct readers_view held = fs_owner_holding_up(owner);
    fs_unlock(&replica->lock);
    bool is_removed = fs_shared_folder_is_removed(owner->area.folder);
    if (is_removed && !replica->sharing->is_removed)
        fs_log(&replica->settings, FABSYNC_LOG_WARNING, "%s", removal_error(replica).text);
    fs_holders_clear_dead(&owner->area, number % TICKS_PER_FULL_CHECK == 0);
    check_holders(replica, held, now);
    if (number % TICKS_PER_COLLECTION == 0)
        fs_shared_folder_collect(owner->area.folder);
    fs_lock(&replica->lock);
    replica->sharing->is_removed = is_removed;
}

/* The replica's thread does the rest of an update, unless it has ended. */
static void apply(fabsync_replica *replica)
{
    while (fs_replica_apply(replica)) {
        if (!atomic_load(&replica->stopped)) {
            fs_wakeup_raise(&replica->wakeup);
            return;
        }
        fs_relock(&replica->lock);
    }
}

static void run(void *argument)
{
    fabsync_replica *replica = argument;
    struct sharing *sharing = replica->sharing;
    struct waiter waiter = owner_waiter(&sharing->owner.area);
    uint64_t ticks = 0;
    int64_t next_tick = 0;
    fs_lock(&replica->lock);
    for (;;) {
        waiter_prepare(waiter);
        apply(replica);
        if (sharing->is_ending)
            break;
        int64_t now = fs_now();
        if (now >= next_tick) {
            next_tick = now + SHARE_TICK;
            tick(replica, ticks++, now);
            continue;
        }
        fs_unlock(&replica->lock);
        waiter_wait(waiter, next_tick);
        fs_lock(&replica->lock);
    }
    fs_unlock(&replica->lock);
}

/* The copy has been stale since its last owner's last report, if not for longer. */
static void continue_report(fabsync_replica *replica)
{
    struct sharing *sharing = replica->sharing;
    struct owner_report last;
    fs_area_read_report(&sharing->owner.area, &last);
    sharing->report.connections = last.connections;
    if (!store_has_version(&replica->store))
        return;
    int64_t age = owner_report_age(&last);
    fs_staleness_init(&replica->staleness, fs_now() - age - last.status.stale_ns);
    fs_events_raise(&replica->events, FABSYNC_EVENT_VERSION);
}

int fs_sharing_start(fabsync_replica *replica, struct error *error)
{
    const struct settings *settings = &replica->settings;
    if (replica_is_once(replica))
        return FAIL(error, FABSYNC_EINVAL, "a one-time reader cannot share; drop FABSYNC_ONCE");
    if (fs_share_name_check(settings->share, error) != 0)
        return error->code;
    struct sharing *sharing = calloc(1, sizeof *sharing);
    if (sharing == NULL)
        return FAIL_NO_MEMORY(error);
    struct share_setup setup = {settings->share, settings->share_group, replica->name,
                                .loads_saved_copy = replica->saving != NULL};
    if (fs_owner_open(&sharing->owner, &setup, &replica->store, error) != 0) {
        fs_owner_close(&sharing->owner);
        free(sharing);
        return error->code;
    }
    fs_lock(&replica->lock);
    replica->sharing = sharing;
    continue_report(replica);
    fs_sharing_update(replica);
    fs_unlock(&replica->lock);
    if (sharing->owner.is_adopted)
        fs_log(settings, FABSYNC_LOG_INFO, "shared:%s: took over the copy of its last owner",
               settings->share);
    return 0;
}

int fs_sharing_start_thread(fabsync_replica *replica, struct error *error)
{
    struct sharing *sharing = replica->sharing;
    if (sharing == NULL)
        return 0;
    int result = fs_thread_start(&sharing->thread, "fabsync-share", run, replica, error);
    sharing->has_thread = result == 0;
    return result;
}

void fs_sharing_finish(fabsync_replica *replica)
{
    struct sharing *sharing = replica->sharing;
    if (sharing == NULL || !sharing->has_thread)
        return;
    fs_lock(&replica->lock);
    sharing->is_ending = true;
    fs_sharing_wake(replica);
    fs_unlock(&replica->lock);
    fs_thread_join(&sharing->thread);
    sharing->has_thread = false;
}

void fs_sharing_close(fabsync_replica *replica)
{
    struct sharing *sharing = replica->sharing;
    if (sharing == NULL)
        return;
    fs_lock(&replica->lock);
    replica->sharing = NULL;
    fs_unlock(&replica->lock);
    fs_owner_close(&sharing->owner);
    free(sharing);
}
