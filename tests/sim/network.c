/* The simulated transport. It promises what providers do and no more: order within a connection,
 * a write that reads its source at any time until it completes, and a write that may land before
 * earlier messages have been looked at. paths.c carries the connections that have several paths. */
#include "sim.h"

#include <stdlib.h>

static struct granted *grant_memory(struct node *node, void *bytes, size_t length,
                                    struct grant *grant)
{
    struct granted *granted = node->granted;
    while (granted->key != 0)
        REQUIRE(++granted < node->granted + COUNT_OF(node->granted), "too much is granted");
    *granted = (struct granted){random_next(&world.random) | 1, bytes, length};
    *grant = (struct grant){(uintptr_t)bytes, granted->key};
    return granted;
}

static void *grant_window(void *node, void *bytes, size_t length, struct grant *grant)
{
    if (world.denial_odds == 0 || !ONE_IN(world.denial_odds))
        return grant_memory(node, bytes, length, grant);
    world.tallies[TALLY_DENIED]++;
    return NULL;
}

static void revoke_window(void *node, void *granted)
{
    (void)node;
    ((struct granted *)granted)->key = 0;
}

uint64_t in_flight_hint(const struct connection *connection)
{
    return (connection->features & FEATURE_PATHS) != 0 ? BETWEEN(0, world.most_in_flight) : 0;
}

static uint64_t in_flight(void *node)
{
    return in_flight_hint(((struct node *)node)->connection);
}

static struct receive_ring make_ring(struct node *node)
{
    struct receive_ring ring = {node->ring, world.slot_size, world.slot_count};
    if (node->connection->transport != TRANSPORT_DIRECT)
        return (struct receive_ring){NULL,
                                     world.slot_size,
                                     ONE_IN(3) ? world.slot_count : BETWEEN(4, 256),
                                     {.key = PAYLOAD_KEY},
                                     &node->payload_of_message};
    grant_memory(node, node->ring, world.slot_count * world.slot_size, &ring.grant);
    return ring;
}

void connect_node(struct node *node, struct server *server)
{
    struct connection *connection = allocate(sizeof *connection);
    *connection = (struct connection){.next = world.connections,
                                      .node = node,
                                      .server = server,
                                      .publisher_end_open = true,
                                      .opened_at = world.now};
    if (!node->is_release_1_0 && !server->is_release_1_0) {
        connection->features =
            FEATURE_DELTA | FEATURE_PATHS | FEATURE_TERMS | FEATURE_VERIFY | FEATURE_MONITORING;
        connection->transport = ONE_IN(8) ? TRANSPORT_DIRECT : world.transport;
    }
    if (connection->transport == TRANSPORT_BONDED) {
        open_paths(connection);
    } else {
        connection->message = allocate(world.message_size);
        connection->slot = allocate(world.slot_size);
    }
    world.connections = node->connection = connection;
    struct subscription_setup setup = {
        .name = "data",
        .replica_id = node->id,
        .replica_name = "node",
        .features = connection->features,
        .relay = node->relays ? node->address : NULL,
        .granter = {node, grant_window, revoke_window, in_flight},
        .ring = make_ring(node),
    };
    fs_subscription_open(&node->subscription, &node->store, &setup);
}

void disconnect_node(struct node *node)
{
    if (node->connection == NULL)
        return;
    if (node->connection->transport == TRANSPORT_BONDED)
        close_paths(node->connection, AT_REPLICA);
    fs_subscription_close(&node->subscription);
    if (node->connection->transport == TRANSPORT_DIRECT)
        node->granted[0].key = 0;
    for (size_t i = 0; i < COUNT_OF(node->granted); i++)
        REQUIRE(node->granted[i].key == 0, "a grant outlives its connection");
    node->connection->node = NULL;
    node->connection = NULL;
}

void close_publisher_end(struct connection *connection)
{
    if (connection->transport == TRANSPORT_BONDED && connection->publisher_end_open)
        close_paths(connection, AT_PUBLISHER);
    drop_output(&connection->planned);
    if (connection->has_session)
        fs_session_close(&connection->session);
    connection->has_session = connection->publisher_end_open = false;
    queue_empty(&connection->posted);
}

void sweep_connections(void)
{
    for (struct connection **at = &world.connections; *at != NULL;) {
        struct connection *connection = *at;
        if (connection->node != NULL || connection->publisher_end_open) {
            at = &connection->next;
            continue;
        }
        *at = connection->next;
        queue_empty(&connection->in_flight);
        queue_empty(&connection->arrived);
        queue_empty(&connection->responses);
        if (connection->transport == TRANSPORT_BONDED)
            free_paths(connection);
        free(connection->message);
        free(connection->slot);
        free(connection);
    }
}

void report_written(struct connection *connection)
{
    REQUIRE(connection->has_session && session_has_posted_writes(&connection->session),
            "a write is reported that was not posted");
    fs_session_written(&connection->session, world.now);
}

static void publisher_sends(struct connection *connection)
{
    struct planned_output *planned = &connection->planned;
    struct output *output = &planned->output;
    if (!connection->has_session)
        return;
    if (planned->state == OUTPUT_NONE) {
        for (; connection->writes_done > 0 && !ONE_IN(4); connection->writes_done--)
            report_written(connection);
        if (connection->posted.count + connection->in_flight.count + connection->arrived.count >=
            world.queue_depth)
            return;
        *output = (struct output){{connection->message, world.message_size}, connection->slot};
        size_output(connection, output);
        if (!plan_output(connection, planned))
            return;
    }
    if (!finish_output(connection, planned))
        return;
    post_write(&connection->posted, &output->write);
    if (output->message.at != connection->message)
        queue_post(&connection->posted, connection->message,
                   (size_t)(output->message.at - connection->message), false);
}

static void adapter_reads(struct connection *connection)
{
    connection->writes_done +=
        read_source(connection->server, &connection->posted, &connection->in_flight);
}

uint8_t *granted_target(const struct node *node, const struct operation *write)
{
    for (size_t i = 0; i < COUNT_OF(node->granted); i++) {
        const struct granted *granted = &node->granted[i];
        uint64_t offset = write->target.address - (uintptr_t)granted->bytes;
        if (granted->key == write->target.key && range_fits(offset, write->length, granted->length))
            return granted->bytes + offset;
    }
    fail("a write goes to memory that is not granted");
}

static void network_delivers(struct connection *connection)
{
    if (connection->in_flight.count == 0 || connection->node == NULL)
        return;
    struct operation *operation = queue_pop(&connection->in_flight);
    if (!operation->is_write || connection->transport == TRANSPORT_BOUNCED) {
        queue_push(&connection->arrived, operation);
        return;
    }
    memcpy(granted_target(connection->node, operation), operation->bytes, operation->length);
    free(operation);
}

static void tally_frame(struct node *node, const struct frame *frame)
{
    world.tallies[TALLY_PACKED] += frame->type == FRAME_PACKED;
    world.tallies[TALLY_COMPRESSED] += frame->type == FRAME_COMPRESSED;
    world.tallies[TALLY_STAGING_WRITES] += frame->type == FRAME_STAGING_WRITTEN;
    world.tallies[TALLY_REROUTED] +=
        frame->type == FRAME_RELAY_ASSIGN && node->subscription.state == SUBSCRIPTION_RECEIVING;
    world.tallies[TALLY_INLINE] += frame->type == FRAME_INLINE;
    world.tallies[TALLY_HASHES] += frame->type == FRAME_HASH_REQUEST;
    world.tallies[TALLY_ABANDONED] += frame->type == FRAME_END && frame->end.version == 0;
    const struct store *store = &node->store;
    bool ends_moves = frame->type == FRAME_END && store->incoming_moves.count > 0;
    world.tallies[TALLY_MOVES] += frame->type == FRAME_MOVES;
    world.tallies[TALLY_MOVES_ABANDONED] += ends_moves && frame->end.version == 0;
    world.tallies[TALLY_MOVES_QUEUED] += ends_moves && !store_is_settled(store);
    world.tallies[TALLY_ZEROS] += frame->type == FRAME_ZEROS;
    world.tallies[TALLY_FENCED_FRAMES] += subscription_is_fenced(&node->subscription);
    REQUIRE(frame->type != FRAME_HASH_REQUEST || !node->connection->began_at_origin,
            "a replica at the origin is compared");
    if (frame->type == FRAME_VERIFY_REQUEST)
        check_verify_request(node->connection, frame);
    REQUIRE(!node->is_release_1_0 || frame->type <= FRAME_BEHIND,
            "an old replica gets a frame that it does not know");
    if (frame->type == FRAME_END)
        node->payload += node->subscription.received;
}

static void tally_refusal(const struct node *node, const struct error *why)
{
    bool is_fenced = node->has_list || is_promoted(node);
    REQUIRE(why->code == FABSYNC_ETOOBIG
                ? world.faults
                : is_fenced && node->subscription.state == SUBSCRIPTION_OPENING &&
                      why->code != FABSYNC_EPROTOCOL,
            "the replica gives up: %s", why->text);
    world.tallies[TALLY_TOO_BIG] += why->code == FABSYNC_ETOOBIG;
    world.tallies[TALLY_HIGHER_TERMS_REFUSED] += why->code == FABSYNC_ECLOSED && !is_promoted(node);
    world.tallies[TALLY_LOWER_TERMS_REFUSED] += why->code == FABSYNC_EDEPOSED;
    world.tallies[TALLY_CONFLICTS_REFUSED] += why->code == FABSYNC_ECONFLICT;
}

static int replica_takes(struct node *node, const struct frame *frame, struct error *error)
{
    struct term highest = node->store.fence.highest;
    uint64_t serial = node->store.newest.serial;
    tally_frame(node, frame);
    int result = fs_subscription_receive(&node->subscription, frame, error);
    REQUIRE(result != 0 || frame->type != FRAME_ACCEPT ||
                !subscription_is_fenced(&node->subscription),
            "a publisher behind the fence is admitted");
    node->has_term_change |= !terms_are_equal(highest, node->store.fence.highest);
    if (node->store.newest.serial != serial)
        check_term_taken(node);
    return result;
}

void deliver_to_replica(struct connection *connection, struct reader message, struct reader payload)
{
    struct node *node = connection->node;
    struct frame frame;
    struct error error;
    int result = 0;
    /* The replica's thread acts on terms at least once between an ACCEPT and what that leads to. */
    if (node->has_term_change && connection->had_change_at_accept)
        act_on_term_change(node);
    if (connection->node == NULL)
        return;
    bool had_change = node->has_term_change && node->subscription.state == SUBSCRIPTION_OPENING;
    node->payload_of_message = payload;
    while (result == 0 && (result = fs_frame_read(&message, &frame, &error)) > 0)
        result = replica_takes(node, &frame, &error);
    node->payload_of_message = (struct reader){0};
    connection->had_change_at_accept = had_change;
    if (result == 0)
        return;
    tally_refusal(node, &error);
    disconnect_node(node);
    note_source_failed(node);
}

/* A bounced write is moved when its message is read. */
static void replica_receives(struct connection *connection)
{
    struct node *node = connection->node;
    struct queue *arrived = &connection->arrived;
    if (node == NULL || arrived->count == 0 || world.now < node->frozen_until ||
        (arrived->first->is_write && arrived->count == 1))
        return;
    struct operation *write = arrived->first->is_write ? queue_pop(arrived) : NULL;
    struct operation *message = queue_pop(arrived);
    struct reader payload = {0};
    if (write != NULL && write->target.key == PAYLOAD_KEY)
        payload = (struct reader){write->bytes, write->length};
    else if (write != NULL)
        memcpy(granted_target(node, write), write->bytes, write->length);
    world.tallies[TALLY_BOUNCED_ALONE] += write != NULL;
    deliver_to_replica(connection, (struct reader){message->bytes, message->length}, payload);
    free(message);
    free(write);
}

static void replica_sends(struct connection *connection)
{
    if (connection->node == NULL || world.now < connection->node->frozen_until)
        return;
    uint8_t bytes[RESPONSE_SIZE];
    struct writer message = {bytes, sizeof bytes};
    fs_subscription_output(&connection->node->subscription, &message);
    if (message.at != bytes)
        queue_post(&connection->responses, bytes, (size_t)(message.at - bytes), false);
}

static int open_session(struct connection *connection, const struct frame *frame,
                        struct error *error)
{
    struct server *server = connection->server;
    const struct stamp *origin = &server->origin;
    connection->has_session = true;
    connection->began_at_origin = origin->serial != 0 && frame->subscribe.epoch == origin->epoch &&
                                  frame->subscribe.version == origin->version;
    world.tallies[TALLY_AT_ORIGIN] += connection->began_at_origin;
    world.tallies[TALLY_AT_RESIZED_ORIGIN] +=
        connection->began_at_origin && origin->size != server->publisher.size;
    return fs_session_open(&connection->session, &server->publisher, frame, connection->features,
                           world.now, error);
}

/* The publisher never takes a replica's readers to have a later version than they get. */
static void check_staleness(const struct connection *connection)
{
    const struct session *session = &connection->session;
    if (connection->node == NULL || (connection->features & FEATURE_MONITORING) == 0)
        return;
    uint64_t shown = subscription_shown_version(&connection->node->subscription);
    REQUIRE(session->staleness.shown <= shown &&
                (session->staleness.since != NEVER || shown == session->publisher->version),
            "the publisher takes a stale replica for fresh");
}

void deliver_to_publisher(struct connection *connection, struct reader message)
{
    struct frame frame;
    struct error error;
    int result = 0;
    while (result == 0 && (result = fs_frame_read(&message, &frame, &error)) > 0) {
        world.tallies[TALLY_MATCHED] += frame.type == FRAME_MATCHES && frame.tail.left > 0;
        world.tallies[TALLY_VERIFY_OVERTAKEN] +=
            frame.type == FRAME_VERIFY_HASHES && frame.tail.left == 0;
        REQUIRE(!connection->server->is_release_1_0 || frame.type <= FRAME_BEHIND,
                "an old publisher gets a frame that it does not know");
        result = connection->has_session
                     ? fs_session_receive(&connection->session, &frame, world.now, &error)
                     : open_session(connection, &frame, &error);
    }
    if (result == 0) {
        check_staleness(connection);
        return;
    }
    REQUIRE(result == FABSYNC_ECLOSED && frame.type == FRAME_TERM, "the publisher gives up: %s",
            error.text);
    REQUIRE(connection->server->publisher.deposed_by >= frame.term.number,
            "a publisher ignores the term that a replica leaves for");
    world.tallies[TALLY_DEPOSED_BY_SUBSCRIPTION]++;
    close_publisher_end(connection);
}

static void publisher_receives(struct connection *connection)
{
    if (!connection->publisher_end_open || connection->responses.count == 0 ||
        connection->planned.state != OUTPUT_NONE)
        return;
    struct operation *operation = queue_pop(&connection->responses);
    deliver_to_publisher(connection, (struct reader){operation->bytes, operation->length});
    free(operation);
}

void step_connection(struct connection *connection)
{
    static void (*const local[])(struct connection *) = {publisher_sends, replica_receives,
                                                         replica_sends};
    static void (*const across[])(struct connection *) = {adapter_reads, network_delivers,
                                                          publisher_receives};
    bool broken = connection->cut || connection->node == NULL || !connection->publisher_end_open;
    if (broken && ONE_IN(20))
        close_publisher_end(connection);
    else if (broken && connection->node != NULL && ONE_IN(20))
        disconnect_node(connection->node);
    else if (connection->transport == TRANSPORT_BONDED)
        step_paths(connection);
    else if (connection->cut || ONE_IN(2))
        local[BETWEEN(0, COUNT_OF(local) - 1)](connection);
    else
        across[BETWEEN(0, COUNT_OF(across) - 1)](connection);
}
