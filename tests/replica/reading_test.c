/* Views, changed ranges, status and events. */
#include "../support/checked_data.h"
#include "../support/pair.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

TestSuite(reading, .init = prepare_pair, .fini = close_pair);

Test(reading, held_view_stays_as_it_is_while_newer_versions_count_as_replicated)
{
    connect_pair();
    const fabsync_view *held = acquire_version(pair.replica, 1);
    uint8_t first = pair.data[0];
    for (int i = 1; i <= 3; i++)
        ASSERT_OK(
            fabsync_wait_replicated(pair.dataset, commit_fill(0, 10, first + i), 1, PATIENCE_MS));
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, held->serial, -1, &view), FABSYNC_EHELD, "release");
    cr_assert_eq(*(const uint8_t *)held->data, first);
    fabsync_release(held);
    ASSERT_OK(fabsync_acquire(pair.replica, 0, 0, &view));
    cr_assert_eq(view->version, 4);
    fabsync_release(view);
}

Test(reading, view_outlives_its_replica_and_the_server)
{
    connect_pair();
    const fabsync_view *view = acquire_version(pair.replica, 1);
    fabsync_replica_close(pair.replica);
    fabsync_server_close(pair.server);
    pair.replica = NULL;
    pair.server = NULL;
    cr_assert_eq(memcmp(view->data, pair.data, DATA_SIZE), 0);
    fabsync_release(view);
}

static void *wait_for_a_version(void *result)
{
    const fabsync_view *view;
    *(int *)result = fabsync_acquire(pair.replica, UINT64_MAX, -1, &view);
    return NULL;
}

static void *wait_for_replicas(void *result)
{
    *(int *)result = fabsync_wait_replicated(pair.dataset, 1, 2, -1);
    return NULL;
}

Test(reading, stop_ends_waits_now_and_later)
{
    connect_pair();
    pthread_t threads[2];
    int results[2];
    pthread_create(&threads[0], NULL, wait_for_a_version, &results[0]);
    pthread_create(&threads[1], NULL, wait_for_replicas, &results[1]);
    assert_holds(pair.replica, commit_fill(0, 1, 1), pair.data, DATA_SIZE);
    fabsync_replica_stop(pair.replica);
    fabsync_server_stop(pair.server);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(results[i], FABSYNC_ECLOSED);
    }
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, 0, -1, &view), FABSYNC_ECLOSED, "stopped");
    ASSERT_FAILS(fabsync_write(pair.dataset, 0, "x", 1), FABSYNC_ECLOSED, "stopped");
    cr_assert_eq(replica_status(pair.replica).state, FABSYNC_STATE_STOPPED);
    cr_assert_eq(dataset_status().state, FABSYNC_STATE_STOPPED);
}

static void assert_changes(const fabsync_view *view, uint64_t since, const fabsync_range *expected,
                           size_t expected_count)
{
    const fabsync_range *ranges;
    size_t count;
    ASSERT_OK(fabsync_changes(view, since, &ranges, &count));
    cr_assert_eq(count, expected_count);
    cr_assert(count == 0 || memcmp(ranges, expected, count * sizeof *ranges) == 0);
}

Test(reading, changes_cover_the_versions_that_a_reader_skipped)
{
    connect_pair();
    static const fabsync_range writes[] = {{5000, 7}, {10, 20}, {25, 10}};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        fabsync_release(
            acquire_version(pair.replica, commit_fill(writes[i].offset, writes[i].length, 1)));
    const fabsync_view *view = acquire_version(pair.replica, 4);
    assert_changes(view, view->serial, NULL, 0);
    assert_changes(view, view->serial - 1, &writes[2], 1);
    assert_changes(view, view->serial - 3, (fabsync_range[]){{10, 25}, {5000, 7}}, 2);
    assert_changes(view, 0, &(fabsync_range){0, DATA_SIZE}, 1);
    fabsync_release(view);
}

struct reader {
    pthread_t thread;
    uint64_t last_version;
    bool sound;
};

static void *read_without_pause(void *argument)
{
    struct reader *reader = argument;
    reader->sound = true;
    for (uint64_t version = 0, checksum; reader->sound && version < reader->last_version;) {
        const fabsync_view *view;
        int result = fabsync_acquire(pair.replica, 0, PATIENCE_MS, &view);
        if (result == FABSYNC_EHELD) /* another reader lost the processor for a second */
            continue;
        reader->sound = result == 0 && view->version >= version && is_whole(view, &checksum);
        version = result == 0 ? view->version : 0;
        fabsync_release(view);
    }
    return NULL;
}

Test(reading, overlapping_readers_see_whole_versions_and_starve_nobody)
{
    enum {
        COMMITS = 3000
    };
    struct checked_data data;
    struct reader readers[3];
    pair.options.budget = MIB;
    publish_pair(NULL);
    ASSERT_OK(checked_publish(&data, pair.server, "checked", 4 * MIB, 1));
    pair.replica = subscribe_to("checked");
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        readers[i].last_version = 1 + COMMITS;
        pthread_create(&readers[i].thread, NULL, read_without_pause, &readers[i]);
    }
    for (size_t i = 0; i < COMMITS; i++) {
        if (i % 500 == 499) {
            ASSERT_OK(checked_resize(&data, 4 * MIB + i * KIB));
            continue;
        }
        ASSERT_OK(checked_change_anywhere(&data, i % 50 == 0 ? 2 * MIB : 64));
        ASSERT_OK(checked_commit(&data));
        if (i % 300 == 0)
            ASSERT_OK(fabsync_wait_replicated(data.dataset, data.version, 1, PATIENCE_MS));
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        pthread_join(readers[i].thread, NULL);
        cr_assert(readers[i].sound);
    }
    fabsync_unpublish(data.dataset);
    free(data.bytes);
}

Test(reading, status_of_both_sides_agrees)
{
    connect_pair();
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, commit_fill(0, 9, 1), 1, PATIENCE_MS));
    fabsync_status statuses[] = {replica_status(pair.replica), dataset_status(),
                                 FABSYNC_STATUS_INIT};
    ASSERT_OK(fabsync_dataset_replica_status(pair.dataset, 0, &statuses[2]));
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        const fabsync_status *status = &statuses[i];
        cr_assert(status->state == FABSYNC_STATE_LIVE && status->version == 2 && status->lag == 0 &&
                      status->size == DATA_SIZE && status->epoch == statuses[0].epoch &&
                      status->error == 0 && status->copy_total == 0 && status->since_ns > 0,
                  "status %zu", i);
        cr_assert(status->wire_bytes > DATA_SIZE && status->wire_bytes < DATA_SIZE + 4 * KIB);
        cr_assert_str_eq(status->provider, test_provider());
        ASSERT_CONTAINS(status->provider_reason, "by name");
        ASSERT_CONTAINS(status->peer, test_host());
    }
    cr_assert_eq(statuses[1].replicas, 1);
    cr_assert_eq(fabsync_dataset_replica_status(pair.dataset, 1, &statuses[2]), FABSYNC_ENOENT);
    WAIT_UNTIL(dataset_status().bytes_per_second > 0 &&
               replica_status(pair.replica).bytes_per_second > 0);
}

Test(reading, replica_that_cannot_take_more_shows_its_lag)
{
    connect_pair();
    const fabsync_view *held = acquire_version(pair.replica, 1);
    /* The sixth fills what a replica stages behind a held view. */
    for (int i = 0; i < 6; i++)
        ASSERT_OK(
            fabsync_wait_replicated(pair.dataset, commit_fill(0, DATA_SIZE, i), 1, PATIENCE_MS));
    commit_fill(0, 1, 7);
    uint64_t version = commit_fill(0, 1, 8);
    WAIT_UNTIL(replica_status(pair.replica).lag == 2);
    cr_assert_eq(dataset_status().lag, 2);
    fabsync_release(held);
    assert_holds(pair.replica, version, pair.data, DATA_SIZE);
}

static void await_on_descriptor(fabsync_events *events, unsigned wanted)
{
    struct pollfd readable = {.events = POLLIN};
    ASSERT_OK(fabsync_events_fd(events, &readable.fd));
    for (unsigned seen = 0; (seen & wanted) != wanted;) {
        cr_assert_eq(poll(&readable, 1, PATIENCE_MS), 1);
        unsigned taken = fabsync_events_take(events);
        cr_assert_neq(taken, 0);
        seen |= taken;
    }
}

Test(reading, descriptors_tell_of_versions_acknowledgements_and_lost_peers)
{
    connect_pair();
    fabsync_events *replica = fabsync_replica_events(pair.replica);
    fabsync_events *dataset = fabsync_dataset_events(pair.dataset);
    await_on_descriptor(replica, FABSYNC_EVENT_CONNECTED | FABSYNC_EVENT_VERSION);
    await_on_descriptor(dataset, FABSYNC_EVENT_CONNECTED | FABSYNC_EVENT_ACKNOWLEDGED);
    uint64_t version = commit_fill(0, 1, 1);
    await_on_descriptor(replica, FABSYNC_EVENT_VERSION);
    const fabsync_view *view;
    ASSERT_OK(fabsync_acquire(pair.replica, 1, 0, &view));
    fabsync_release(view);
    await_on_descriptor(dataset, FABSYNC_EVENT_ACKNOWLEDGED);
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, version, 1, 0));
    fabsync_server_stop(pair.server);
    await_on_descriptor(replica, FABSYNC_EVENT_PEER_LOST);
    await_on_descriptor(dataset, FABSYNC_EVENT_PEER_LOST);
}

Test(reading, a_version_that_a_view_kept_from_an_event_loop_is_announced_again)
{
    connect_pair();
    fabsync_events *events = fabsync_replica_events(pair.replica);
    await_on_descriptor(events, FABSYNC_EVENT_VERSION);
    const fabsync_view *held = acquire_version(pair.replica, 1);
    commit_fill(0, 1, 1);
    await_on_descriptor(events, FABSYNC_EVENT_VERSION);
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, 1, 0, &view), FABSYNC_ETIMEDOUT, "still held");
    fabsync_release(held);
    await_on_descriptor(events, FABSYNC_EVENT_VERSION);
    ASSERT_OK(fabsync_acquire(pair.replica, 1, 0, &view));
    fabsync_release(view);
}

Test(reading, announced_version_can_be_had_without_waiting)
{
    enum {
        SIZE = 40 * MIB
    };
    publish_pair(NULL);
    uint8_t *bytes = calloc(1, SIZE);
    fabsync_dataset *dataset;
    ASSERT_OK(fabsync_publish(pair.server, "large", bytes, SIZE, &dataset));
    pair.replica = subscribe_to("large");
    for (uint64_t version = 1; version <= 3; version++) {
        await_on_descriptor(fabsync_replica_events(pair.replica), FABSYNC_EVENT_VERSION);
        const fabsync_view *view;
        ASSERT_OK(fabsync_acquire(pair.replica, version - 1, 0, &view));
        fabsync_release(view);
        ASSERT_OK(fabsync_will_write(dataset, 0, SIZE));
        ASSERT_OK(fabsync_commit(dataset, NULL));
    }
    fabsync_unpublish(dataset);
    free(bytes);
}

static atomic_uint_fast64_t version_in_callback;
static atomic_int subscriptions_logged;

static void acquire_in_callback(void *replica, unsigned events)
{
    const fabsync_view *view;
    if ((events & FABSYNC_EVENT_VERSION) != 0 && fabsync_acquire(replica, 0, -1, &view) == 0) {
        atomic_store(&version_in_callback, view->version);
        fabsync_release(view);
    }
}

static void count_subscriptions(void *count, int level, const char *message)
{
    if (level == FABSYNC_LOG_INFO && strstr(message, "subscribed to \"data\"") != NULL)
        atomic_fetch_add((atomic_int *)count, 1);
}

Test(reading, callbacks_get_events_and_the_log)
{
    pair.options.log = count_subscriptions;
    pair.options.log_context = &subscriptions_logged;
    connect_pair();
    cr_assert_eq(atomic_load(&subscriptions_logged), 1);
    fabsync_events *events = fabsync_replica_events(pair.replica);
    ASSERT_OK(fabsync_events_set_callback(events, acquire_in_callback, pair.replica));
    WAIT_UNTIL(atomic_load(&version_in_callback) == 1);
    commit_fill(0, DATA_SIZE, 1);
    WAIT_UNTIL(atomic_load(&version_in_callback) == 2);
    ASSERT_FAILS(fabsync_events_set_callback(events, acquire_in_callback, NULL), FABSYNC_EINVAL,
                 "already");
}
