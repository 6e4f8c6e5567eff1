/* Whom a simulated replica follows. One with a list watches every server's term, and does with the
 * shipped fence and sources what the threads in lib/replica and the term service do. */
#include "sim.h"

#include <stdlib.h>

void start_following(struct node *node)
{
    node->has_term_change = false;
    node->known_term = node->store.fence.highest.number;
    if (!node->has_list)
        return;
    node->store.fence.mode = FENCE_ON;
    node->sources = (struct sources){.count = world.server_count, .chosen = NO_SOURCE};
    node->followed = NO_SOURCE;
}

static void close_watch(struct term_watch *watch)
{
    queue_empty(&watch->to_server);
    queue_empty(&watch->to_replica);
    *watch = (struct term_watch){0};
}

void stop_following(struct node *node)
{
    for (size_t i = 0; i < SERVER_LIMIT; i++)
        close_watch(&node->watches[i]);
}

/* ---- The connection that watches a term ---- */

static void dial_watch(struct node *node, size_t index)
{
    struct source *source = &node->sources.each[index];
    if (world.now < node->partitioned_until[index])
        source->state = SOURCE_UNREACHABLE;
    else if (world.servers[index].is_release_1_0)
        *source = (struct source){SOURCE_WITHOUT_TERMS};
    else
        node->watches[index].is_open = true;
}

static void post_frame(struct queue *queue, const struct frame *frame)
{
    uint8_t bytes[CONTROL_ROOM];
    struct writer message = {bytes, sizeof bytes};
    fs_frame_write(&message, frame);
    queue_post(queue, bytes, (size_t)(message.at - bytes), false);
}

/* Returns false if none has arrived. */
static bool take_frame(struct queue *queue, struct frame *frame)
{
    if (queue->count == 0 || ONE_IN(2))
        return false;
    struct operation *operation = queue_pop(queue);
    struct error error;
    REQUIRE(fs_frame_read(&(struct reader){operation->bytes, operation->length}, frame, &error) ==
                1,
            "a term cannot be read");
    free(operation);
    return true;
}

static void step_replica_end(struct node *node, size_t index)
{
    struct term_watch *watch = &node->watches[index];
    struct frame frame;
    struct error error;
    if (take_frame(&watch->to_replica, &frame))
        REQUIRE(fs_source_receive(&node->sources.each[index], &frame, &error) == 0,
                "a term is refused: %s", error.text);
    struct term term = fs_sources_term_to_tell(&node->sources, &node->store.fence, index);
    if (!terms_are_equal(term, watch->told))
        post_frame(&watch->to_server,
                   &(struct frame){FRAME_TERM, .term = {term.number, term.epoch}});
    watch->told = term;
}

static void step_server_end(struct term_watch *watch, struct server *server)
{
    struct publisher *publisher = &server->publisher;
    struct frame frame;
    if (take_frame(&watch->to_server, &frame))
        watch->heard = (struct term){frame.term.number, frame.term.epoch};
    bool conflicted = watch->conflicts;
    watch->conflicts = server->is_publishing && publisher_hear_term(publisher, watch->heard);
    REQUIRE(conflicted || !watch->conflicts ||
                is_shared_term((struct term){publisher->term, publisher->epoch}),
            "a publisher is told of a conflict that there never was");
    frame = server->is_publishing ? publisher_term_frame(publisher) : (struct frame){FRAME_TERM};
    if (!watch->has_answered || memcmp(&frame.term, &watch->answer.term, sizeof frame.term) != 0)
        post_frame(&watch->to_replica, &frame);
    watch->has_answered = true;
    watch->answer = frame;
}

/* ---- The list's thread ---- */

static void choose(struct node *node)
{
    struct sources *sources = &node->sources;
    struct fence *fence = &node->store.fence;
    struct term highest = fence->highest;
    size_t chosen = sources->chosen;
    fs_sources_choose(sources, fence);
    node->has_term_change |= chosen != sources->chosen || !terms_are_equal(highest, fence->highest);
    for (size_t i = 0; i < sources->count; i++)
        if (sources->each[i].state == SOURCE_PUBLISHING)
            node->known_term = MAX(node->known_term, sources->each[i].term.number);
    if (sources->chosen == NO_SOURCE)
        return;
    const struct source *source = &sources->each[sources->chosen];
    REQUIRE(source->term.number >= node->known_term, "a replica chooses a lower term");
}

void step_source_list(struct node *node)
{
    size_t index = BETWEEN(0, world.server_count - 1);
    struct term_watch *watch = &node->watches[index];
    if (!node->has_list || is_promoted(node) || world.now < node->frozen_until)
        return;
    if (ONE_IN(4))
        choose(node);
    else if (!watch->is_open)
        dial_watch(node, index);
    else if (watch->cut && ONE_IN(10))
        close_watch(watch);
    else if (ONE_IN(2))
        step_replica_end(node, index);
    else if (!watch->cut)
        step_server_end(watch, &world.servers[index]);
}

/* ---- The replica's thread ---- */

void act_on_term_change(struct node *node)
{
    uint64_t term = node->store.fence.highest.number;
    node->has_term_change = false;
    save_term(node);
    if (!node->has_list || is_promoted(node))
        return;
    if (node->sources.chosen != node->followed || term != node->followed_term)
        disconnect_node(node);
    node->followed = node->sources.chosen;
    node->followed_term = term;
}

void note_source_failed(struct node *node)
{
    if (node->has_list && node->sources.each[node->followed].state == SOURCE_WITHOUT_TERMS)
        node->sources.each[node->followed].state = SOURCE_UNREACHABLE;
}

void connect_to_source(struct node *node)
{
    if (node->followed == NO_SOURCE)
        return;
    struct server *server = &world.servers[node->followed];
    if (server->is_publishing && world.now >= node->partitioned_until[node->followed])
        connect_node(node, server);
    else
        note_source_failed(node);
}
