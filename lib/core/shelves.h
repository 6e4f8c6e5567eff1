/* A replica's shelves: slots in its staging memory, which it lends to the publisher during a large
 * update. Records that are written there stay where they are, and need no copy out of the ring. */
#ifndef FABSYNC_CORE_SHELVES_H
#define FABSYNC_CORE_SHELVES_H

#include "core/staging.h"
#include "core/wire.h"

struct subscription;

struct shelf {
    struct space space; /* of its next slot */
    size_t slots_left;
    void *handle;
    struct grant grant;
};

struct shelves {
    struct shelf each[SHELF_LIMIT]; /* oldest first */
    size_t count;
    size_t announced;
    bool failed; /* and is not tried again in this update */
};

/* Puts up as many as the rest of the update can use. Doing without is no error. */
void fs_shelves_put_up(struct subscription *subscription);
/* The slot that a SHELVED speaks of. It lasts until fs_shelves_advance(). */
int fs_shelves_next_slot(const struct subscription *subscription, const struct frame *frame,
                         struct space *slot, struct error *error);
void fs_shelves_advance(struct subscription *subscription);
void fs_shelves_take_down(struct subscription *subscription);
void fs_shelves_output(struct shelves *shelves, struct writer *message);

#endif
