/* The calls on replicas and views, made on a reader of a shared copy. */
#include "scene.h"

#include "base/address.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

TestSuite(reading, .init = open_scene, .fini = close_scene);

Test(reading, a_reader_may_come_before_the_owner)
{
    fabsync_replica *reader = read_share();
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(reader, 0, 0, &view), FABSYNC_ETIMEDOUT, "has no owner");
    fabsync_status status = replica_status(reader);
    cr_assert(status.state == FABSYNC_STATE_CONNECTING && status.error == FABSYNC_ECONNECTION);
    cr_assert_gt(status.stale_ns, 0);

    publish_pair(NULL);
    pair.replica = own_share();
    assert_holds(reader, 1, pair.data, DATA_SIZE);
    status = replica_status(reader);
    cr_assert(status.state == FABSYNC_STATE_LIVE && status.error == 0 && status.version == 1);
    cr_assert(status.size == DATA_SIZE && status.epoch == dataset_status().epoch);
    cr_assert_str_eq(status.peer, fabsync_server_address(pair.server));
    WAIT_UNTIL(replica_status(reader).stale_ns == 0);
    fabsync_replica_close(reader);
}

Test(reading, all_readers_cost_the_publisher_one_replica)
{
    fabsync_replica *readers[] = {connect_share(), read_share(), read_share()};
    uint64_t version = commit_fill(100, 2 * MIB, 7);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        assert_holds(readers[i], version, pair.data, DATA_SIZE);
    assert_holds(pair.replica, version, pair.data, DATA_SIZE);
    cr_assert_eq(dataset_status().replicas, 1);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        cr_assert_eq(replica_status(pair.replica).readers, COUNT_OF(readers) - i);
        fabsync_replica_close(readers[i]);
    }
}

static void assert_gets_acknowledged_versions(void)
{
    fabsync_replica *reader = connect_share();
    for (int i = 0; i < 200; i++) {
        uint64_t version = commit_fill(0, i % 20 == 0 ? DATA_SIZE : 8, i);
        ASSERT_OK(fabsync_wait_replicated(pair.dataset, version, 1, PATIENCE_MS));
        const fabsync_view *view;
        ASSERT_OK(fabsync_acquire(reader, 0, PATIENCE_MS, &view));
        cr_assert(view->version == version && memcmp(view->data, pair.data, DATA_SIZE) == 0);
        fabsync_release(view);
    }
    fabsync_replica_close(reader);
}

Test(reading, a_view_is_never_older_than_what_was_acknowledged)
{
    assert_gets_acknowledged_versions();
}

Test(reading, nor_is_it_with_a_second_copy)
{
    pair.options.flags |= FABSYNC_SECOND_COPY;
    assert_gets_acknowledged_versions();
}

Test(reading, a_held_view_stays_and_holds_up_the_next_version)
{
    fabsync_replica *holder = connect_share();
    fabsync_replica *other = read_share();
    const fabsync_view *held = acquire_version(holder, 1);
    uint8_t before = pair.data[5];
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, commit_fill(5, 1, ~before), 1, PATIENCE_MS));

    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(other, 0, 0, &view), FABSYNC_ETIMEDOUT, "(pid ");
    ASSERT_FAILS(fabsync_acquire(pair.replica, 0, 0, &view), FABSYNC_ETIMEDOUT, "(pid ");
    ASSERT_FAILS(fabsync_acquire(holder, 0, -1, &view), FABSYNC_EHELD, "release them");
    ASSERT_CONTAINS(replica_status(pair.replica).held_by, "(pid ");
    ASSERT_CONTAINS(replica_status(other).held_by, "(pid ");
    cr_assert(replica_status(other).lag == 1 && replica_status(other).stale_ns > 0);
    cr_assert_eq(((const uint8_t *)held->data)[5], before);

    fabsync_release(held);
    assert_holds(other, 2, pair.data, DATA_SIZE);
    cr_assert_str_empty(replica_status(other).held_by);
    fabsync_replica_close(holder);
    fabsync_replica_close(other);
}

Test(reading, the_owners_own_view_holds_up_its_readers)
{
    fabsync_replica *reader = connect_share();
    const fabsync_view *held = acquire_version(pair.replica, 1);
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, commit_fill(5, 9, 1), 1, PATIENCE_MS));
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(reader, 0, 0, &view), FABSYNC_ETIMEDOUT, "the owner still holds");
    fabsync_release(held);
    assert_holds(reader, 2, pair.data, DATA_SIZE);
    fabsync_replica_close(reader);
}

Test(reading, with_a_second_copy_a_held_view_stops_no_version)
{
    pair.options.flags |= FABSYNC_SECOND_COPY;
    fabsync_replica *holder = connect_share();
    fabsync_replica *other = read_share();
    const fabsync_view *held = acquire_version(holder, 1);
    uint8_t *first = malloc(DATA_SIZE);
    memcpy(first, pair.data, DATA_SIZE);
    for (int i = 0; i < 6; i++)
        assert_holds(other, commit_fill(0, i % 2 == 0 ? 9 : DATA_SIZE, i), pair.data, DATA_SIZE);
    ASSERT_CONTAINS(replica_status(other).held_by, "(pid ");
    cr_assert_arr_eq(held->data, first, DATA_SIZE);
    fabsync_release(held);
    for (int i = 0; i < 3; i++)
        assert_holds(holder, commit_fill(0, 1, 90 + i), pair.data, DATA_SIZE);
    free(first);
    fabsync_replica_close(holder);
    fabsync_replica_close(other);
}

Test(reading, changes_cover_the_versions_that_a_reader_skipped)
{
    fabsync_replica *reader = connect_share();
    const fabsync_view *view = acquire_version(reader, 1);
    uint64_t since = view->serial;
    fabsync_release(view);
    assert_holds(pair.replica, commit_fill(MIB, 64, 1), pair.data, DATA_SIZE);
    view = acquire_version(reader, commit_fill(128, 64, 2));
    const fabsync_range *ranges;
    size_t count;
    ASSERT_OK(fabsync_changes(view, since, &ranges, &count));
    cr_assert(count == 2 && ranges[0].offset == 128 && ranges[0].length == 64);
    cr_assert(ranges[1].offset == MIB && ranges[1].length == 64);
    ASSERT_OK(fabsync_changes(view, view->serial, &ranges, &count));
    cr_assert_eq(count, 0);
    ASSERT_OK(fabsync_changes(view, 0, &ranges, &count));
    cr_assert(count == 1 && ranges[0].length == DATA_SIZE);
    fabsync_release(view);
    fabsync_replica_close(reader);
}

static uint64_t shared_bytes(void)
{
    MUST("echo used bytes=$(du -sB1 %s)", share.folder);
    return field(said, "bytes");
}

Test(reading, the_dataset_may_grow_and_shrink_and_memory_follows)
{
    fabsync_replica *reader = connect_share();
    uint8_t *large = calloc(40, MIB);
    static const size_t sizes[] = {40 * MIB, 10, 0, 9 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t version;
        if (i == 0) {
            ASSERT_OK(fabsync_replace(pair.dataset, large, sizes[i], &version));
        } else {
            ASSERT_OK(fabsync_resize(pair.dataset, sizes[i]));
            memset(large + sizes[i - 1], 5, sizes[i] - MIN(sizes[i], sizes[i - 1]));
            ASSERT_OK(fabsync_commit(pair.dataset, &version));
        }
        assert_holds(reader, version, large, sizes[i]);
        WAIT_UNTIL(shared_bytes() < sizes[i] + 4 * MIB);
        cr_assert_geq(shared_bytes(), sizes[i]);
    }
    fabsync_unpublish(pair.dataset);
    free(large);
    fabsync_replica_close(reader);
}

static unsigned await_events(fabsync_events *events, unsigned wanted)
{
    struct pollfd polled = {.events = POLLIN};
    ASSERT_OK(fabsync_events_fd(events, &polled.fd));
    unsigned seen = 0;
    while ((seen & wanted) != wanted) {
        cr_assert_eq(poll(&polled, 1, PATIENCE_MS), 1, "only the events %u came", seen);
        seen |= fabsync_events_take(events);
    }
    return seen;
}

Test(reading, events_tell_of_versions_and_of_the_owner_and_its_publisher)
{
    fabsync_replica *reader = read_share();
    fabsync_events *events = fabsync_replica_events(reader);
    publish_pair(NULL);
    pair.replica = own_share();
    await_events(events, FABSYNC_EVENT_CONNECTED | FABSYNC_EVENT_VERSION);
    for (int i = 0; i < 50; i++) {
        uint64_t version = commit_fill(0, 8, i);
        await_events(events, FABSYNC_EVENT_VERSION);
        cr_assert_eq(replica_status(reader).version, version);
    }
    cr_assert_eq(fabsync_events_take(events), 0);

    fabsync_replica_close(pair.replica);
    await_events(events, FABSYNC_EVENT_PEER_LOST);
    ASSERT_CONTAINS(replica_status(reader).error_text, "has no owner");
    pair.replica = own_share();
    await_events(events, FABSYNC_EVENT_CONNECTED);
    fabsync_server_stop(pair.server);
    await_events(events, FABSYNC_EVENT_PEER_LOST);
    ASSERT_CONTAINS(replica_status(reader).error_text, fabsync_server_address(pair.server));
    fabsync_replica_close(reader);
}

Test(reading, the_owner_hears_again_of_a_version_that_a_reader_held_up)
{
    fabsync_replica *reader = connect_share();
    fabsync_events *events = fabsync_replica_events(pair.replica);
    await_events(events, FABSYNC_EVENT_VERSION);
    const fabsync_view *held = acquire_version(reader, 1);
    commit_fill(0, 1, 1);
    await_events(events, FABSYNC_EVENT_VERSION);
    const fabsync_view *view;
    cr_assert_eq(fabsync_acquire(pair.replica, held->serial, 0, &view), FABSYNC_ETIMEDOUT);
    fabsync_release(held);
    await_events(events, FABSYNC_EVENT_VERSION);
    ASSERT_OK(fabsync_acquire(pair.replica, 0, 0, &view));
    cr_assert_eq(view->version, 2);
    fabsync_release(view);
    fabsync_replica_close(reader);
}

static _Atomic uint64_t called_for;

static void note_version(void *reader, unsigned events)
{
    const fabsync_view *view;
    if ((events & FABSYNC_EVENT_VERSION) == 0 || fabsync_acquire(reader, 0, -1, &view) != 0)
        return;
    called_for = view->version;
    fabsync_release(view);
}

Test(reading, a_callback_hears_of_the_last_of_many_versions)
{
    fabsync_replica *reader = connect_share();
    ASSERT_OK(fabsync_events_set_callback(fabsync_replica_events(reader), note_version, reader));
    for (int round = 0; round < 20; round++) {
        uint64_t version = 0;
        for (int i = 0; i < 500; i++)
            version = commit_fill(0, 8, i);
        WAIT_UNTIL(called_for == version);
    }
    fabsync_replica_close(reader);
}

static _Atomic int caught_up;

static void *follow_until_stopped(void *reader)
{
    const fabsync_view *view;
    int result;
    for (uint64_t serial = 0;
         (result = fabsync_acquire(reader, serial, -1, &view)) != FABSYNC_ECLOSED;) {
        /* On a busy host, another thread may be kept from releasing its view for that long. */
        if (result == FABSYNC_EHELD)
            continue;
        ASSERT_OK(result);
        const uint8_t *bytes = view->data;
        cr_assert(view->version == 1 || bytes[0] == bytes[4000]);
        caught_up += view->version == 1001;
        serial = view->serial;
        fabsync_release(view);
    }
    return NULL;
}

Test(reading, many_threads_wait_on_one_reader_until_it_is_stopped)
{
    fabsync_replica *reader = connect_share();
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, follow_until_stopped, reader), 0);
    for (int i = 0; i < 1000; i++)
        ASSERT_OK(fabsync_wait_replicated(pair.dataset, commit_fill(0, 4001, i), 1, PATIENCE_MS));
    WAIT_UNTIL(caught_up >= (int)COUNT_OF(threads));
    fabsync_replica_stop(reader);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(replica_status(reader).state, FABSYNC_STATE_STOPPED);
    fabsync_replica_close(reader);
}

Test(reading, a_view_outlives_its_reader_and_still_counts)
{
    fabsync_replica *reader = connect_share();
    const fabsync_view *held = acquire_version(reader, 1);
    fabsync_replica_close(reader);
    uint8_t before = pair.data[0];
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, commit_fill(0, 1, ~before), 1, PATIENCE_MS));
    ASSERT_CONTAINS(replica_status(pair.replica).held_by, "(pid ");
    cr_assert_eq(*(const uint8_t *)held->data, before);
    fabsync_release(held);
    assert_holds(pair.replica, 2, pair.data, DATA_SIZE);
    cr_assert_eq(replica_status(pair.replica).readers, 0);
}

Test(reading, a_one_time_reader_needs_an_owner)
{
    fabsync_replica *reader = connect_share();
    fabsync_options once = {sizeof once, .flags = FABSYNC_ONCE, .peer_timeout_ms = PATIENCE_MS};
    fabsync_replica *first;
    ASSERT_OK(fabsync_subscribe(share.source, &once, &first));
    assert_holds(first, 1, pair.data, DATA_SIZE);
    fabsync_replica_close(first);
    fabsync_replica_close(pair.replica);
    ASSERT_OK(fabsync_subscribe(share.source, &once, &pair.replica));
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, 0, -1, &view), FABSYNC_ECONNECTION, "no owner");
    fabsync_replica_close(reader);
}

Test(reading, the_owners_lasting_error_reaches_its_readers)
{
    publish_pair(NULL);
    pair.options.max_size = MIB;
    pair.replica = own_share();
    fabsync_replica *reader = read_share();
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(reader, 0, -1, &view), FABSYNC_ETOOBIG, "raise max_size");
    await_events(fabsync_replica_events(reader), FABSYNC_EVENT_ERROR);
    fabsync_replica_close(reader);
}

Test(reading, wrong_names_and_options_are_refused)
{
    fabsync_replica *replica;
    static const char *const names[] = {"", "a\\b", "a\nb", "\xff"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ASSERT_FAILS(fabsync_subscribe(text("shared:%s", names[i]), NULL, &replica), FABSYNC_EINVAL,
                     "cannot name a share");
    ASSERT_FAILS(fabsync_subscribe(text("shared:%0101d", 0), NULL, &replica), FABSYNC_EINVAL,
                 "1 to 100 bytes");
    fabsync_options options = {sizeof options, .share = "../x"};
    ASSERT_FAILS(fabsync_subscribe("127.0.0.1:1/data", &options, &replica), FABSYNC_EINVAL,
                 "no slash");
    options.share = share.name;
    ASSERT_FAILS(fabsync_subscribe(share.source, &options, &replica), FABSYNC_EINVAL,
                 "to the owner");
    options.share_group = "no such group";
    ASSERT_FAILS(fabsync_subscribe("127.0.0.1:1/data", &options, &replica), FABSYNC_EINVAL,
                 "no such group");
    options.flags = FABSYNC_ONCE;
    ASSERT_FAILS(fabsync_subscribe("127.0.0.1:1/data", &options, &replica), FABSYNC_EINVAL,
                 "FABSYNC_ONCE");
    options.max_hold_ms = -1;
    ASSERT_FAILS(fabsync_subscribe("127.0.0.1:1/data", &options, &replica), FABSYNC_EINVAL,
                 "max_hold_ms");
}

Test(reading, a_host_named_shared_is_still_a_host)
{
    cr_assert_null(fs_shared_source_name("shared:7420/prices"));
    cr_assert_str_eq(fs_shared_source_name("shared:7420"), "7420");
}
