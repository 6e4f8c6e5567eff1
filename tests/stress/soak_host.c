/* The processes of the scenario "takeover". A host is a replica that shares its copy, until the
 * driver has it promoted. It then publishes until it is deposed. A reader takes shared views. */
#include "soak_takeover.h"

#include "../support/checked_reader.h"
#include "../support/random.h"
#include "os/os.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ACQUIRE_TIMEOUT_MS 20
#define LONGEST_HOLD_US 5000
/* A reader that was stopped may hold its view until the round ends. */
#define PROMOTION_TRIES 100
/* Far more than a path's greeting and heartbeats come to. */
#define BULK_BYTES (512 * KIB)

static int member;
static uint64_t chance;
static struct checked_reader checker;
static fabsync_view publication; /* only its term and epoch */

static void on_log(void *context, int level, const char *message)
{
    (void)context, (void)level;
    note("member %d: %s", member, message);
    cluster->counts[COUNT_RESTORES] += strstr(message, "restored version") != NULL;
    cluster->counts[COUNT_ADOPTIONS] += strstr(message, "took over the copy") != NULL;
}

static void raise_to(_Atomic uint64_t *word, uint64_t value)
{
    for (uint64_t old = *word; old < value && !atomic_compare_exchange_weak(word, &old, value);)
        continue;
}

static void check_view(const fabsync_view *view)
{
    require(view->term >= checker.last.term, "a view's term has fallen");
    require_next(&checker, view);
    while (cluster->promoting_term == view->term)
        usleep(1000);
    require(ledger_has(view), "a view is no version that a publisher has committed");
    if ((view->flags & FABSYNC_VIEW_UNCONFIRMED) != 0)
        return;
    /* The state folder keeps the term through a restart, even if it has an older version. */
    require(position(view->term + 1, 0) > cluster->seen[member],
            "a term has fallen over a restart");
    cluster->seen[member] = position(view->term, view->version);
}

/* Returns false if no new view comes soon. */
static bool take_view(fabsync_replica *replica, uint64_t after, enum count count)
{
    const fabsync_view *view;
    int result = fabsync_acquire(replica, after, ACQUIRE_TIMEOUT_MS, &view);
    if (result == FABSYNC_ETIMEDOUT)
        return false;
    require(result == 0, "a replica has given up");
    usleep((useconds_t)random_between(&chance, 0, LONGEST_HOLD_US));
    check_view(view);
    fabsync_release(view);
    cluster->counts[count]++;
    return true;
}

void be_reader(int number, uint64_t seed)
{
    member = number;
    chance = seed;
    char source[32];
    fabsync_replica *replica;
    (void)snprintf(source, sizeof source, "shared:" SHARE_NAME, number % HOSTS);
    require(fabsync_subscribe(source, NULL, &replica) == 0, "a reader cannot start");
    while (!is_told_to_end(0))
        take_view(replica, checker.last.serial, COUNT_SHARED_VIEWS);
    fabsync_replica_close(replica);
    free(checker.mirror);
}

/* What a host has observed of one subscription. */
struct observations {
    uint64_t highest_term;
    uint64_t wire_bytes;  /* at the last look */
    uint64_t latest_move; /* just after that */
    uint64_t awaited_move;
    uint64_t bytes_before_move;
    bool is_striped;
};

/* Counts from before a move was committed until the replica has it, other updates included. */
static void observe_moves(struct observations *seen, const fabsync_status *status)
{
    uint64_t latest_move = cluster->latest_move;
    if (latest_move != seen->latest_move) {
        seen->awaited_move = latest_move;
        seen->bytes_before_move = seen->wire_bytes;
    }
    seen->latest_move = latest_move;
    seen->wire_bytes = status->wire_bytes;
    if (seen->awaited_move == 0 || position(status->term, status->version) < seen->awaited_move)
        return;
    uint64_t cost = status->wire_bytes - seen->bytes_before_move;
    if (position(status->term, 0) < seen->awaited_move && cost < status->size / 10) {
        cluster->counts[COUNT_MOVES]++;
        cluster->counts[COUNT_BYTES_SAVED] += status->size - cost;
    }
    seen->awaited_move = 0;
}

static void observe_paths(struct observations *seen, fabsync_replica *replica)
{
    unsigned busy = 0;
    unsigned live = 0;
    unsigned lost = 0;
    fabsync_status path = FABSYNC_STATUS_INIT;
    for (unsigned i = 0; fabsync_replica_path_status(replica, i, &path) == 0; i++) {
        busy += path.wire_bytes >= BULK_BYTES;
        live += path.state == FABSYNC_STATE_LIVE;
        lost += path.state == FABSYNC_STATE_DISCONNECTED;
    }
    cluster->counts[COUNT_STRIPED] += busy > 1 && !seen->is_striped;
    seen->is_striped |= busy > 1;
    cluster->counts[COUNT_VIEWS_WITHOUT_A_PATH] += live > 0 && lost > 0;
}

static void observe(struct observations *seen, fabsync_replica *replica)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    require(fabsync_replica_status(replica, &status) == 0, "a replica has no status");
    require(status.highest_term >= seen->highest_term, "a replica's highest term has fallen");
    require((status.flags & FABSYNC_STATUS_CONFLICT) == 0, "a replica reports a conflict");
    seen->highest_term = status.highest_term;
    observe_moves(seen, &status);
    observe_paths(seen, replica);
    if (status.state == FABSYNC_STATE_LIVE)
        cluster->counts[COUNT_RETURNS] += atomic_exchange(&cluster->hosts[member].has_published, 0);
}

static fabsync_view version_of(const struct checked_data *data, uint64_t version)
{
    return (fabsync_view){data->bytes, data->size, version, publication.epoch,
                          .term = publication.term};
}

static void record(const struct checked_data *data, uint64_t version)
{
    fabsync_view committed = version_of(data, version);
    ledger_add(&committed);
}

static void begin_term(struct checked_data *data, uint64_t term)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    require(fabsync_dataset_status(data->dataset, &status) == 0 && status.term == term,
            "a dataset has the wrong term");
    publication = (fabsync_view){.term = term, .epoch = status.epoch};
    data->random = random_next(&chance);
    data->before_commit = record;
    record(data, 1);
    cluster->seen[member] = position(term, 1);
    cluster->hosts[member].published_term = term;
    cluster->hosts[member].has_published = true;
    note("member %d: publishes term %" PRIu64, member, term);
}

static bool promote(fabsync_replica *replica, fabsync_server *server, struct checked_data *data)
{
    uint64_t term = cluster->hosts[member].order;
    fabsync_status status = FABSYNC_STATUS_INIT;
    require(fabsync_replica_status(replica, &status) == 0, "a replica has no status");
    int result = checked_promote(data, replica, server, term);
    for (int i = 0; result == FABSYNC_EHELD && i < PROMOTION_TRIES; i++) {
        usleep(1000);
        result = checked_promote(data, replica, server, term);
    }
    if (result == FABSYNC_EHELD || result == FABSYNC_ENOENT)
        return false;
    require(result == 0, "a promotion failed");
    fabsync_view promoted = version_of(data, 1);
    require(ledger_has_bytes(&promoted), "the promoted copy is no version that was committed");
    begin_term(data, term);
    cluster->counts[COUNT_TAKEOVERS_WITH_READERS] += status.readers > 0;
    return true;
}

static fabsync_replica *subscribe(fabsync_options options)
{
    char share[32];
    char source[32 * HOSTS];
    size_t length = 0;
    for (int host = 1; host <= HOSTS; host++)
        length += (size_t)snprintf(source + length, sizeof source - length, HOST_ADDRESS ":%d%s", 1,
                                   host, FIRST_PORT, host < HOSTS ? "," : "/data");
    (void)snprintf(share, sizeof share, SHARE_NAME, member);
    options.share = share;
    options.paths = random_one_in(&chance, 4) ? "3" : "auto";
    options.flags = random_one_in(&chance, 3) ? FABSYNC_SECOND_COPY : 0;
    fabsync_replica *replica;
    require(fabsync_subscribe(source, &options, &replica) == 0, "a host cannot subscribe");
    return replica;
}

/* Returns true once it is promoted, and false when it is told to end. */
static bool follow(const fabsync_options *options, fabsync_server *server,
                   struct checked_data *data)
{
    fabsync_replica *replica = subscribe(*options);
    struct observations seen = {.latest_move = cluster->latest_move};
    bool is_promoted = false;
    while (!is_promoted && !is_told_to_end(0)) {
        if (take_view(replica, checker.last.serial, COUNT_PRIVATE_VIEWS))
            observe(&seen, replica);
        if (cluster->hosts[member].order == 0)
            continue;
        is_promoted = promote(replica, server, data);
        cluster->promoting_term = 0;
        cluster->hosts[member].order = 0;
    }
    fabsync_replica_close(replica);
    free(checker.mirror);
    checker = (struct checked_reader){0};
    return is_promoted;
}

static void commit(struct checked_data *data)
{
    bool moves = random_one_in(&data->random, 8);
    if (moves)
        raise_to(&cluster->latest_move, position(publication.term, data->version + 1));
    require((moves ? move_bytes : write_something)(data) == 0, "a write failed");
    raise_to(&cluster->latest, position(publication.term, data->version));
    cluster->counts[COUNT_COMMITS]++;
}

/* Returns true once it is deposed, and false when it is told to end. */
static bool publish(struct checked_data *data)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    while (status.state != FABSYNC_STATE_DEPOSED && !is_told_to_end(COMMIT_INTERVAL)) {
        commit(data);
        require(fabsync_dataset_status(data->dataset, &status) == 0, "a dataset has no status");
    }
    fabsync_unpublish(data->dataset);
    checked_free(data);
    cluster->hosts[member].published_term = 0;
    cluster->counts[COUNT_DEPOSED] += status.state == FABSYNC_STATE_DEPOSED;
    return status.state == FABSYNC_STATE_DEPOSED;
}

void be_host(int number, uint64_t seed)
{
    member = number;
    chance = seed;
    char folder[PATH_MAX];
    char address[32];
    (void)snprintf(folder, sizeof folder, "%s/%d", soak_folder, number);
    (void)snprintf(address, sizeof address, "0.0.0.0:%d", FIRST_PORT);
    bool is_first = number == FIRST_PUBLISHER && cluster->latest == 0;
    fabsync_options options = member_options();
    options.log = on_log;
    options.term = is_first;
    options.state_folder = is_first ? folder : NULL;
    fabsync_server *server;
    require(fabsync_listen(address, &options, &server) == 0, "a host cannot listen");
    options.state_folder = folder;

    struct checked_data data;
    if (is_first) {
        require(checked_publish(&data, server, "data", DATASET_SIZE, seed) == 0, "cannot publish");
        begin_term(&data, 1);
        cluster->promoting_term = 0;
    }
    for (bool goes_on = !is_first || publish(&data); goes_on;)
        goes_on = follow(&options, server, &data) && publish(&data);
    fabsync_server_close(server);
}
