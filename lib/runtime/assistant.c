/* The assistant's thread and its two jobs. */
#include "runtime/assistant.h"

#define FAULT_STEP (2 * MIB)
/* Clearing a huge page takes less, and is best left to the core that will fill it. Small pages, and
 * memory that the host of a virtual machine must supply, take several times as long. */
#define CHEAP_STEP (500 * MICROSECOND)
#define SKIP_WHEN_CHEAP (32 * MIB)

void fs_assistant_init(struct assistant *assistant)
{
    *assistant = (struct assistant){0};
    fs_mutex_init(&assistant->lock);
    fs_condition_init(&assistant->has_work);
    fs_condition_init(&assistant->has_finished);
}

/* These two have the lock, and let go of it while they work. */
static bool do_part(struct assistant *assistant)
{
    struct shared_work work = assistant->work;
    if (assistant->parts_begun == work.parts)
        return false;
    size_t part = assistant->parts_begun++;
    fs_unlock(&assistant->lock);
    work.run(work.argument, part);
    fs_lock(&assistant->lock);
    if (++assistant->parts_done == work.parts)
        fs_condition_broadcast(&assistant->has_finished);
    return true;
}

static bool has_pages_to_fault(const struct assistant *assistant)
{
    return assistant->frontier + FAULT_STEP <= assistant->ahead.end;
}

static bool fault_pages(struct assistant *assistant)
{
    if (!has_pages_to_fault(assistant))
        return false;
    uint64_t start = assistant->frontier;
    assistant->frontier += FAULT_STEP;
    fs_unlock(&assistant->lock);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it was one */
    int64_t cost = fs_memory_populate((void *)(uintptr_t)start, FAULT_STEP);
    fs_lock(&assistant->lock);
    if (cost < CHEAP_STEP)
        assistant->frontier += SKIP_WHEN_CHEAP;
    return true;
}

static void run(void *argument)
{
    struct assistant *assistant = argument;
    fs_lock(&assistant->lock);
    while (!assistant->stopped)
        if (!do_part(assistant) && !fault_pages(assistant))
            fs_condition_await(&assistant->has_work, &assistant->lock, &assistant->work_spin,
                               NEVER);
    fs_unlock(&assistant->lock);
}

void fs_assistant_expect(struct assistant *assistant, struct range ahead)
{
    if (ahead.start == assistant->told.start && ahead.end == assistant->told.end)
        return;
    assistant->told = ahead;
    if (!assistant->was_tried) {
        struct error ignored; /* the work gets done without it */
        assistant->was_tried = true;
        assistant->was_started =
            fs_thread_start(&assistant->thread, "fabsync-assist", run, assistant, &ignored) == 0;
    }
    fs_lock(&assistant->lock);
    bool continues = ahead.start >= assistant->ahead.start && ahead.start < assistant->ahead.end;
    assistant->frontier =
        MAX(continues ? assistant->frontier : 0, round_up(ahead.start, FAULT_STEP));
    assistant->ahead = ahead;
    bool has_work = has_pages_to_fault(assistant);
    fs_unlock(&assistant->lock);
    if (has_work)
        fs_condition_broadcast(&assistant->has_work);
}

void fs_assistant_share(void *context, struct shared_work work)
{
    struct assistant *assistant = context;
    fs_lock(&assistant->lock);
    assistant->work = work;
    assistant->parts_begun = assistant->parts_done = 0;
    fs_condition_broadcast(&assistant->has_work);
    while (assistant->parts_done < work.parts)
        if (!do_part(assistant))
            fs_condition_await(&assistant->has_finished, &assistant->lock, &assistant->finish_spin,
                               NEVER);
    fs_unlock(&assistant->lock);
}

void fs_assistant_stop(struct assistant *assistant)
{
    fs_lock(&assistant->lock);
    assistant->stopped = true;
    fs_condition_broadcast(&assistant->has_work);
    fs_unlock(&assistant->lock);
    if (assistant->was_started)
        fs_thread_join(&assistant->thread);
}

void fs_assistant_free(struct assistant *assistant)
{
    fs_condition_destroy(&assistant->has_finished);
    fs_condition_destroy(&assistant->has_work);
    fs_mutex_destroy(&assistant->lock);
}
