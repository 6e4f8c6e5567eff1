/* The status of a dataset, and of each of its replicas as the publisher sees it. */
#include "publish/dataset_status.h"

#include "base/text.h"
#include "publish/dataset_saving.h"
#include "publish/dataset_term.h"
#include "publish/replication_service.h"
#include "publish/shadow.h"

static void add_session(fabsync_status *status, struct session *session)
{
    const struct meter *meter = &subscriber_of(session)->meter;
    status->lag = MAX(status->lag, session->publisher->version - session->acked_version);
    status->flags |= session->too_slow ? FABSYNC_STATUS_TOO_SLOW : 0;
    status->flags |= session->verifier.found.is_present != 0 ? FABSYNC_STATUS_DIFFERS : 0;
    status->verified_bytes += session->verifier.bytes;
    status->differences += session->verifier.found.count;
    status->wire_bytes += meter->total;
    status->bytes_per_second += meter->rate;
    if (session->state == SESSION_SENDING) {
        status->copy_done += MIN(session->transfer.done, session->transfer.total);
        status->copy_total += session->transfer.total;
    }
}

/* A `provider` of NULL stands for the server's best. */
static void describe(fabsync_status *status, struct phase phase, const struct provider *provider,
                     const char *peer, fabsync_server *server)
{
    status->state = phase.state;
    status->since_ns = phase.since_ns;
    fs_text_copy(status->peer, sizeof status->peer, peer);
    fs_lock(&server->status_lock);
    fs_text_copy(status->provider, sizeof status->provider,
                 (provider != NULL ? provider : server->best_provider)->name);
    fs_text_copy(status->provider_reason, sizeof status->provider_reason, server->provider_reason);
    fs_unlock(&server->status_lock);
}

static void describe_behind(fabsync_status *status, const struct behind *behind)
{
    if (behind->why.code == 0 || status->state != FABSYNC_STATE_LIVE)
        return;
    status->state = FABSYNC_STATE_BEHIND;
    status->since_ns = fs_wall_time_of(behind->since);
    fs_status_set_error(status, &behind->why);
}

static void describe_term(fabsync_status *status, const fabsync_dataset *dataset)
{
    const struct publisher *publisher = &dataset->publisher;
    status->term = publisher->term;
    status->highest_term = MAX(publisher->term, publisher->deposed_by);
    status->flags |= dataset->conflicts > 0 ? FABSYNC_STATUS_CONFLICT : 0;
    struct error error;
    if (publisher->deposed_by != 0)
        fs_dataset_explain_deposed(dataset, &error);
    else if (dataset->conflicts > 0)
        fs_dataset_explain_conflict(dataset, &error);
    else
        return;
    fs_status_set_error(status, &error);
}

/* One-time readers keep no copy that could go stale. */
static int64_t stalest_since(const fabsync_dataset *dataset)
{
    const struct publisher *publisher = &dataset->publisher;
    int64_t down = fs_down_replicas_stale_since(&dataset->table->named_replicas, dataset);
    int64_t since = MIN(publisher_stale_since(publisher), down);
    FOR_EACH_SESSION (session, publisher)
        if (session_is_replica(session))
            since = MIN(since, session->staleness.since);
    return since;
}

fabsync_status fs_status_of_dataset(const fabsync_dataset *dataset)
{
    fabsync_server *server = dataset->server;
    const struct publisher *publisher = &dataset->publisher;
    fabsync_status own = FABSYNC_STATUS_INIT;
    describe(&own, dataset->phase, NULL, server->listeners.address.text, server);
    fs_status_set_error(&own, &dataset->last_error);
    describe_behind(&own, &publisher->behind);
    own.epoch = publisher->epoch;
    own.version = publisher->version;
    own.size = publisher->size;
    own.wire_bytes = dataset->past_bytes;
    own.verified_bytes = dataset->past_verified_bytes;
    own.differences = dataset->past_differences;
    describe_term(&own, dataset);
    struct stamp newest = fs_dataset_saving_stamp(dataset);
    if (dataset->saving != NULL)
        fs_saving_describe(dataset->saving, &newest, &own);
    if (dataset->shadow != NULL && atomic_load(&dataset->shadow->tracker.compares_all))
        own.flags |= FABSYNC_STATUS_COMPARES_ALL;
    FOR_EACH_SESSION (session, publisher) {
        own.replicas++;
        add_session(&own, session);
    }
    own.stale_ns = stale_time(stalest_since(dataset), fs_now());
    return own;
}

fabsync_status fs_status_of_session(const fabsync_dataset *dataset, struct session *session)
{
    const struct subscriber *subscriber = subscriber_of(session);
    fabsync_status own = FABSYNC_STATUS_INIT;
    describe(&own, subscriber->phase, subscriber->inbound->provider, subscriber->inbound->peer.text,
             dataset->server);
    describe_behind(&own, &dataset->publisher.behind);
    add_session(&own, session);
    own.version = session->acked_version;
    own.epoch = own.version != 0 ? dataset->publisher.epoch : 0;
    own.term = own.version != 0 ? dataset->publisher.term : 0;
    own.highest_term = dataset->publisher.term;
    own.size = session->acked_size;
    own.stale_ns = stale_time(staleness_since(&session->staleness, &dataset->publisher), fs_now());
    fs_text_copy(own.replica_name, sizeof own.replica_name, session->replica_name);
    return own;
}

int fabsync_dataset_status(fabsync_dataset *dataset, fabsync_status *status)
{
    if (dataset == NULL || status == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&dataset->server->settings))
        return FAIL_INHERITED();
    struct dataset_table *table = dataset->table;
    fs_lock(&table->lock);
    fs_named_replicas_expire(&table->named_replicas, fs_now());
    fs_lock(&dataset->lock);
    fabsync_status own = fs_status_of_dataset(dataset);
    fs_unlock(&dataset->lock);
    fs_unlock(&table->lock);
    return fs_status_hand_over(&own, status);
}

/* With the lock held. NULL past the last. */
static struct session *session_at(const fabsync_dataset *dataset, unsigned index)
{
    struct session *session = session_of(dataset->publisher.sessions.first);
    for (unsigned i = 0; i < index && session != NULL; i++)
        session = session_of(session->node.next);
    return session;
}

bool fs_status_of_session_path(struct session *session, size_t index, fabsync_status *status)
{
    const struct inbound *inbound = subscriber_of(session)->inbound;
    struct path_status path;
    if (inbound->bond == NULL)
        return fs_status_narrow_to_only_path(index, status);
    if (!fs_inbound_path_status(inbound, index, &path))
        return false;
    *status = fs_status_of_path(&path);
    return true;
}

/* `path` is NULL for the replica as a whole. */
static int hand_over_replica(fabsync_dataset *dataset, unsigned index, const unsigned *path,
                             fabsync_status *status)
{
    fabsync_status own = FABSYNC_STATUS_INIT;
    fs_lock(&dataset->lock);
    struct session *session = session_at(dataset, index);
    if (session != NULL)
        own = fs_status_of_session(dataset, session);
    bool has_path =
        session != NULL && path != NULL && fs_status_of_session_path(session, *path, &own);
    fs_unlock(&dataset->lock);
    if (session == NULL)
        return FAIL_CALL(FABSYNC_ENOENT, "the dataset has no replica number %u", index);
    return path == NULL || has_path ? fs_status_hand_over(&own, status) : FAIL_NO_PATH(*path);
}

int fabsync_dataset_replica_status(fabsync_dataset *dataset, unsigned index, fabsync_status *status)
{
    if (dataset == NULL || status == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&dataset->server->settings))
        return FAIL_INHERITED();
    return hand_over_replica(dataset, index, NULL, status);
}

int fabsync_dataset_path_status(fabsync_dataset *dataset, unsigned replica_index, unsigned index,
                                fabsync_status *status)
{
    if (dataset == NULL || status == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&dataset->server->settings))
        return FAIL_INHERITED();
    return hand_over_replica(dataset, replica_index, &index, status);
}
