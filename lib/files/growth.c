/* Spaces out the full comparisons of a file that grows. */
#include "files/growth.h"

#define SHORTEST_REST (5 * SECOND)
#define REST_PER_BYTE 20 /* nanoseconds; so comparing reads at most 50 MB/s of one file */
#define LARGEST_COUNTED (MIB * MIB)
/* Each presumption that was borne out doubles the time to the next comparison, this often. */
#define TRUST_LIMIT 6

int64_t fs_growth_rest(const struct growth *growth)
{
    return MAX(SHORTEST_REST, (int64_t)MIN(growth->size, LARGEST_COUNTED) * REST_PER_BYTE);
}

/* One that grows after a rest is compared at once, as that would only come later otherwise. */
bool fs_growth_may_presume(const struct growth *growth, int64_t now)
{
    int64_t interval = fs_growth_rest(growth) << (growth_is_presumed(growth) ? growth->trust : 0);
    return !growth->is_edited && growth->size / 2 < growth->compared_size &&
           now < growth->compared_at + interval;
}

void fs_growth_note(struct growth *growth, uint64_t size, bool is_compared, int64_t now)
{
    if (is_compared) {
        if (growth_is_presumed(growth) && growth->trust < TRUST_LIMIT)
            growth->trust++;
        growth->compared_size = size;
        growth->compared_at = now;
    }
    growth->size = size;
}
