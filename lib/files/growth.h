/* When a follower may presume that a file whose ends are as they were has only grown. Nothing but
 * reading all of it can tell, so this spaces out those comparisons, and learns from them. */
#ifndef FABSYNC_FILES_GROWTH_H
#define FABSYNC_FILES_GROWTH_H

#include "base/basics.h"

/* All zero is that of a file that nothing is known of. */
struct growth {
    uint64_t size;          /* of the copy */
    uint64_t compared_size; /* up to here all its bytes have been compared */
    int64_t compared_at;
    uint8_t trust;  /* how often a comparison has borne a presumption out */
    bool is_edited; /* it has changed in place, so nothing is presumed of it */
};

static inline bool growth_is_presumed(const struct growth *growth)
{
    return growth->compared_size < growth->size;
}

/* How long a copy that rests on a presumption is left before it is compared. */
int64_t fs_growth_rest(const struct growth *growth);
bool fs_growth_may_presume(const struct growth *growth, int64_t now);
/* The copy now has `size` bytes, and was compared in full, or else presumed. */
void fs_growth_note(struct growth *growth, uint64_t size, bool is_compared, int64_t now);

#endif
