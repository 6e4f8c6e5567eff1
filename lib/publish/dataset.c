/* Publishing and unpublishing a dataset, and waiting for its replicas. */
#include "publish/dataset.h"

#include "fabric/link.h"
#include "publish/commit.h"
#include "publish/dataset_saving.h"
#include "publish/dataset_term.h"
#include "publish/replication_service.h"
#include "publish/shadow.h"
#include "publish/snapshot_reader.h"

#include <inttypes.h>
#include <stdlib.h>

static void destroy(fabsync_dataset *dataset)
{
    fs_saving_close(dataset->saving);
    fs_trigger_close(server_scheduler(dataset->server), &dataset->trigger);
    fs_events_free(&dataset->events);
    fs_publisher_free(&dataset->publisher);
    fs_shadow_close(dataset->shadow);
    fs_image_free(&dataset->promoted);
    fs_condition_destroy(&dataset->changed);
    fs_mutex_destroy(&dataset->lock);
    free(dataset);
}

static fabsync_dataset *create(struct dataset_table *table, const struct publication *publication,
                               uint64_t epoch)
{
    const char *name = publication->name;
    fabsync_server *server = table->server;
    fabsync_dataset *dataset = calloc(1, sizeof *dataset + strlen(name) + 1);
    if (dataset == NULL)
        return NULL;
    memcpy(dataset->name, name, strlen(name) + 1);
    dataset->server = server;
    dataset->table = table;
    dataset->visibility = publication->is_internal ? DATASET_INTERNAL : DATASET_RESERVED;
    dataset->spin.is_endless = settings_spin(&server->settings);
    dataset->data = publication->data;
    fs_events_init(&dataset->events, &server->settings);
    dataset->events.group = &table->callbacks;
    fs_mutex_init(&dataset->lock);
    fs_condition_init(&dataset->changed);
    fs_phase_set(&dataset->phase, FABSYNC_STATE_LIVE);
    struct tuning tuning = fs_tuning(server->settings.budget, SOURCE_SLOTS * SLOT_SIZE,
                                     server->settings.max_write_wait);
    tuning.verify_rate = publication->is_internal ? 0 : server->settings.verify_rate;
    fs_publisher_init(&dataset->publisher, &tuning, publication->data, publication->size, epoch);
    dataset->publisher.term = publication->term;
    dataset->publisher.committed_at = fs_now();
    return dataset;
}

static int add_to_table(struct dataset_table *table, fabsync_dataset *dataset)
{
    if (atomic_load(&table->server->stopped))
        return FAIL_STOPPED();
    if (dataset->visibility != DATASET_INTERNAL && fs_dataset_table_has(table, dataset->name))
        return FAIL_CALL(FABSYNC_EEXIST,
                         "a dataset named \"%.200s\" is published already; unpublish or replace "
                         "it, or choose another name",
                         dataset->name);
    fs_dataset_table_add(table, dataset);
    return 0;
}

int fs_dataset_reserve(struct dataset_table *table, const struct publication *publication,
                       fabsync_dataset **dataset)
{
    *dataset = NULL;
    uint64_t epoch;
    if (fs_name_check(publication->name, strlen(publication->name), fs_last_error()) != 0 ||
        fs_dataset_check_buffer(table->server, publication->data, publication->size) != 0 ||
        fs_random(&epoch, fs_last_error()) != 0)
        return fs_last_error()->code;
    fabsync_dataset *created = create(table, publication, epoch);
    if (created == NULL)
        return FAIL_NO_MEMORY(fs_last_error());
    int result = 0;
    if (!publication->is_internal && (table->server->settings.flags & FABSYNC_TRACK_WRITES) != 0)
        result = fs_shadow_open(created);
    if (result != 0)
        goto destroy;
    fs_lock(&table->lock);
    result = add_to_table(table, created);
    fs_unlock(&table->lock);
    if (result != 0)
        goto destroy;
    /* This comes last, as a term that is on the disk cannot be taken back. */
    result = publication->is_internal ? 0 : fs_dataset_saving_begin(created, publication->saving);
    if (result != 0)
        goto remove;
    *dataset = created;
    return 0;

remove:
    fs_lock(&table->lock);
    fs_dataset_table_remove(table, created);
    fs_unlock(&table->lock);
destroy:
    destroy(created);
    return result;
}

void fs_dataset_offer(fabsync_dataset *dataset)
{
    if (dataset->visibility == DATASET_INTERNAL)
        return;
    if (dataset->saving != NULL)
        fs_dataset_saving_resume(dataset);
    fs_lock(&dataset->table->lock);
    dataset->visibility = DATASET_PUBLIC;
    fs_unlock(&dataset->table->lock);
    dataset_table_announce(dataset->table);
}

int fs_dataset_publish(struct dataset_table *table, const struct publication *publication,
                       fabsync_dataset **dataset)
{
    int result = fs_dataset_reserve(table, publication, dataset);
    if (*dataset != NULL)
        fs_dataset_offer(*dataset);
    return result;
}

int fabsync_publish(fabsync_server *server, const char *name, void *data, size_t size,
                    fabsync_dataset **dataset)
{
    if (server == NULL || name == NULL || dataset == NULL)
        return FAIL_NULL_ARGUMENT();
    *dataset = NULL;
    if (settings_are_inherited(&server->settings))
        return FAIL_INHERITED();
    struct publication publication = {name, data, size, server->settings.term};
    return fs_dataset_publish(server_context(server, &fs_replication_service), &publication,
                              dataset);
}

void fs_dataset_stop(fabsync_dataset *dataset)
{
    fs_lock(&dataset->lock);
    fs_phase_set(&dataset->phase, FABSYNC_STATE_STOPPED);
    fs_condition_broadcast(&dataset->changed);
    fs_unlock(&dataset->lock);
}

void fabsync_unpublish(fabsync_dataset *dataset)
{
    if (dataset == NULL || settings_are_inherited(&dataset->server->settings))
        return;
    struct dataset_table *table = dataset->table;
    fs_lock(&table->lock);
    fs_dataset_table_remove(table, dataset);
    fs_snapshot_readers_detach(dataset);
    fs_unlock(&table->lock);
    if (dataset->visibility == DATASET_PUBLIC)
        dataset_table_announce(table);
    fs_dataset_stop(dataset);
    fs_events_join(&dataset->events);

    fs_lock(&dataset->lock);
    dataset->withdrawn = true;
    dataset->grace_ends = fs_now() + BUFFER_GRACE;
    dataset_wake(dataset);
    while (dataset->publisher.sessions.count > 0)
        fs_condition_wait(&dataset->changed, &dataset->lock, NEVER);
    fs_unlock(&dataset->lock);
    destroy(dataset);
}

static int fail_not_replicated(const fabsync_dataset *dataset, uint64_t version, unsigned replicas)
{
    const struct publisher *publisher = &dataset->publisher;
    if (version > publisher->version)
        return FAIL_CALL(FABSYNC_ETIMEDOUT,
                         "version %" PRIu64
                         " of \"%.200s\" has not been committed: the latest is %" PRIu64,
                         version, dataset->name, publisher->version);
    unsigned connected = 0;
    FOR_EACH_SESSION (session, publisher)
        connected += session_is_replica(session);
    return FAIL_CALL(
        FABSYNC_ETIMEDOUT,
        "%u of the %u replicas asked for hold version %" PRIu64
        " of \"%.200s\", and %u are connected; %s",
        fs_publisher_replicated(publisher, version), replicas, version, dataset->name, connected,
        dataset->conflicts > 0 ? "replicas know another publisher with the same term, so promote "
                                 "the copy that should count to a higher one"
                               : "the dataset's status says where each is");
}

/* The caller holds the lock. */
static int await_replicated(fabsync_dataset *dataset, uint64_t version, unsigned replicas,
                            int64_t deadline)
{
    while (!dataset_is_stopped(dataset)) {
        if (dataset->publisher.deposed_by != 0)
            return fs_dataset_explain_deposed(dataset, fs_last_error());
        if (fs_publisher_replicated(&dataset->publisher, version) >= replicas)
            return 0;
        if (fs_now() >= deadline)
            return fail_not_replicated(dataset, version, replicas);
        fs_condition_await(&dataset->changed, &dataset->lock, &dataset->spin, deadline);
    }
    return FAIL_STOPPED();
}

int fabsync_wait_replicated(fabsync_dataset *dataset, uint64_t version, unsigned replicas,
                            int timeout_ms)
{
    if (dataset == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&dataset->server->settings))
        return FAIL_INHERITED();
    int64_t deadline = fs_deadline(timeout_ms);
    fs_lock(&dataset->lock);
    int result = await_replicated(dataset, version, replicas, deadline);
    fs_unlock(&dataset->lock);
    return result;
}

fabsync_events *fabsync_dataset_events(fabsync_dataset *dataset)
{
    return dataset != NULL ? &dataset->events : NULL;
}
