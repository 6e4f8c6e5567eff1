/* Sizes a link's writes, and how much it has in flight, by what its peer confirms. */
#include "fabric/link_pace.h"

#define PIECES_PER_INTERVAL 4
/* A peer may keep a credit for one interval. Beyond this many, messages are queueing up. */
#define INTERVALS_UNTIL_LATE 3
/* The queue covers the time in which a thread at either end has no core. */
#define QUEUE_TIME (20 * MILLISECOND)
#define QUEUE_LIMIT (3 * MIB)

void fs_pace_on_send(struct pace *pace, int64_t now)
{
    size_t index = pace->sent++ % COUNT_OF(pace->messages);
    pace->messages[index].totals = pace->totals;
    pace->messages[index].in_flight = pace->totals.written - pace->arrived.written;
    pace->messages[index].sent_at = now;
}

/* `bytes` were in flight when a message was sent, and took `delay` to be confirmed. */
static void size_in_flight(struct pace *pace, uint64_t bytes, int64_t delay)
{
    double rate = (double)bytes / (double)delay;
    double queue = MIN(rate * (double)QUEUE_TIME, (double)QUEUE_LIMIT);
    uint64_t fitting = (uint64_t)(2 * rate * (double)pace->round_trip + queue);
    uint64_t present = pace_in_flight(pace);
    /* A few bytes may pass a slow link in a burst, so the estimate grows to at most twice what was
     * in flight. It shrinks only if at least half of it was in use. */
    if (fitting > present)
        pace->in_flight = MIN(MIN(fitting, MOST_IN_FLIGHT), MAX(present, 2 * bytes));
    else if (bytes >= present / 2)
        pace->in_flight = present - (present - fitting) / 4;
}

static void size_piece(struct pace *pace, int64_t delay, int64_t heartbeat_interval)
{
    if (delay > INTERVALS_UNTIL_LATE * heartbeat_interval)
        pace->piece /= 2;
    uint64_t recent = pace->arrived.written - pace->arrived_before_interval;
    pace->piece = MAX(pace->piece, MIN(recent / PIECES_PER_INTERVAL, LONGEST_PIECE));
}

void fs_pace_on_credits(struct pace *pace, uint64_t credits, int64_t heartbeat_interval,
                        int64_t now)
{
    credits = MIN(credits, pace->sent - pace->confirmed);
    pace->confirmed += credits;
    if (credits == 0 || pace->sent - pace->confirmed >= COUNT_OF(pace->messages))
        return;
    if (now - pace->interval_began >= heartbeat_interval) {
        pace->interval_began = now;
        pace->arrived_before_interval = pace->arrived.written;
    }
    size_t newest = (pace->confirmed - 1) % COUNT_OF(pace->messages);
    int64_t delay = MAX(now - pace->messages[newest].sent_at, 1);
    bool had_writes = pace->messages[newest].totals.written > pace->arrived.written;
    pace->arrived = pace->messages[newest].totals;
    pace->round_trip = pace->round_trip != 0 ? MIN(pace->round_trip, delay) : delay;
    size_piece(pace, delay, heartbeat_interval);
    if (had_writes)
        size_in_flight(pace, pace->messages[newest].in_flight, delay);
}

size_t fs_pace_piece(const struct pace *pace, size_t length)
{
    uint64_t piece = MAX(pace->piece, SHORTEST_PIECE);
    return length < 2 * piece ? length : (size_t)piece;
}
