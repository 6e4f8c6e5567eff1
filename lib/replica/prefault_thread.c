/* The prefault thread: it faults pages in, and runs parts of a parallel job. */
#include "replica/prefault_thread.h"

#define FAULT_STEP (2 * MIB)
#define SKIP_WHEN_CHEAP (32 * MIB)

void fs_prefault_thread_init(struct prefault_thread *prefault)
{
    *prefault = (struct prefault_thread){0};
    fs_mutex_init(&prefault->lock);
    fs_condition_init(&prefault->has_work);
    fs_condition_init(&prefault->has_finished);
}

/* This and fault_pages() are called with the lock, and unlock it while they work. */
static bool do_part(struct prefault_thread *prefault)
{
    struct parallel_job job = prefault->job;
    if (prefault->parts_begun == job.parts)
        return false;
    size_t part = prefault->parts_begun++;
    fs_unlock(&prefault->lock);
    job.run(job.argument, part);
    fs_lock(&prefault->lock);
    if (++prefault->parts_done == job.parts)
        fs_condition_broadcast(&prefault->has_finished);
    return true;
}

static bool has_pages_to_fault(const struct prefault_thread *prefault)
{
    return prefault->frontier + FAULT_STEP <= prefault->ahead.end;
}

static bool fault_pages(struct prefault_thread *prefault)
{
    if (!has_pages_to_fault(prefault))
        return false;
    uint64_t start = prefault->frontier;
    prefault->frontier += FAULT_STEP;
    prefault->is_faulting = true;
    fs_unlock(&prefault->lock);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the number came from a pointer */
    bool was_worthwhile = fs_memory_populate((void *)(uintptr_t)start, FAULT_STEP);
    fs_lock(&prefault->lock);
    prefault->is_faulting = false;
    fs_condition_broadcast(&prefault->has_finished);
    if (!was_worthwhile)
        prefault->frontier += SKIP_WHEN_CHEAP;
    return true;
}

static void run(void *argument)
{
    struct prefault_thread *prefault = argument;
    fs_lock(&prefault->lock);
    while (!prefault->stopped)
        if (!do_part(prefault) && !fault_pages(prefault))
            fs_condition_await(&prefault->has_work, &prefault->lock, &prefault->work_spin, NEVER);
    fs_unlock(&prefault->lock);
}

void fs_prefault_thread_expect(struct prefault_thread *prefault, struct range ahead)
{
    if (ahead.start == prefault->last_expected.start && ahead.end == prefault->last_expected.end)
        return;
    prefault->last_expected = ahead;
    if (prefault->state == PREFAULT_NOT_STARTED) {
        struct error ignored; /* the replica's thread then does all the work */
        int result = fs_thread_start(&prefault->thread, "fabsync-pages", run, prefault, &ignored);
        prefault->state = result == 0 ? PREFAULT_STARTED : PREFAULT_START_FAILED;
    }
    fs_lock(&prefault->lock);
    bool continues = ahead.start >= prefault->ahead.start && ahead.start < prefault->ahead.end;
    prefault->frontier = MAX(continues ? prefault->frontier : 0, round_up(ahead.start, FAULT_STEP));
    prefault->ahead = ahead;
    bool has_work = has_pages_to_fault(prefault);
    fs_unlock(&prefault->lock);
    if (has_work)
        fs_condition_broadcast(&prefault->has_work);
}

void fs_prefault_thread_forget(struct prefault_thread *prefault)
{
    fs_lock(&prefault->lock);
    prefault->ahead = (struct range){0};
    while (prefault->is_faulting)
        fs_condition_wait(&prefault->has_finished, &prefault->lock, NEVER);
    fs_unlock(&prefault->lock);
}

void fs_prefault_thread_run_job(void *context, struct parallel_job job)
{
    struct prefault_thread *prefault = context;
    fs_lock(&prefault->lock);
    prefault->job = job;
    prefault->parts_begun = prefault->parts_done = 0;
    fs_condition_broadcast(&prefault->has_work);
    while (prefault->parts_done < job.parts)
        if (!do_part(prefault))
            fs_condition_await(&prefault->has_finished, &prefault->lock, &prefault->finish_spin,
                               NEVER);
    fs_unlock(&prefault->lock);
}

void fs_prefault_thread_stop(struct prefault_thread *prefault)
{
    fs_lock(&prefault->lock);
    prefault->stopped = true;
    fs_condition_broadcast(&prefault->has_work);
    fs_unlock(&prefault->lock);
    if (prefault->state == PREFAULT_STARTED)
        fs_thread_join(&prefault->thread);
}

void fs_prefault_thread_free(struct prefault_thread *prefault)
{
    fs_condition_destroy(&prefault->has_finished);
    fs_condition_destroy(&prefault->has_work);
    fs_mutex_destroy(&prefault->lock);
}
