/* A replica's connection to its publisher. It passes frames to and from the subscription, and turns
 * their effects into status, events and log lines. */
#include "replica/replica.h"

#include "wire/greeting.h"

#include <inttypes.h>

static void subscribe(void *context)
{
    fabsync_replica *replica = context;
    struct subscription_setup setup = {
        .name = replica->name,
        .replica_id = replica->id,
        .replica_name = replica->settings.replica_name,
        .features = replica->outbound.features,
        .once = replica_is_once(replica),
        .relay = fs_relaying_offer(replica),
        .granter = fs_outbound_granter(&replica->outbound),
        .ring = fs_outbound_ring(&replica->outbound),
    };
    fs_lock(&replica->lock);
    replica->past_verified_bytes += replica->subscription.verify.bytes;
    replica->past_differences += replica->subscription.verify.differences.count;
    fs_subscription_open(&replica->subscription, &replica->store, &setup);
    replica->provider = fs_outbound_provider(&replica->outbound, replica->provider_reason,
                                             sizeof replica->provider_reason);
    fs_unlock(&replica->lock);
}

static void set_error(fabsync_replica *replica, const struct error *error)
{
    fs_error_set(&replica->error, error->code, "%s/%.100s: %s", replica->server.text, replica->name,
                 error->text);
}

/* With the lock held. Returns the events to raise. */
static unsigned note_behind(fabsync_replica *replica)
{
    const struct error *why = &replica->subscription.behind;
    bool was_behind = replica->phase.state == FABSYNC_STATE_BEHIND;
    bool fails_acquire = error_is_lasting(why->code) && replica->error.code != why->code;
    if (!was_behind)
        replica->phase = (struct phase){FABSYNC_STATE_BEHIND, replica->behind_since_ns};
    set_error(replica, why);
    if (fails_acquire)
        fs_condition_broadcast(&replica->changed);
    return (was_behind ? 0U : FABSYNC_EVENT_BEHIND) | (fails_acquire ? FABSYNC_EVENT_ERROR : 0U);
}

/* With the lock held. Brings the status up to date with the subscription, and returns the events
 * to raise. */
static unsigned update_status(fabsync_replica *replica, int64_t now)
{
    const struct subscription *subscription = &replica->subscription;
    uint64_t rma_bytes = replica->other_rma_bytes + subscription->rma_bytes;
    fs_meter_set(&replica->meter, fs_outbound_bytes(&replica->outbound) + rma_bytes, now);
    fs_staleness_update(replica, now);
    if (subscription->state < SUBSCRIPTION_ACCEPTED ||
        replica->phase.state == FABSYNC_STATE_STOPPED)
        return 0;
    unsigned events = replica_is_connected(replica) ? 0 : FABSYNC_EVENT_CONNECTED;
    if (subscription->live && subscription->behind.code != 0)
        return events | note_behind(replica);
    events |= replica->phase.state == FABSYNC_STATE_BEHIND ? FABSYNC_EVENT_BEHIND : 0;
    fs_phase_set(&replica->phase, subscription->live ? FABSYNC_STATE_LIVE : FABSYNC_STATE_SYNCING);
    if (subscription->live || !error_is_lasting(replica->error.code) ||
        replica->error.code == FABSYNC_EKEY || subscription->state == SUBSCRIPTION_RECEIVING)
        replica->error.code = 0;
    return events;
}

static int64_t wall_time_before(uint64_t age_ms)
{
    int64_t now_ms = fs_wall_clock_ms();
    return (now_ms - (int64_t)MIN(age_ms, (uint64_t)now_ms)) * MILLISECOND;
}

/* With the lock held. The fence may have risen since the dial, and would then admit a publisher
 * whose term is not yet in the state folder. */
static int check_term_is_saved(const fabsync_replica *replica, struct error *error)
{
    if (replica->list == NULL || replica->subscription.state >= SUBSCRIPTION_ACCEPTED ||
        replica->store.fence.highest.number == replica->followed_term)
        return 0;
    return FAIL(error, FABSYNC_ECLOSED, "the replica connects again for a new term");
}

static int receive(void *context, struct reader *message, int64_t now, struct error *error)
{
    fabsync_replica *replica = context;
    struct store *store = &replica->store;
    fs_lock(&replica->lock);
    uint64_t serial = store->newest.serial;
    bool was_settled = store_is_settled(store);
    struct term highest = store->fence.highest;
    struct differences_fields before = replica->subscription.verify.differences;
    struct frame frame;
    int result = check_term_is_saved(replica, error);
    while (result == 0 && (result = fs_frame_take(message, &frame, error)) > 0) {
        if (frame.type == FRAME_BEHIND)
            replica->behind_since_ns = wall_time_before(frame.behind.age_ms);
        result = fs_subscription_receive(&replica->subscription, &frame, error);
    }
    if (!terms_are_equal(highest, store->fence.highest))
        atomic_store(&replica->has_term_change, true);
    unsigned events = result == 0 ? update_status(replica, now) : 0;
    bool completed = store->newest.serial != serial;
    if (completed) {
        if (was_settled)
            replica->blocked_since = now;
        fs_replica_apply(replica);
        /* A first version lands in place, and so is never applied. */
        if (serial == 0)
            saving_notify(replica->saving);
        /* With a second copy, the event for an update is raised once it is applied. */
        events |= store->limits.second_copy && serial != 0 ? 0 : FABSYNC_EVENT_VERSION;
    }
    fs_unlock(&replica->lock);
    if (completed)
        fs_condition_broadcast(&replica->changed);
    if ((events & FABSYNC_EVENT_CONNECTED) != 0)
        fs_outbound_note_accepted(&replica->outbound);
    if (differences_are_new(before, replica->subscription.verify.differences))
        fs_log(&replica->settings, FABSYNC_LOG_WARNING,
               "this replica differs from %s/%.100s at offset %" PRIu64 ". " DIFFERENCE_CAUSES,
               replica->server.text, replica->name,
               replica->subscription.verify.differences.offset);
    fs_events_raise(&replica->events, events);
    return result;
}

static int compose(void *context, struct writer *message, int64_t now, struct error *error)
{
    (void)error;
    fabsync_replica *replica = context;
    fs_lock(&replica->lock);
    if (message != NULL)
        fs_subscription_output(&replica->subscription, message);
    update_status(replica, now);
    fs_unlock(&replica->lock);
    return 0;
}

static enum attempt_outcome outcome_of_end(const struct subscription *subscription,
                                           const struct error *why)
{
    if (subscription->live)
        return ATTEMPT_WORKED;
    bool is_about_dataset = why->code == FABSYNC_ENOENT || why->code == FABSYNC_EBUSY ||
                            why->code == FABSYNC_ECHANGED || why->code == FABSYNC_EIO;
    bool is_about_term = why->code == FABSYNC_EDEPOSED || why->code == FABSYNC_ECONFLICT;
    if (is_about_dataset || is_about_term || error_is_lasting(why->code))
        return ATTEMPT_REFUSED;
    return subscription->state == SUBSCRIPTION_OPENING ? ATTEMPT_PROBING : ATTEMPT_UNPROVEN;
}

static enum attempt_outcome unsubscribe(void *context, const struct error *why)
{
    fabsync_replica *replica = context;
    enum attempt_outcome outcome = outcome_of_end(&replica->subscription, why);
    if (outcome == ATTEMPT_WORKED)
        replica->logged.text[0] = '\0';
    fs_lock(&replica->lock);
    replica->other_rma_bytes += replica->subscription.rma_bytes;
    fs_staleness_on_disconnect(replica);
    fs_subscription_close(&replica->subscription);
    bool was_connected = replica_is_connected(replica);
    bool is_loss = was_connected && !replica->is_closing;
    if (was_connected)
        fs_phase_set(&replica->phase, FABSYNC_STATE_DISCONNECTED);
    if (is_loss)
        set_error(replica, why);
    replica->meter.rate = 0;
    fs_unlock(&replica->lock);
    fs_events_raise(&replica->events, is_loss ? FABSYNC_EVENT_PEER_LOST : 0);
    return outcome;
}

static void report_failed_round(void *context, const struct error *failure)
{
    fabsync_replica *replica = context;
    fs_lock(&replica->lock);
    set_error(replica, failure);
    replica->finished = replica_is_once(replica);
    if (replica->list != NULL)
        fs_source_list_on_failure(replica->list, replica->followed, failure);
    fs_condition_broadcast(&replica->changed);
    fs_unlock(&replica->lock);
    /* An error that repeats is warned of once. One that acquire returns needs no warning. */
    bool fails_acquire = error_is_lasting(failure->code) || replica_is_once(replica);
    bool warns = !fails_acquire && strcmp(replica->logged.text, failure->text) != 0;
    replica->logged = *failure;
    fs_events_raise(&replica->events, fails_acquire ? FABSYNC_EVENT_ERROR : 0);
    fs_log(&replica->settings, warns ? FABSYNC_LOG_WARNING : FABSYNC_LOG_DEBUG, "%s",
           replica->error.text);
}

static bool may_reconnect(void *context)
{
    const fabsync_replica *replica = context;
    return replica->subscription.live && !replica_is_once(replica);
}

const struct outbound_handler fs_publisher_connection = {
    .peer_prefix = "",
    .begin = subscribe,
    .receive = receive,
    .compose = compose,
    .end = unsubscribe,
    .round_failed = report_failed_round,
    .may_reconnect = may_reconnect,
};
