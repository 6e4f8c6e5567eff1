/* When to poll, and when to sleep. */
#include "os/spin.h"

/* About what a round trip costs if everyone on the way sleeps. */
#define PATIENCE (100 * MICROSECOND)
/* Waits that are further apart are no exchange. */
#define LONGEST_GAP MILLISECOND
#define ENDLESS_TURN MILLISECOND
/* A poll that ends in time earns what a wake-up would have cost. One that does not has met a slow
 * peer or lost its core, and is paid for from those savings, or else by a rest from polling. */
#define WAKE_UP_COST (20 * MICROSECOND)
#define SAVINGS_LIMIT MILLISECOND
#define REST_FACTOR 50
#define REST_LIMIT (200 * MILLISECOND)

int64_t fs_spin_begin(struct spin *spin, int64_t now)
{
    if (spin->is_endless)
        return now + ENDLESS_TURN;
    bool is_exchange = now - spin->last_wait < LONGEST_GAP;
    spin->last_wait = now;
    return is_exchange && now >= spin->resumes_at ? now + PATIENCE : 0;
}

void fs_spin_end(struct spin *spin, int64_t began, int64_t now)
{
    int64_t savings = spin->savings + (now - began < PATIENCE ? WAKE_UP_COST : began - now);
    if (savings < 0)
        spin->resumes_at = now + MIN(-savings, REST_LIMIT / REST_FACTOR) * REST_FACTOR;
    spin->savings = MIN(MAX(savings, 0), SAVINGS_LIMIT);
}

void fs_wakeup_poll(struct wakeup *wakeup, bool (*finds_work)(void *), void *context, int64_t until)
{
    /* While it looks raised, others only set `asked`. */
    if (atomic_exchange(&wakeup->raised, true)) {
        fs_wakeup_lower(wakeup);
    } else {
        do
            fs_yield();
        while (!atomic_load(&wakeup->asked) && !finds_work(context) && fs_now() < until);
        atomic_store(&wakeup->raised, false);
    }
    atomic_store(&wakeup->asked, false);
}

void fs_condition_await(struct condition *condition, struct mutex *mutex, struct spin *spin,
                        int64_t deadline)
{
    int64_t began = fs_now();
    int64_t until = fs_spin_begin(spin, began);
    if (until == 0) {
        fs_condition_wait(condition, mutex, deadline);
        return;
    }
    unsigned seen = atomic_load(&condition->broadcasts);
    fs_unlock(mutex);
    while (atomic_load(&condition->broadcasts) == seen && fs_now() < MIN(until, deadline))
        fs_yield();
    fs_lock(mutex);
    fs_spin_end(spin, began, fs_now());
}
