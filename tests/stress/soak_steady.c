/* The soak's scenario "steady": publishers that keep their role, and replicas that verify every
 * view. The publishers are the first members. */
#include "soak.h"

#include "../support/random.h"
#include "os/os.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define PUBLISHERS 2
#define REPLICAS 3
/* Each publisher has one server without a key and one with. Each replica follows them all. */
#define SOURCES (2 * PUBLISHERS)
/* Replica N reaches the publishers at this address, so that it can be cut off alone. */
#define REPLICA_ROUTE "127.0.1.%d"

struct position {
    _Atomic uint64_t epoch;
    _Atomic uint64_t version;
};

/* In this memory the members tell the driver how far they are. */
static struct board {
    struct position published[SOURCES];
    struct position seen[REPLICAS][SOURCES];
    _Atomic uint64_t commits;
    _Atomic uint64_t views;
    _Atomic uint64_t restored_views;
} * board;

static fabsync_options options_for(int source)
{
    fabsync_options options = member_options();
    options.key = source % 2 != 0 ? soak_key : NULL;
    options.flags = source % 2 != 0 ? 0 : FABSYNC_INSECURE;
    return options;
}

static void be_publisher(int number, uint64_t seed)
{
    fabsync_server *servers[2];
    struct checked_data data[2];
    for (int i = 0; i < 2; i++) {
        int source = 2 * number + i;
        char address[32];
        fabsync_options options = options_for(source);
        fabsync_status status = FABSYNC_STATUS_INIT;
        (void)snprintf(address, sizeof address, "0.0.0.0:%d", FIRST_PORT + source);
        require(fabsync_listen(address, &options, &servers[i]) == 0 &&
                    checked_publish(&data[i], servers[i], "data", DATASET_SIZE, (uint64_t)source) ==
                        0 &&
                    fabsync_dataset_status(data[i].dataset, &status) == 0,
                "a publisher cannot start");
        data[i].random = seed + (uint64_t)i;
        board->published[source].version = 1;
        board->published[source].epoch = status.epoch;
    }
    while (!is_told_to_end(COMMIT_INTERVAL)) {
        for (int i = 0; i < 2; i++) {
            bool moves = random_one_in(&data[i].random, 20);
            require((moves ? move_bytes : write_something)(&data[i]) == 0, "a write failed");
            board->published[2 * number + i].version = data[i].version;
            board->commits++;
        }
    }
    for (int i = 0; i < 2; i++) {
        fabsync_server_close(servers[i]);
        free(data[i].bytes);
    }
}

struct reader {
    fabsync_replica *replica;
    struct position *seen;
    pthread_t thread;
};

static void *read_views(void *argument)
{
    const struct reader *reader = argument;
    for (fabsync_view last = {0};;) {
        const fabsync_view *view;
        int result = fabsync_acquire(reader->replica, last.serial, -1, &view);
        if (result == FABSYNC_ECLOSED)
            return NULL;
        require(result == 0, "a replica has given up");
        uint64_t checksum;
        require(is_whole(view, &checksum), "a view is torn");
        require(view->epoch != last.epoch || view->version >= last.version, "a version went back");
        last = *view;
        fabsync_release(view);
        board->views++;
        if ((last.flags & FABSYNC_VIEW_UNCONFIRMED) != 0) {
            board->restored_views++;
            continue;
        }
        reader->seen->version = last.version;
        reader->seen->epoch = last.epoch;
    }
}

static void be_replica(int number)
{
    struct reader readers[SOURCES];
    for (int source = 0; source < SOURCES; source++) {
        char address[64];
        char folder[PATH_MAX];
        struct reader *reader = &readers[source];
        fabsync_options options = options_for(source);
        (void)snprintf(address, sizeof address, REPLICA_ROUTE ":%d/data", number + 1,
                       FIRST_PORT + source);
        (void)snprintf(folder, sizeof folder, "%s/%d-%d", soak_folder, number, source);
        options.state_folder = (number + source) % 2 == 0 ? folder : NULL;
        reader->seen = &board->seen[number][source];
        require(fabsync_subscribe(address, &options, &reader->replica) == 0 &&
                    pthread_create(&reader->thread, NULL, read_views, reader) == 0,
                "a replica cannot start");
    }
    while (!is_told_to_end(1000 * SECOND))
        continue;
    for (int source = 0; source < SOURCES; source++) {
        fabsync_replica_stop(readers[source].replica);
        pthread_join(readers[source].thread, NULL);
        fabsync_replica_close(readers[source].replica);
    }
}

static void run_member(int number, uint64_t seed)
{
    if (number < PUBLISHERS)
        be_publisher(number, seed);
    else
        be_replica(number - PUBLISHERS);
}

static void set_up(void)
{
    board = shared_memory(sizeof *board);
    shell("ip link set lo up && nft 'add table ip soak; add set ip soak cut { type ipv4_addr; }; "
          "add chain ip soak in { type filter hook input priority 0; }; "
          "add rule ip soak in ip daddr @cut drop; add rule ip soak in ip saddr @cut drop'");
}

static int choose_victim(enum fault fault)
{
    return choose(fault == FAULT_PARTITION ? PUBLISHERS : 0, PUBLISHERS + REPLICAS - 1);
}

static void set_cut(int number, enum fault fault, bool is_cut)
{
    (void)fault;
    shell("nft %s element ip soak cut '{ " REPLICA_ROUTE " }'", is_cut ? "add" : "delete",
          number - PUBLISHERS + 1);
}

static void after_fault(int number, enum fault fault)
{
    for (int source = 0; source < SOURCES && fault <= FAULT_RESTART; source++) {
        if (number >= PUBLISHERS)
            board->seen[number - PUBLISHERS][source].epoch = 0;
        else if (source / 2 == number)
            board->published[source].epoch = 0;
    }
}

static void await_everyone(void)
{
    int64_t deadline = fs_now() + PATIENCE;
    uint64_t passed[SOURCES];
    for (int source = 0; source < SOURCES; source++) {
        while (board->published[source].epoch == 0)
            check_patience(deadline, "source %d is not published", source);
        passed[source] = board->published[source].version;
    }
    for (int source = 0; source < SOURCES; source++) {
        for (int replica = 0; replica < REPLICAS; replica++) {
            const struct position *seen = &board->seen[replica][source];
            while (seen->epoch != board->published[source].epoch || seen->version <= passed[source])
                check_patience(deadline, "replica %d is stuck on source %d", replica, source);
        }
    }
}

static const char *missing(void)
{
    return board->restored_views == 0 ? "views from state folders" : NULL;
}

static void print_counts(void)
{
    printf("%" PRIu64 " commits, %" PRIu64 " views verified, %" PRIu64
           " of them from state folders\n",
           (uint64_t)board->commits, (uint64_t)board->views, (uint64_t)board->restored_views);
}

const struct scenario steady_scenario = {
    .name = "steady",
    .members = PUBLISHERS + REPLICAS,
    .last_fault = FAULT_PARTITION,
    .lasting = {{0, "publisher"}, {PUBLISHERS, "replica"}},
    .set_up = set_up,
    .run_member = run_member,
    .choose_victim = choose_victim,
    .set_cut = set_cut,
    .after_fault = after_fault,
    .await_everyone = await_everyone,
    .missing = missing,
    .print_counts = print_counts,
};
