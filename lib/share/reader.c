/* Starts and ends a reader of a shared copy, and runs its thread. */
#include "share/reader.h"

#include "share/waiter.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t offered_serial(const struct attachment *attachment)
{
    uint64_t serial = atomic_load(&attachment->area.header->offer) / COPY_COUNT;
    return serial != 0 ? attachment->serial_base + serial : 0;
}

/* Repeats of an event merge, so the owner need not wake the thread while one waits to be taken. */
static void announce_version(struct share_reader *reader)
{
    struct attachment *attachment = reader->attachment;
    if (attachment == NULL || reader->is_event_pending)
        return;
    atomic_store(&attachment_slot(attachment)->wants_event, 1);
    uint64_t serial = offered_serial(attachment);
    if (serial <= reader->announced)
        return;
    atomic_store(&attachment_slot(attachment)->wants_event, 0);
    reader->announced = serial;
    reader->is_event_pending = true;
    fs_events_raise(reader->events, FABSYNC_EVENT_VERSION);
}

/* The program has yet to look, so the event that it took stands for all versions up to now. */
static void on_events_taken(void *context, unsigned events)
{
    struct share_reader *reader = context;
    if ((events & FABSYNC_EVENT_VERSION) == 0)
        return;
    fs_lock(&reader->lock);
    reader->is_event_pending = false;
    if (reader->attachment != NULL && !reader->is_stopped) {
        uint64_t serial = offered_serial(reader->attachment);
        reader->announced = MAX(reader->announced, serial);
        announce_version(reader);
    }
    fs_unlock(&reader->lock);
}

static void watch_attached(struct share_reader *reader)
{
    struct attachment *attachment = reader->attachment;
    struct waiter waiter = thread_waiter(&attachment->area, attachment->slot);
    attachment->references++;
    waiter_prepare(waiter);
    announce_version(reader);
    fs_reader_refresh(reader);
    if (reader->attachment == attachment) {
        fs_unlock(&reader->lock);
        waiter_wait(waiter, fs_now() + SHARE_TICK);
        fs_lock(&reader->lock);
    }
    fs_attachment_drop(attachment);
}

static void run(void *argument)
{
    struct share_reader *reader = argument;
    fs_lock(&reader->lock);
    while (!reader->is_stopped) {
        if (reader->attachment != NULL) {
            watch_attached(reader);
            continue;
        }
        fs_condition_wait(&reader->thread_wake, &reader->lock, fs_now() + SHARE_TICK);
        fs_reader_refresh(reader);
    }
    fs_unlock(&reader->lock);
}

int fs_reader_open(const char *name, const struct settings *settings, fabsync_events *events,
                   struct share_reader **reader, struct error *error)
{
    if (fs_share_name_check(name, error) != 0)
        return error->code;
    struct share_reader *opened = malloc(sizeof *opened);
    if (opened == NULL)
        return FAIL_NO_MEMORY(error);
    *opened = (struct share_reader){settings, events, .spin.is_endless = settings_spin(settings)};
    (void)snprintf(opened->source, sizeof opened->source, SHARED_SOURCE_PREFIX "%.*s",
                   SHARE_NAME_LIMIT, name);
    fs_mutex_init(&opened->lock);
    fs_condition_init(&opened->changed);
    fs_condition_init(&opened->thread_wake);
    fs_phase_set(&opened->phase, FABSYNC_STATE_CONNECTING);
    opened->report.time_ms = fs_wall_clock_ms();
    events->taken = (struct events_taken){opened, on_events_taken};
    fs_reader_refresh(opened);
    announce_version(opened);
    if (fs_thread_start(&opened->thread, "fabsync-reader", run, opened, error) != 0) {
        fs_reader_free(opened);
        return error->code;
    }
    *reader = opened;
    return 0;
}

void fs_reader_stop(struct share_reader *reader)
{
    fs_lock(&reader->lock);
    reader->is_stopped = true;
    fs_phase_set(&reader->phase, FABSYNC_STATE_STOPPED);
    fs_reader_wake_acquirers(reader);
    fs_condition_broadcast(&reader->thread_wake);
    if (reader->attachment != NULL)
        waiter_wake(thread_waiter(&reader->attachment->area, reader->attachment->slot));
    fs_unlock(&reader->lock);
}

bool fs_reader_close(struct share_reader *reader)
{
    fs_thread_join(&reader->thread);
    fs_events_join(reader->events);
    fs_lock(&reader->lock);
    reader->is_closed = true;
    bool is_unused = reader->views == 0;
    fs_unlock(&reader->lock);
    return is_unused;
}

void fs_reader_free(struct share_reader *reader)
{
    fs_attachment_drop(reader->attachment);
    fs_condition_destroy(&reader->thread_wake);
    fs_condition_destroy(&reader->changed);
    fs_mutex_destroy(&reader->lock);
    free(reader);
}
