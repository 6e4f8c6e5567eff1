/* A server's replicas by their lasting names. */
#include "publish/named_replicas.h"

#include "base/text.h"
#include "publish/dataset_status.h"
#include "publish/replication_service.h"

#include <stdlib.h>

static uint64_t hash_of(const fabsync_dataset *dataset)
{
    return fs_hash_key(dataset->name, strlen(dataset->name), dataset->server->id);
}

static bool is_of(const struct named_replica *replica, const fabsync_dataset *dataset)
{
    return replica->is_of_file == dataset_is_served_file(dataset) &&
           strcmp(replica->dataset_name, dataset->name) == 0;
}

/* NULL if there is no memory. */
static struct named_replica *find_or_add(struct named_replicas *replicas,
                                         const fabsync_dataset *dataset, const char *name)
{
    uint64_t hash = hash_of(dataset);
    FOR_EACH_WITH_HASH (node, &replicas->by_dataset, hash) {
        struct named_replica *replica = CONTAINER_OF(node, struct named_replica, by_dataset);
        if (strcmp(replica->name, name) == 0 && is_of(replica, dataset))
            return replica;
    }
    struct named_replica *replica = calloc(1, sizeof *replica + strlen(dataset->name) + 1);
    if (replica == NULL)
        return NULL;
    memcpy(replica->name, name, strlen(name) + 1);
    memcpy(replica->dataset_name, dataset->name, strlen(dataset->name) + 1);
    replica->is_of_file = dataset_is_served_file(dataset);
    replica->number = ++replicas->last_number;
    list_append(&replicas->all, &replica->node);
    fs_hash_table_add(&replicas->by_dataset, &replica->by_dataset, hash);
    return replica;
}

int fs_named_replicas_join(struct named_replicas *replicas, struct subscriber *subscriber,
                           struct error *error)
{
    fabsync_dataset *dataset = subscriber->dataset;
    struct session *session = &subscriber->session;
    fs_named_replicas_expire(replicas, fs_now());
    struct named_replica *replica = find_or_add(replicas, dataset, session->replica_name);
    if (replica == NULL)
        return FAIL_NO_MEMORY(error);
    /* A replica that reconnects stays stale until it has acknowledged a version. */
    fs_lock(&dataset->lock);
    if (replica->down_node.list != NULL && session->staleness.shown == 0)
        staleness_note(&session->staleness, replica->stale_since);
    fs_unlock(&dataset->lock);
    list_remove(&replica->down_node);
    list_append(&replica->subscribers, &subscriber->named_node);
    subscriber->named = replica;
    return 0;
}

void fs_named_replicas_leave(struct named_replicas *replicas, struct subscriber *subscriber,
                             const struct error *why, int64_t now)
{
    struct named_replica *replica = subscriber->named;
    const struct session *session = &subscriber->session;
    list_remove(&subscriber->named_node);
    if (replica->subscribers.count > 0)
        return;
    fs_lock(&subscriber->dataset->lock);
    replica->stale_since = MIN(staleness_since(&session->staleness, session->publisher), now);
    replica->version = session->acked_version;
    fs_unlock(&subscriber->dataset->lock);
    replica->down_at = now;
    replica->phase = (struct phase){0};
    fs_phase_set(&replica->phase, FABSYNC_STATE_DISCONNECTED);
    fs_error_set(&replica->why_down, why->code, "%s left: %s", subscriber->inbound->peer.text,
                 why->text);
    list_append(&replicas->down, &replica->down_node);
    fs_named_replicas_expire(replicas, now);
}

void fs_named_replicas_expire(struct named_replicas *replicas, int64_t now)
{
    FOR_EACH_IN_LIST (replica, &replicas->down, struct named_replica, down_node) {
        if (replicas->down.count <= DOWN_REPLICA_LIMIT &&
            now < replica->down_at + DOWN_REPLICA_TIME)
            return;
        list_remove(&replica->node);
        list_remove(&replica->down_node);
        fs_hash_table_remove(&replicas->by_dataset, &replica->by_dataset);
        free(replica);
    }
}

void fs_named_replicas_free(struct named_replicas *replicas)
{
    fs_named_replicas_expire(replicas, NEVER);
    fs_hash_table_free(&replicas->by_dataset);
}

int64_t fs_down_replicas_stale_since(const struct named_replicas *replicas,
                                     const fabsync_dataset *dataset)
{
    int64_t since = NEVER;
    FOR_EACH_WITH_HASH (node, &replicas->by_dataset, hash_of(dataset)) {
        const struct named_replica *replica = CONTAINER_OF(node, struct named_replica, by_dataset);
        if (replica->subscribers.count == 0 && is_of(replica, dataset))
            since = MIN(since, replica->stale_since);
    }
    return since;
}

static fabsync_status status_while_down(const struct named_replica *replica)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    status.state = replica->phase.state;
    status.since_ns = replica->phase.since_ns;
    status.version = replica->version;
    status.stale_ns = stale_time(replica->stale_since, fs_now());
    fs_status_set_error(&status, &replica->why_down);
    fs_text_copy(status.replica_name, sizeof status.replica_name, replica->name);
    return status;
}

fabsync_status fs_status_of_named_replica(const struct named_replica *replica)
{
    if (replica->subscribers.count == 0)
        return status_while_down(replica);
    fabsync_status stalest = {.stale_ns = -1};
    FOR_EACH_IN_LIST (subscriber, &replica->subscribers, struct subscriber, named_node) {
        fs_lock(&subscriber->dataset->lock);
        fabsync_status status = fs_status_of_session(subscriber->dataset, &subscriber->session);
        fs_unlock(&subscriber->dataset->lock);
        if (status.stale_ns > stalest.stale_ns)
            stalest = status;
    }
    stalest.replicas = replica->subscribers.count;
    return stalest;
}
