/* Numbers messages, hands them to paths, and finds the paths that are late. */
#include "wire/bond.h"

#include <stdlib.h>

/* A path is dropped only if another has delivered a message this many times as fast. So a peer
 * that has stopped, or links that are all slow, cost no path. */
#define LATE_FACTOR 4
#define PINGS_PER_PATIENCE 4
#define CHECKS_PER_PATIENCE 20

void fs_bond_init(struct bond *bond, const struct bond_limits *limits)
{
    assert(limits->window <= SEQUENCE_WINDOW);
    *bond = (struct bond){.limits = *limits};
}

static void release_slot(struct bond *bond, struct bond_message *message)
{
    if (message->slot == NULL)
        return;
    bond->held_slot_count--;
    if (bond->spare_slot_count < SPARE_SLOT_LIMIT)
        bond->spare_slots[bond->spare_slot_count++] = message->slot;
    else
        free(message->slot);
    message->slot = NULL;
}

static void free_message(struct bond *bond, struct bond_message *message)
{
    list_remove(&message->in_order);
    release_slot(bond, message);
    free(message);
}

void fs_bond_free(struct bond *bond)
{
    assert(bond->paths.count == 0);
    FOR_EACH_IN_LIST (message, &bond->messages, struct bond_message, in_order)
        free_message(bond, message);
    if (bond->draft != NULL)
        free_message(bond, bond->draft);
    while (bond->spare_slot_count > 0)
        free(bond->spare_slots[--bond->spare_slot_count]);
}

void fs_bond_add_path(struct bond *bond, struct bond_path *path)
{
    *path = (struct bond_path){0};
    list_append(&bond->paths, &path->node);
}

void fs_bond_remove_path(struct bond *bond, struct bond_path *path)
{
    list_remove(&path->ping.on_path);
    bond->waiting += path->unconfirmed.count;
    while (path->unconfirmed.first != NULL)
        list_remove(path->unconfirmed.first);
    list_remove(&path->node);
}

/* ---- Sending ---- */

static bool has_draft(struct bond *bond)
{
    if (bond->draft == NULL) {
        bond->draft = malloc(sizeof *bond->draft + bond->limits.message_size);
        if (bond->draft == NULL)
            return false;
        *bond->draft = (struct bond_message){.frames = (uint8_t *)(bond->draft + 1)};
    }
    if (bond->draft->slot != NULL || bond->limits.slot_size == 0)
        return true;
    if (bond->held_slot_count == HELD_SLOT_LIMIT)
        return false;
    bond->draft->slot = bond->spare_slot_count > 0 ? bond->spare_slots[--bond->spare_slot_count]
                                                   : malloc(bond->limits.slot_size);
    bond->held_slot_count += bond->draft->slot != NULL;
    return bond->draft->slot != NULL;
}

bool fs_bond_draft(struct bond *bond, struct output *output)
{
    if (bond->waiting > 0 || bond->messages.count == bond->limits.window || !has_draft(bond))
        return false;
    output->message = (struct writer){bond->draft->frames, bond->limits.message_size};
    output->slot = bond->draft->slot;
    return true;
}

void fs_bond_message_set(struct bond_message *message, const struct output *output)
{
    message->write = output->write;
    message->length = (size_t)(output->message.at - message->frames);
}

bool fs_bond_submit(struct bond *bond, const struct output *output)
{
    struct bond_message *message = bond->draft;
    if (output->message.at == message->frames && output->unfinished == NULL)
        return false;
    fs_bond_message_set(message, output);
    if (output->write.length == 0 || output->write.extent > 0)
        release_slot(bond, message);
    message->number = ++bond->last_number;
    list_append(&bond->messages, &message->in_order);
    bond->waiting++;
    bond->draft = NULL;
    return true;
}

static bool is_waiting(const struct bond_message *message)
{
    return !message->is_confirmed && message->on_path.list == NULL;
}

/* Nearly always only the newest message waits, so the search goes backwards. */
static struct bond_message *take_oldest_waiting(struct bond *bond)
{
    size_t left = bond->waiting--;
    for (struct list_node *node = bond->messages.last;; node = node->previous) {
        struct bond_message *message = CONTAINER_OF(node, struct bond_message, in_order);
        if (is_waiting(message) && --left == 0)
            return message;
    }
}

static struct bond_message *oldest_on(const struct bond_path *path)
{
    return LIST_ITEM(path->unconfirmed.first, struct bond_message, on_path);
}

static int64_t patience_with(const struct bond *bond, const struct bond_path *path)
{
    return bond->limits.patience + 4 * path->round_trip;
}

/* NEVER if the path has nothing to confirm. */
static int64_t overdue_at(const struct bond *bond, const struct bond_path *path)
{
    const struct bond_message *oldest = oldest_on(path);
    return oldest != NULL ? oldest->sent_at + patience_with(bond, path) / 2 : NEVER;
}

/* An idle path has to show that it works, before another can be dropped in its favour. */
static bool must_ping(const struct bond *bond, const struct bond_path *path, int64_t now)
{
    if (path->unconfirmed.count > 0 ||
        now - path->last_sent_at < bond->limits.patience / PINGS_PER_PATIENCE)
        return false;
    FOR_EACH_IN_LIST (other, &bond->paths, struct bond_path, node)
        if (now >= overdue_at(bond, other))
            return true;
    return false;
}

struct bond_message *fs_bond_next(struct bond *bond, struct bond_path *path, int64_t now)
{
    if (bond->waiting == 0 && !must_ping(bond, path, now))
        return NULL;
    struct bond_message *message = bond->waiting > 0 ? take_oldest_waiting(bond) : &path->ping;
    message->sent_at = path->last_sent_at = now;
    list_append(&path->unconfirmed, &message->on_path);
    return message;
}

/* ---- Confirmations ---- */

void fs_bond_confirm(struct bond *bond, struct bond_path *path, uint64_t count, int64_t now)
{
    for (; path->confirmed < count; path->confirmed++) {
        struct bond_message *message = oldest_on(path);
        assert(message != NULL);
        list_remove(&message->on_path);
        message->is_confirmed = true;
        release_slot(bond, message);
        path->proven_at = message->sent_at;
        path->delay = now - message->sent_at;
        if (now - bond->confirmed_at >= patience_with(bond, path) / 2)
            bond->resumed_at = now;
        bond->confirmed_at = now;
    }
    FOR_EACH_IN_LIST (message, &bond->messages, struct bond_message, in_order) {
        if (!message->is_confirmed)
            return;
        bond->written += message->write.extent > 0;
        free_message(bond, message);
    }
}

size_t fs_bond_take_written(struct bond *bond)
{
    size_t written = bond->written;
    bond->written = 0;
    return written;
}

enum path_health fs_bond_check_path(const struct bond *bond, const struct bond_path *path,
                                    int64_t now, int64_t *deadline)
{
    int64_t overdue = overdue_at(bond, path);
    if (now < overdue) {
        *deadline = MIN(*deadline, overdue);
        return PATH_ON_TIME;
    }
    int64_t age = now - oldest_on(path)->sent_at;
    /* When a stopped peer goes on, its paths do not all answer at the same moment. */
    bool has_had_time = now - bond->resumed_at >= bond->limits.patience / 2;
    FOR_EACH_IN_LIST (other, &bond->paths, struct bond_path, node)
        if (has_had_time && other->proven_at >= overdue &&
            age >= MAX(patience_with(bond, path), LATE_FACTOR * other->delay))
            return PATH_LATE;
    *deadline = MIN(*deadline, now + bond->limits.patience / CHECKS_PER_PATIENCE);
    return PATH_OVERDUE;
}
