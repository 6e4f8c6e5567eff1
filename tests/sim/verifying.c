/* Verifying: passes on demand, the rate in the background, and flipped bits. model.c checks at
 * every step that there is no false alarm. */
#include "sim.h"

#define FOR_EACH_VERIFIED(each, publisher)                                                         \
    FOR_EACH_SESSION (each, publisher)                                                             \
        if (session_can_be_verified(each))

static struct connection *connection_of(struct session *session)
{
    return CONTAINER_OF(session, struct connection, session);
}

static void start_pass(struct publisher *publisher)
{
    FOR_EACH_VERIFIED (session, publisher) {
        connection_of(session)->has_verified_on_demand = true;
        fs_verifier_start(&session->verifier);
    }
}

/* Unlike fabsync_verify(), this does not stop the writer. */
void start_or_cancel_pass(struct server *server)
{
    if (ONE_IN(2)) {
        start_pass(&server->publisher);
        return;
    }
    FOR_EACH_SESSION (session, &server->publisher) {
        world.tallies[TALLY_PASSES_CANCELLED] += session->verifier.state == VERIFIER_ON_DEMAND;
        fs_verifier_cancel(&session->verifier);
    }
}

void check_verify_request(struct connection *connection, const struct frame *frame)
{
    const struct tuning *tuning = &world.tuning;
    uint64_t time = (uint64_t)(world.now - connection->opened_at + tuning->verify_burst);
    REQUIRE(connection->has_verified_on_demand ||
                connection->bytes_requested <= tuning->verify_rate * time / SECOND,
            "verifying in the background exceeds its rate");
    REQUIRE(connection->flipped_bits > 0 || frame->verify_request.unit == tuning->verify_block,
            "a block differs though no bit was flipped");
    connection->bytes_requested += frame->verify_request.length;
    world.tallies[TALLY_VERIFY_REQUESTS]++;
}

/* ---- A flipped bit ---- */

static void step_while(bool (*condition)(struct session *), const char *what)
{
    int steps = 0;
    FOR_EACH_VERIFIED (session, &world.leader->publisher) {
        for (; condition(session); steps++) {
            REQUIRE(steps < CATCH_UP_STEP_LIMIT, "%s", what);
            step(0);
        }
    }
}

static bool is_in_pass_on_demand(struct session *session)
{
    return session->verifier.state == VERIFIER_ON_DEMAND;
}

static bool has_unfound_flip(struct session *session)
{
    return session->verifier.found.count < connection_of(session)->flipped_bits;
}

static bool has_untold_differences(struct session *session)
{
    const struct differences_fields *told =
        &connection_of(session)->node->subscription.verify.differences;
    return memcmp(told, &session->verifier.found, sizeof *told) != 0;
}

static bool has_unrepaired_copy(struct session *session)
{
    const struct store *store = &connection_of(session)->node->store;
    return store->shown.version != session->publisher->version ||
           (store->limits.second_copy && store->second.serial != store->shown.serial);
}

static void verify_on_demand(void)
{
    start_pass(&world.leader->publisher);
    step_while(is_in_pass_on_demand, "a pass on demand never ends");
}

/* The bytes in which the bit is to flip, for a replica that has caught up. */
static uint8_t *choose_copy(struct node *node)
{
    struct store *store = &node->store;
    bool is_in_second = store->limits.second_copy && !ONE_IN(3);
    if (!is_in_second && ONE_IN(3)) {
        FOR_EACH_SESSION (session, &world.leader->publisher)
            connection_of(session)->flipped_bits++;
        world.tallies[TALLY_FLIPS_AT_PUBLISHER]++;
        return world.leader->writer.data;
    }
    release_views(node);
    while (fs_store_refresh_second_copy(store))
        continue;
    node->is_damaged = true;
    node->connection->flipped_bits++;
    world.tallies[is_in_second ? TALLY_FLIPS_IN_SECOND_COPY : TALLY_FLIPS_AT_REPLICA]++;
    return is_in_second ? store->second.image.bytes : store->image.bytes;
}

static void check_found(uint64_t offset)
{
    uint64_t block = world.tuning.verify_fine_block;
    FOR_EACH_VERIFIED (session, &world.leader->publisher) {
        const struct verifier *verifier = &session->verifier;
        uint64_t flips = connection_of(session)->flipped_bits;
        REQUIRE(verifier->found.count == flips && verifier->found.is_present == flips,
                "a flipped bit is not found");
        REQUIRE(flips == 0 || (offset - verifier->found.offset < block &&
                               block_set_bytes(&verifier->differing) <= block),
                "a flipped bit is found in the wrong place");
    }
    step_while(has_untold_differences, "a replica is not told of a difference");
}

/* As fabsync_verify() does it. */
static void repair(void)
{
    struct publisher *publisher = &world.leader->publisher;
    FOR_EACH_SESSION (session, publisher)
        FOR_EACH_RUN (run, &session->verifier.differing, 0, publisher->size)
            announce_at_once(run);
    commit_at_once();
    FOR_EACH_SESSION (session, publisher)
        fs_verifier_on_repair(&session->verifier);
    step_while(has_unrepaired_copy, "a repair does not arrive");
}

void check_a_flipped_bit_is_repaired(void)
{
    struct publisher *publisher = &world.leader->publisher;
    struct node *node = any_node();
    if (node->is_release_1_0 || publisher->size == 0 || !ONE_IN(6))
        return;
    uint64_t offset = ONE_IN(2)   ? BETWEEN(0, publisher->size - 1)
                      : ONE_IN(2) ? 0
                                  : publisher->size - 1;
    choose_copy(node)[offset] ^= (uint8_t)(1 << BETWEEN(0, 7));
    if (world.tuning.verify_rate > 0 && ONE_IN(2)) {
        step_while(has_unfound_flip, "a flipped bit is never found in the background");
        world.tallies[TALLY_FLIPS_IN_BACKGROUND]++;
    }
    verify_on_demand();
    check_found(offset);
    repair();
    node->is_damaged = false;
    catch_up();
    step_while(has_untold_differences, "a replica is not told of a repair");
    if (ONE_IN(2))
        verify_on_demand();
    FOR_EACH_SESSION (session, publisher)
        REQUIRE(!session->verifier.found.is_present, "a difference outlasts its repair");
}

/* ---- Under load ---- */

/* Only bytes that are not pending can be compared, so the writer leaves some alone. And verifying
 * rests while a replica is more than a slot behind in the journal, so commits are large or tiny. */
void check_verifying_under_busy_writer(void)
{
    struct publisher *publisher = &world.leader->publisher;
    struct node *node = any_node();
    if (world.tuning.verify_rate == 0 || node->is_release_1_0)
        return;
    const struct verifier *verifier = &node->connection->session.verifier;
    /* Nor is a replica compared that takes updates faster than it can apply them. */
    node->store.limits.apply_effort = MIB;
    /* With room in the budget, the header's old bytes are always saved. */
    if (ONE_IN(2))
        publisher->tuning.budget = world.tuning.budget = 4 * SIZE_LIMIT;
    world.has_header = true;
    world.writes_little = publisher->size / 5 <= world.tuning.journal_page || ONE_IN(2);
    uint64_t goal = verifier->bytes + publisher->size / 2;
    while (verifier->bytes < goal) {
        for (uint64_t steps = 0, before = verifier->bytes; verifier->bytes == before; steps++) {
            REQUIRE(steps < CATCH_UP_STEP_LIMIT, "verifying starves under a busy writer");
            step(world.writes_little ? 3 : 1);
        }
    }
    world.tallies[TALLY_BUSY_VERIFYING_CHECKED]++;
}
