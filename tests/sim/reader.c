/* A simulated replica's process, and the readers in it. */
#include "sim.h"

#include <stdlib.h>

static void run_backwards(void *context, struct parallel_job work)
{
    (void)context;
    while (work.parts-- > 0)
        work.run(work.argument, work.parts);
}

void start_node(struct node *node)
{
    node->id = random_next(&world.random);
    node->last_seen = node->promoted = (struct stamp){0};
    node->frozen_until = 0;
    struct store_limits limits = world.limits;
    limits.second_copy = ONE_IN(3);
    limits.runner.run = run_backwards;
    fs_store_init(&node->store, &limits);
    restore_copy(node);
    start_following(node);
}

static void release(struct node *node, struct held *view)
{
    check_view(node, &view->stamp, view->bytes);
    view->in_use = false;
    fs_store_release(&node->store, view->bytes);
    world.tallies[TALLY_OVERTAKEN_VIEWS] += view->stamp.serial + 2 <= node->store.shown.serial;
}

void release_views(struct node *node)
{
    for (size_t i = 0; i < VIEW_LIMIT; i++)
        if (node->views[i].in_use)
            release(node, &node->views[i]);
}

void stop_node(struct node *node)
{
    disconnect_node(node);
    stop_following(node);
    end_relay_links(node);
    release_views(node);
    fs_store_free(&node->store);
}

static void update_index(struct node *node, const struct held *view)
{
    size_t count;
    fabsync_range *ranges = fs_change_log_between(&node->store.changes, node->last_seen.serial,
                                                  view->stamp.serial, view->stamp.size, &count);
    count = fs_changes_sort_and_merge(ranges, count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(ranges[i].length > 0 &&
                    range_fits(ranges[i].offset, ranges[i].length, view->stamp.size) &&
                    (i == 0 || ranges[i].offset > ranges[i - 1].offset + ranges[i - 1].length),
                "the changed ranges are not sorted, disjoint and within the view");
        memcpy(node->index + ranges[i].offset, view->bytes + ranges[i].offset, ranges[i].length);
    }
    free(ranges);
    REQUIRE(memcmp(node->index, view->bytes, view->stamp.size) == 0,
            "the changed ranges miss a change");
}

static bool holds_older_version(const struct node *node)
{
    for (size_t i = 0; i < VIEW_LIMIT; i++)
        if (node->views[i].in_use && node->views[i].stamp.serial < node->store.shown.serial)
            return true;
    return false;
}

static bool apply(struct node *node)
{
    struct store *store = &node->store;
    bool begins = store->applying.serial == 0;
    bool older_is_held = holds_older_version(node);
    bool applied = fs_store_apply(store);
    if (!store->limits.second_copy)
        return applied;
    REQUIRE(applied || store_is_settled(store) || older_is_held,
            "one held version delays the next in spite of a second copy");
    if (begins) {
        node->bypassed_second_copy = older_is_held && store->bypasses_second_copy;
        world.tallies[TALLY_SECOND_COPY_BYPASSED] +=
            !store_can_show(store, 0) && store_has_version(store);
    }
    store->bypasses_second_copy |= !applied && older_is_held && ONE_IN(4);
    return applied;
}

static void acquire(struct node *node, struct held *view)
{
    struct store *store = &node->store;
    const struct stamp *last = &node->last_seen;
    /* Either a reader that has just come, or one that has waited since before the last update. */
    uint64_t serial = ONE_IN(4) ? last->serial + 1 : store_promised(store)->serial;
    REQUIRE(!store->limits.second_copy || !store_has_version(store) ||
                store_can_show(store, store_promised(store)->serial) || node->bypassed_second_copy,
            "a reader waits in spite of a second copy");
    /* As fabsync_acquire() does, it helps to apply what it is waiting for. */
    while (!store_can_show(store, serial))
        if (ONE_IN(8) || !apply(node))
            return;
    *view = (struct held){true, store->shown, fs_store_hold(store)};
    world.tallies[TALLY_SECOND_COPY_VIEWS] += store->applying.serial != 0;
    check_view(node, &view->stamp, view->bytes);
    REQUIRE(view->stamp.serial >= last->serial &&
                (last->unconfirmed || view->stamp.epoch != last->epoch ||
                 view->stamp.version >= last->version),
            "a replica went back to an older version");
    update_index(node, view);
    node->versions_seen += view->stamp.serial > last->serial;
    node->last_seen = view->stamp;
    world.tallies[TALLY_VIEWS]++;
    world.tallies[TALLY_UNCONFIRMED] += view->stamp.unconfirmed;
}

void step_reader(struct node *node)
{
    struct held *view = &node->views[BETWEEN(0, VIEW_LIMIT - 1)];
    if (world.now < node->frozen_until)
        return;
    /* A promoted replica lasts a little, to tell its old publisher. */
    if (is_promoted(node)) {
        if (ONE_IN(10))
            restart_node(node);
        return;
    }
    REQUIRE(node->store.newest.serial >= node->last_seen.serial, "a replica lost its last version");
    if (!node->is_damaged)
        observe_store(node);
    if (node->has_term_change && ONE_IN(4))
        act_on_term_change(node);
    else if (node->connection == NULL && ONE_IN(4))
        connect_to_source(node);
    else if (ONE_IN(2))
        (void)(apply(node) || (ONE_IN(2) && fs_store_refresh_second_copy(&node->store)));
    else if (view->in_use && ONE_IN(world.release_odds))
        release(node, view);
    else if (!view->in_use && !node->is_damaged && ONE_IN(3))
        acquire(node, view);
}
