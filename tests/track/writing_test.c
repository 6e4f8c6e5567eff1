/* The writer's calls on a dataset whose writes are tracked. */
#include "scene.h"

#include "../support/random.h"
#include "net/server/server.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(tracked, .init = prepare_scene, .fini = close_pair);

Test(tracked, any_stores_to_an_unaligned_buffer_arrive)
{
    uint8_t *buffer = pair.data + 1;
    size_t size = DATA_SIZE - 1;
    track(buffer, size);
    uint64_t random = 1;
    for (int round = 0; round < 30; round++) {
        buffer[round % 2 == 0 ? 0 : size - 1]++;
        for (uint64_t stores = random_between(&random, 0, 20); stores > 0; stores--) {
            size_t length = random_between(&random, 1, random_one_in(&random, 8) ? 300000 : 9);
            random_fill(&random, buffer + random_between(&random, 0, size - length), length);
        }
        assert_commit_arrives(buffer, size);
    }
    assert_is_watched();
}

Test(tracked, only_what_differs_travels_of_more_pages_than_one_scan_lists)
{
    uint8_t *buffer = map_memory(SIZE);
    track(buffer, SIZE);
    /* Every other page changes, and the first is written with what it holds. */
    *(volatile uint8_t *)buffer = 0;
    for (size_t at = 8 * KIB; at < SIZE; at += 8 * KIB)
        buffer[at + 1000] = 1;
    assert_commit_arrives(buffer, SIZE);
    const fabsync_view *view = acquire_version(pair.replica, 2);
    const fabsync_range *ranges;
    size_t count;
    ASSERT_OK(fabsync_changes(view, view->serial - 1, &ranges, &count));
    cr_assert_eq(count, SIZE / (8 * KIB) - 1);
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(ranges[i].length, 256);
    fabsync_release(view);
}

Test(tracked, uncommitted_stores_reach_no_replica)
{
    uint8_t *buffer = map_memory(SIZE);
    track(buffer, SIZE);
    memset(buffer, 1, SIZE);
    fabsync_replica *late = subscribe_to("data");
    assert_holds(late, 1, map_memory(SIZE), SIZE);
    fabsync_replica_close(late);
    assert_commit_arrives(buffer, SIZE);
}

Test(tracked, announced_writes_still_work)
{
    track(pair.data, DATA_SIZE);
    ASSERT_OK(fabsync_write(pair.dataset, MIB, "abc", 3));
    cr_assert_eq(memcmp(pair.data + MIB, "abc", 3), 0);
    assert_holds(pair.replica, commit_fill(10, 5000, 7), pair.data, DATA_SIZE);
    ASSERT_FAILS(fabsync_will_write(pair.dataset, DATA_SIZE, 1), FABSYNC_ERANGE, "outside");
    fabsync_server_stop(pair.server);
    ASSERT_FAILS(fabsync_commit(pair.dataset, NULL), FABSYNC_ECLOSED, "stopped");
    ASSERT_FAILS(fabsync_replace(pair.dataset, pair.data, 10, NULL), FABSYNC_ECLOSED, "stopped");
}

Test(tracked, buffer_may_be_reallocated_before_it_is_replaced)
{
    static const size_t sizes[] = {2 * MIB, 2 * MIB, 5 * MIB, 100, 0, 3 * MIB};
    uint64_t random = 1;
    track(pair.data, DATA_SIZE);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        pair.data = realloc(pair.data, sizes[i] + 1);
        random_fill(&random, pair.data, sizes[i]);
        uint64_t version;
        ASSERT_OK(fabsync_replace(pair.dataset, pair.data, sizes[i], &version));
        assert_holds(pair.replica, version, pair.data, sizes[i]);
        pair.data[sizes[i] / 2]++;
        assert_commit_arrives(pair.data, sizes[i]);
        if (sizes[i] < MIB)
            assert_compares_all("small");
        else
            assert_is_watched();
    }
    ASSERT_FAILS(fabsync_replace(pair.dataset, NULL, 1, NULL), FABSYNC_EINVAL, "NULL");
    pair.data[MIB]++;
    assert_commit_arrives(pair.data, 3 * MIB);
}

Test(tracked, dataset_without_room_for_its_second_copy_is_refused)
{
    pair.options.max_size = (uint64_t)1 << 50;
    track(pair.data, DATA_SIZE);
    fabsync_dataset *dataset;
    ASSERT_FAILS(fabsync_publish(pair.server, "vast", pair.data, pair.options.max_size, &dataset),
                 FABSYNC_ENOMEM, "second copy");
    ASSERT_FAILS(fabsync_replace(pair.dataset, pair.data, pair.options.max_size, NULL),
                 FABSYNC_ENOMEM, "second copy");
    pair.data[MIB]++;
    assert_commit_arrives(pair.data, DATA_SIZE);
}

Test(tracked, second_copy_needs_no_more_address_space_than_its_size)
{
    const size_t size = 64 * MIB;
    uint8_t *buffer = map_memory(size);
    track(pair.data, DATA_SIZE);
    char pages[32] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    cr_assert(read(fd, pages, sizeof pages - 1) > 0 && close(fd) == 0);
    struct rlimit before;
    cr_assert_eq(getrlimit(RLIMIT_AS, &before), 0);
    rlim_t limit = strtoul(pages, NULL, 10) * (size_t)getpagesize() + size + size / 2;
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){limit, before.rlim_max}), 0);
    fabsync_dataset *dataset;
    int result = fabsync_publish(pair.server, "large", buffer, size, &dataset);
    cr_assert_eq(setrlimit(RLIMIT_AS, &before), 0);
    ASSERT_OK(result);
}

#define ROUNDS 40

static void *fill_and_commit(void *unused)
{
    (void)unused;
    for (int version = 2; version <= ROUNDS; version++) {
        memset(pair.data, version, DATA_SIZE);
        ASSERT_OK(fabsync_commit(pair.dataset, NULL));
    }
    return NULL;
}

Test(tracked, views_are_whole_under_a_writer_that_outruns_the_budget)
{
    pair.options.budget = MIB;
    track(memset(pair.data, 1, DATA_SIZE), DATA_SIZE);
    pthread_t writer;
    pthread_create(&writer, NULL, fill_and_commit, NULL);
    for (uint64_t version = 1; version < ROUNDS;) {
        const fabsync_view *view = acquire_version(pair.replica, version + 1);
        const uint8_t *bytes = view->data;
        version = view->version;
        cr_assert(bytes[0] == version && memcmp(bytes, bytes + 1, DATA_SIZE - 1) == 0);
        fabsync_release(view);
    }
    pthread_join(writer, NULL);
}

/* fabsync_server_stop() stops the server first, and its datasets a moment later. */
Test(tracked, a_buffer_that_a_stopping_server_refused_is_not_touched_again)
{
    track(map_memory(SIZE), SIZE);
    uint8_t *refused = map_memory(SIZE);
    fs_server_stop(pair.server);
    cr_assert_eq(fabsync_replace(pair.dataset, refused, SIZE, NULL), FABSYNC_ECLOSED);
    cr_assert_eq(munmap(refused, SIZE), 0);
    cr_assert_eq(fabsync_write(pair.dataset, 0, "x", 1), FABSYNC_ECLOSED);
    cr_assert_eq(fabsync_verify(pair.dataset, 0, NULL), FABSYNC_ECLOSED);
}
