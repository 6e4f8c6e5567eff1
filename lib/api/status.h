/* Parts that the status of a replica and of a dataset share. */
#ifndef FABSYNC_API_STATUS_H
#define FABSYNC_API_STATUS_H

#include "base/address.h"

/* Follows the offset in a warning about a difference, at either end. */
#define DIFFERENCE_CAUSES                                                                          \
    "If all replicas differ there, the publisher probably stored without fabsync_will_write(). "   \
    "If only one does, look for a write through a view, or for faulty memory or a faulty driver "  \
    "on its host. fabsync_verify() sends the publisher's bytes again"

/* A running total of bytes, and its recent rate. */
struct meter {
    uint64_t total;
    uint64_t rate;
    uint64_t marked_total;
    int64_t marked_at;
};

/* A FABSYNC_STATE_... and when it began. */
struct phase {
    int32_t state;
    int64_t since_ns;
};

/* One path of a connection, as either end sees it. */
struct path_status {
    struct phase phase;
    struct meter meter;
    const char *provider; /* a static string, or NULL until the path has been connected */
    struct address_text peer;
    struct error error; /* why it is not in use */
};

/* The status's `stale_ns` for a copy that has been stale since that time, or NEVER. A coarse clock
 * must not make a stale copy look fresh. */
static inline int64_t stale_time(int64_t since, int64_t now)
{
    return since == NEVER ? 0 : MAX(now - since, 1);
}

static inline bool state_is_connected(int32_t state)
{
    return state == FABSYNC_STATE_SYNCING || state == FABSYNC_STATE_LIVE ||
           state == FABSYNC_STATE_BEHIND;
}

/* A time of fs_now() in nanoseconds since 1970, to the millisecond. */
int64_t fs_wall_time_of(int64_t time);
void fs_meter_set(struct meter *meter, uint64_t total, int64_t now);
void fs_phase_set(struct phase *phase, int32_t state);
void fs_status_set_error(fabsync_status *status, const struct error *error);
fabsync_status fs_status_of_path(const struct path_status *path);
/* Makes the status of a connection into that of its only path. False unless `index` is 0. */
bool fs_status_narrow_to_only_path(size_t index, fabsync_status *status);
#define FAIL_NO_PATH(index) FAIL_CALL(FABSYNC_ENOENT, "there is no path number %u", (index))
/* Copies as much as the caller's struct, which may be of another header, has room for. */
int fs_status_hand_over(const fabsync_status *status, fabsync_status *callers);

#endif
