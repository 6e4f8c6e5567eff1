/* What a history must achieve, given time: that replicas catch up, and at what cost. */
#include "sim.h"

#define VERSIONS_UNDER_LOAD 3
#define SLOWNESS 40
/* What a steady path may take to confirm all that it has, with a step of 1 ms at most. */
#define STEADY_DELAY ((2 * PATH_DEPTH_LIMIT + 8) * MILLISECOND)

static bool has_last_version(const struct node *node)
{
    return node->store.newest.version == world.leader->publisher.version;
}

bool has_caught_up(const struct node *node)
{
    const struct publisher *publisher = &world.leader->publisher;
    const struct connection *connection = node->connection;
    return !node->last_seen.unconfirmed && node->last_seen.epoch == publisher->epoch &&
           node->last_seen.version == publisher->version && connection != NULL &&
           !connection->cut && connection->has_session && connection->server == world.leader &&
           !node->has_term_change && !is_promoted(node) &&
           connection->session.acked_version == publisher->version &&
           connection->session.staleness.since == NEVER &&
           connection->session.state == SESSION_READY;
}

/* With the faults over and the writer done, every replica must reach the last version. */
void catch_up(void)
{
    world.faults = world.busy_writer = world.takes_snapshots = false;
    world.has_header = world.writes_little = world.verifies_on_demand = false;
    close_snapshots(world.leader);
    for (int steps = 0;; steps++) {
        bool done = world.leader->writer.state == WRITER_IDLE;
        for (size_t i = 0; i < world.node_count; i++)
            done &= has_caught_up(&world.nodes[i]);
        for (const struct connection *each = world.connections; each != NULL; each = each->next)
            done &= each->node != NULL && paths_are_sound(each);
        if (done)
            break;
        REQUIRE(steps < CATCH_UP_STEP_LIMIT, "a replica never catches up");
        step(world.leader->writer.state != WRITER_IDLE ? 1 : 0);
    }
    REQUIRE(fs_publisher_replicated(&world.leader->publisher, world.leader->publisher.version) ==
                world.node_count,
            "the count of replicas is wrong");
    REQUIRE(world.leader->publisher.saved_for_replicas == 0,
            "old bytes stay saved that nobody needs");
}

/* A change that one replica misses while it is cut off or down, and that the others get live. */
void check_only_differences_travel(void)
{
    struct range change = {0, MIN(world.leader->publisher.size, 10)};
    uint64_t before[REPLICA_LIMIT] = {0};
    for (size_t i = 0; i < world.node_count; i++)
        before[i] = world.nodes[i].payload;
    if (ONE_IN(2)) {
        world.nodes[0].connection->cut = true;
    } else {
        observe_store(&world.nodes[0]);
        save_copy(&world.nodes[0]);
        restart_node(&world.nodes[0]);
    }
    write_at_once(change);
    catch_up();
    for (size_t i = 0; i < world.node_count; i++)
        REQUIRE(world.nodes[i].payload - before[i] <= world.tuning.granule_limit,
                "far more travelled than had changed");
}

/* An insertion near the start, which one replica misses and the others get live. */
void check_moved_bytes_do_not_travel(void)
{
    size_t size = SIZE_LIMIT - 100;
    if (world.message_size < CHUNK_LIST_LIMIT + CONTROL_ROOM || !ONE_IN(2))
        return;
    uint8_t *data = allocate(size);
    random_fill(&world.random, data, size);
    begin_replace(world.leader, data, size);
    catch_up();

    uint8_t *longer = allocate(size + 10);
    memcpy(longer, data, 110);
    memcpy(longer + 110, data + 100, size - 100);
    uint64_t before[REPLICA_LIMIT] = {0};
    for (size_t i = 0; i < world.node_count; i++)
        before[i] = world.nodes[i].payload;
    world.nodes[0].connection->cut = true;
    begin_replace(world.leader, longer, size + 10);
    catch_up();
    for (size_t i = 0; i < world.node_count; i++)
        REQUIRE(world.nodes[i].is_release_1_0 || world.nodes[i].payload - before[i] <= 1000,
                "bytes travelled that had only moved");
    world.tallies[TALLY_SHIFTS_CHECKED]++;
}

/* With any other upstream than its neighbour, a replica is rerouted at the next review. */
static bool is_whole_chain(void)
{
    size_t downstreams = 0;
    FOR_EACH_SESSION (session, &world.leader->publisher)
        downstreams += session->hop.upstream != NULL &&
                       &session->hop.upstream->node == session->hop.node.previous &&
                       session->hop.miss_score == 0;
    for (size_t i = 0; i < world.node_count; i++)
        if (world.nodes[i].relay_link.cut || world.now < world.nodes[i].frozen_until)
            return false;
    return downstreams == world.node_count - 1;
}

/* Where nothing is late, all but the head get a large update from each other. */
void check_the_publisher_sends_once(void)
{
    uint64_t size = world.leader->publisher.size;
    uint64_t before = world.relayed;
    if (world.tuning.relay_patience < 10 * SECOND || world.tuning.fetch_min > 0 ||
        size < MAX(world.tuning.relay_min, 1000) || !is_whole_chain())
        return;
    write_at_once((struct range){0, size});
    catch_up();
    REQUIRE(world.relayed - before == size * (world.node_count - 1),
            "the publisher sent what a relay could have");
    world.tallies[TALLY_CHAINS_CHECKED]++;
}

void check_a_stopped_relay_holds_nobody_up(void)
{
    struct node *stopped = any_node();
    if (world.tuning.relay_patience > SECOND)
        return;
    write_at_once((struct range){0, world.leader->publisher.size});
    for (uint64_t steps = BETWEEN(0, 300); steps > 0; steps--)
        step(0);
    stopped->frozen_until = NEVER;
    for (size_t i = 0, steps = 0; i < world.node_count; steps++) {
        REQUIRE(steps < CATCH_UP_STEP_LIMIT, "a stopped relay holds the others up");
        step(0);
        i += &world.nodes[i] == stopped || has_caught_up(&world.nodes[i]);
    }
    stopped->frozen_until = 0;
    catch_up();
}

/* A replica that kept the slow relay as its upstream would finish after it. */
void check_a_slow_relay_holds_nobody_up(void)
{
    struct node *slow = any_node();
    if (world.tuning.relay_patience > 30 * MILLISECOND ||
        world.leader->publisher.size < 16 * MAX(world.tuning.chunk, world.slot_size))
        return;
    /* Slow reads of the dataset would make the other replicas as slow as that relay. */
    world.read_odds = 1;
    write_at_once((struct range){0, world.leader->publisher.size});
    for (size_t i = 0; i < world.node_count;) {
        slow->frozen_until = ONE_IN(SLOWNESS) ? 0 : NEVER;
        step(0);
        REQUIRE(!has_last_version(slow), "a slow relay holds the others up");
        i += &world.nodes[i] == slow || has_last_version(&world.nodes[i]);
    }
    slow->frozen_until = 0;
    catch_up();
    world.tallies[TALLY_OVERTAKEN]++;
}

static bool has_all_paths_idle(const struct connection *connection)
{
    const struct bonding *bonding = connection->bonding;
    FOR_EACH_IN_LIST (path, &bonding->paths, struct path, node)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (path->ends[side].bond_path.unconfirmed.count > 0)
                return false;
    return bonding->paths.count == bonding->path_count && paths_are_sound(connection);
}

/* Begins an update of everything, on steady paths. Returns false if this history does not suit. */
static bool begin_steady_update(const struct node *node)
{
    if (node->connection->transport != TRANSPORT_BONDED || world.leader->publisher.size < 1000 ||
        world.path_patience / 2 < STEADY_DELAY || !ONE_IN(2))
        return false;
    const struct connection *connection = node->connection;
    for (int steps = 0; !has_all_paths_idle(connection); steps++) {
        REQUIRE(steps < CATCH_UP_STEP_LIMIT, "a path never comes back");
        step(0);
        REQUIRE(node->connection == connection, "a connection is lost without a fault");
    }
    world.is_steady = true;
    write_at_once((struct range){0, world.leader->publisher.size});
    for (uint64_t steps = BETWEEN(0, 10); steps > 0; steps--)
        step(0);
    return true;
}

static void step_until(int64_t time)
{
    while (world.now < time)
        step(0);
}

/* Its paths' threads do not all run again at the same moment. */
void check_a_frozen_replica_costs_no_path(void)
{
    struct node *node = any_node();
    if (!begin_steady_update(node))
        return;
    const struct connection *connection = node->connection;
    node->frozen_until = world.now + (int64_t)BETWEEN(0, 3 * (uint64_t)world.path_patience);
    path_with_index(connection, BETWEEN(0, connection->bonding->path_count - 1))->paused_until =
        node->frozen_until +
        (int64_t)BETWEEN(0, (uint64_t)(world.path_patience / 2 - STEADY_DELAY));
    step_until(node->frozen_until + world.path_patience);
    REQUIRE(node->connection == connection && paths_are_sound(connection),
            "a frozen replica costs a path");
    world.is_steady = false;
    catch_up();
    world.tallies[TALLY_FREEZES_CHECKED]++;
}

/* Whether a message has waited too long on a path that either end still uses. */
static bool waits_on_a_path(const struct connection *connection, int64_t limit)
{
    FOR_EACH_IN_LIST (path, &connection->bonding->paths, struct path, node) {
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            const struct bond_message *oldest = LIST_ITEM(
                path->ends[side].bond_path.unconfirmed.first, struct bond_message, on_path);
            if (oldest != NULL && world.now - oldest->sent_at > limit)
                return true;
        }
    }
    return false;
}

/* In mid-update, all paths but one are cut or crawl. No link times out, so only the bonds can find
 * that out. */
void check_one_path_is_enough(void)
{
    struct node *node = any_node();
    uint64_t before = node->payload;
    if (!begin_steady_update(node))
        return;
    const struct connection *connection = node->connection;
    size_t survivor = BETWEEN(0, connection->bonding->path_count - 1);
    FOR_EACH_IN_LIST (path, &connection->bonding->paths, struct path, node) {
        if (path->index != survivor && ONE_IN(2))
            path->cut = true;
        else if (path->index != survivor)
            make_crawl(path);
    }
    for (int steps = 0; !has_caught_up(node); steps++) {
        REQUIRE(steps < CATCH_UP_STEP_LIMIT, "an update does not finish on the path that is left");
        step(0);
        REQUIRE(node->connection == connection && connection->has_session,
                "a connection ends though a path is left");
        REQUIRE(!waits_on_a_path(connection, world.path_patience + 2 * STEADY_DELAY),
                "a dead or crawling path is not dropped in time");
    }
    REQUIRE(node->payload - before == world.leader->publisher.size, "bytes are stored twice");
    world.is_steady = false;
    catch_up();
    world.tallies[TALLY_LAST_PATHS_CHECKED]++;
}

void run_under_busy_writer(uint64_t writer_odds)
{
    for (size_t i = 0, steps = 0; i < world.node_count; steps++) {
        REQUIRE(steps < CATCH_UP_STEP_LIMIT, "a replica starves under a busy writer");
        step(writer_odds);
        i += world.nodes[i].versions_seen >= VERSIONS_UNDER_LOAD;
    }
}
