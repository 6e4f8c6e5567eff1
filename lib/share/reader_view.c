/* A reader's views of a shared copy: taking one, waiting for one, and its changes. */
#include "share/reader.h"

#include "share/change_ring.h"
#include "share/holders.h"
#include "share/waiter.h"

#include <inttypes.h>

/* Applying does not count as waiting, but an owner may hang there. */
#define APPLY_PATIENCE SECOND
#define APPLY_POLL (10 * MILLISECOND)

/* One call of acquire. */
struct request {
    uint64_t wanted;
    uint64_t promised; /* when the call began */
    int64_t deadline;
    int64_t began;
    int64_t blocked_since;
    uint64_t blocked_offer;
};

/* A promise ends with its owner, and the last version counts again. */
static uint64_t promised_serial(const struct share_reader *reader)
{
    const struct attachment *attachment = reader->attachment;
    if (attachment == NULL || !reader->has_owner)
        return 0;
    uint64_t serial = atomic_load(&attachment->area.header->promised);
    return serial != 0 ? attachment->serial_base + serial : 0;
}

static bool is_blocked(const struct share_reader *reader)
{
    if (reader->attachment == NULL || !reader->has_owner)
        return false;
    const struct share_area *area = &reader->attachment->area;
    uint64_t blocked = atomic_load(&area->header->blocked);
    return (blocked & BLOCKED_BY_OWNER) != 0 ||
           (blocked != 0 && copy_has_holder(area, atomic_load(&area->header->offer) % COPY_COUNT));
}

static int fail_held(const struct share_reader *reader, int code)
{
    return FAIL_CALL(code,
                     "%s: a newer version is here, but %zu views of an older one are still held; "
                     "release them before you acquire again",
                     reader->source, reader->views);
}

static int fail_timed_out(const struct share_reader *reader, const struct request *request)
{
    const fabsync_status *owner = &reader->report.status;
    const char *source = reader->source;
    if (is_blocked(reader) && reader->views > 0)
        return fail_held(reader, FABSYNC_ETIMEDOUT);
    if (is_blocked(reader))
        return fs_holders_fail_wait(&reader->attachment->area, fs_last_error());
    if (promised_serial(reader) >= request->wanted)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "the owner of %s is still applying an update", source);
    if (reader->error.code != 0)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still waiting for %s", reader->error.text);
    if (owner->state == FABSYNC_STATE_LIVE)
        return FAIL_CALL(FABSYNC_ETIMEDOUT, "still waiting for the next commit to %s", source);
    return FAIL_CALL(FABSYNC_ETIMEDOUT,
                     "the owner of %s is still getting its copy from %s: %" PRIu64 " of %" PRIu64
                     " bytes so far",
                     source, owner->peer, owner->copy_done, owner->copy_total);
}

/* For how long one update has been seen to wait while this reader has views. */
static int64_t time_blocked_by_own_views(const struct share_reader *reader, struct request *request,
                                         int64_t now)
{
    bool is_counted = reader->views > 0 && is_blocked(reader);
    uint64_t offer = is_counted ? atomic_load(&reader->attachment->area.header->offer) : 0;
    if (offer == 0 || offer != request->blocked_offer)
        request->blocked_since = now;
    request->blocked_offer = offer;
    return now - request->blocked_since;
}

/* Sets when a wait must end at the latest, or fails the call. */
static int check_patience(struct share_reader *reader, struct request *request, int64_t *until)
{
    int64_t now = fs_now();
    request->began = request->began != 0 ? request->began : now;
    bool is_coming = promised_serial(reader) >= request->wanted;
    if (!is_coming && reader->is_error_lasting)
        return fs_report(reader->error.code, &reader->error);
    if (time_blocked_by_own_views(reader, request, now) >= HELD_TIMEOUT)
        return fail_held(reader, FABSYNC_EHELD);
    /* The owner wakes nobody when an update begins to wait. */
    *until = reader->views > 0 ? MIN(request->deadline, now + SHARE_TICK) : request->deadline;
    if (now < request->deadline)
        return 0;
    *until = now + APPLY_POLL;
    bool is_applying = is_coming && !is_blocked(reader) && now < request->began + APPLY_PATIENCE;
    return is_applying ? 0 : fail_timed_out(reader, request);
}

/* Without the lock. */
static void poll_or_sleep(struct waiter waiter, struct spin *spin, int64_t until)
{
    int64_t began = fs_now();
    int64_t poll_until = fs_spin_begin(spin, began);
    if (poll_until == 0) {
        waiter_wait(waiter, until);
        return;
    }
    while (!waiter_is_woken(waiter) && fs_now() < MIN(poll_until, until))
        fs_yield();
    waiter_cancel(waiter);
    fs_spin_end(spin, began, fs_now());
}

/* `steps` is the header's count from before the caller last looked. */
static void await_owner(struct share_reader *reader, uint64_t steps, int64_t until)
{
    struct attachment *attachment = reader->attachment;
    if (attachment == NULL || reader->is_slot_waited_in) {
        fs_condition_wait(&reader->changed, &reader->lock, until);
        return;
    }
    struct waiter waiter = acquire_waiter(&attachment->area, attachment->slot);
    waiter_prepare(waiter);
    if (atomic_load(&attachment->area.header->steps) != steps)
        return;
    reader->is_slot_waited_in = true;
    attachment->references++;
    fs_unlock(&reader->lock);
    poll_or_sleep(waiter, &reader->spin, until);
    fs_lock(&reader->lock);
    fs_attachment_drop(attachment);
    reader->is_slot_waited_in = false;
    fs_condition_broadcast(&reader->changed);
}

static int try_to_hold(struct share_reader *reader, const struct request *request,
                       struct shared_view *held, fabsync_view *view)
{
    if (reader->is_stopped)
        return FAIL_CALL(FABSYNC_ECLOSED, "the replica was stopped");
    if ((reader->settings->flags & FABSYNC_ONCE) != 0 && !reader->has_owner)
        return fs_report(reader->error.code, &reader->error);
    if (reader->attachment == NULL)
        return 0;
    uint64_t promised = promised_serial(reader);
    uint64_t serial = MAX(request->wanted, MIN(request->promised, promised));
    int result = fs_attachment_hold(reader->attachment, serial, held, view, fs_last_error());
    if (result <= 0)
        return result;
    /* A share that was made anew may begin with a saved copy, which this reader is past. */
    if (view->epoch == reader->viewed.epoch && view->version < reader->viewed.version) {
        fs_attachment_release(held);
        return 0;
    }
    reader->viewed = *view;
    return 1;
}

/* Gives 1 once it holds a view. */
static int wait_to_hold(struct share_reader *reader, struct request *request,
                        struct shared_view *held, fabsync_view *view)
{
    for (;;) {
        /* The reader's thread looks only now and then, and a failure should give today's cause. */
        if (request->deadline != NEVER && fs_now() >= request->deadline)
            fs_reader_refresh(reader);
        const struct attachment *attachment = reader->attachment;
        uint64_t steps = attachment != NULL ? atomic_load(&attachment->area.header->steps) : 0;
        int64_t until = 0;
        int result = try_to_hold(reader, request, held, view);
        if (result == 0)
            result = check_patience(reader, request, &until);
        if (result != 0)
            return result;
        await_owner(reader, steps, until);
    }
}

int fs_reader_acquire(struct share_reader *reader, uint64_t after, int timeout_ms,
                      struct shared_view *held, fabsync_view *view)
{
    fs_lock(&reader->lock);
    /* An owner that has just come back may have promised a version already. */
    if (!reader->has_owner && reader->attachment != NULL &&
        atomic_load(&reader->attachment->area.header->report_count) != reader->report_count)
        fs_reader_refresh(reader);
    struct request request = {MIN(after, UINT64_MAX - 1) + 1, promised_serial(reader)};
    int result = try_to_hold(reader, &request, held, view);
    if (result == 0) {
        request.deadline = fs_deadline(timeout_ms);
        result = wait_to_hold(reader, &request, held, view);
    }
    reader->views += result > 0;
    fs_unlock(&reader->lock);
    return MIN(result, 0);
}

fabsync_range *fs_reader_changes(const struct shared_view *held, const fabsync_view *view,
                                 uint64_t since, size_t *count)
{
    uint64_t base = held->attachment->serial_base;
    return fs_change_ring_between(&held->attachment->area.header->ring, since - MIN(since, base),
                                  view->serial - base, view->size, count);
}

bool fs_reader_release(struct share_reader *reader, const struct shared_view *held)
{
    fs_lock(&reader->lock);
    fs_attachment_release(held);
    bool is_last = --reader->views == 0 && reader->is_closed;
    fs_unlock(&reader->lock);
    return is_last;
}
