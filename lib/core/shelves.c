/* Lends slots of the staging memory to the publisher, and takes them back. */
#include "core/shelves.h"

#include "core/subscription.h"

/* Enough to spread the cost of registering them. */
#define SLOTS_ON_A_SHELF 8

static bool put_up_one(struct subscription *subscription, struct shelf *shelf)
{
    const struct subscription_setup *setup = &subscription->setup;
    struct store *store = subscription->store;
    size_t slots =
        MIN(SLOTS_ON_A_SHELF, MIN(store->limits.segment_size, store->untaken) / setup->slot_size);
    size_t length = slots * setup->slot_size;
    if (slots == 0 || !fs_store_take_for_records(store, length, &shelf->space))
        return false;
    shelf->slots_left = slots;
    shelf->handle =
        setup->granter.grant(setup->granter.context, shelf->space.bytes, length, &shelf->grant);
    if (shelf->handle == NULL)
        fs_store_let_go(store, shelf->space);
    return shelf->handle != NULL;
}

void fs_shelves_put_up(struct subscription *subscription)
{
    struct shelves *shelves = &subscription->shelves;
    while (!shelves->failed && shelves->count < SHELF_LIMIT) {
        shelves->failed = !put_up_one(subscription, &shelves->each[shelves->count]);
        shelves->count += !shelves->failed;
    }
}

int fs_shelves_next_slot(const struct subscription *subscription, const struct frame *frame,
                         struct space *slot, struct error *error)
{
    if (subscription->shelves.announced == 0)
        return fs_frame_reject(frame, "there is no shelf", error);
    if (!fills_slot(frame->packed.length, subscription->setup.slot_size))
        return fs_frame_reject(frame, "it is too short or too long for a shelf's slot", error);
    *slot = subscription->shelves.each[0].space;
    return 0;
}

static void take_down_oldest(struct subscription *subscription)
{
    struct shelves *shelves = &subscription->shelves;
    const struct granter *granter = &subscription->setup.granter;
    granter->revoke(granter->context, shelves->each[0].handle);
    fs_store_let_go(subscription->store, shelves->each[0].space);
    shelves->count--;
    shelves->announced -= shelves->announced > 0;
    memmove(&shelves->each[0], &shelves->each[1], shelves->count * sizeof shelves->each[0]);
}

void fs_shelves_advance(struct subscription *subscription)
{
    struct shelf *shelf = &subscription->shelves.each[0];
    shelf->space.bytes += subscription->setup.slot_size;
    if (--shelf->slots_left == 0)
        take_down_oldest(subscription);
}

void fs_shelves_take_down(struct subscription *subscription)
{
    while (subscription->shelves.count > 0)
        take_down_oldest(subscription);
    subscription->shelves.failed = false;
}

void fs_shelves_output(struct shelves *shelves, struct writer *message)
{
    while (shelves->announced < shelves->count) {
        const struct shelf *shelf = &shelves->each[shelves->announced++];
        SEND_FRAME(message, FRAME_SHELF,
                   .shelf = {shelf->grant.address, shelf->grant.key, shelf->slots_left});
    }
}
