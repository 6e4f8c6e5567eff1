/* Tells the application that something happened, by callback or through its event loop. */
#include "api/events.h"

void fs_events_init(fabsync_events *events, const struct settings *settings)
{
    *events = (fabsync_events){.settings = settings};
    fs_mutex_init(&events->lock);
    fs_condition_init(&events->changed);
}

void fs_events_raise(fabsync_events *events, unsigned bits)
{
    if (bits == 0)
        return;
    fs_lock(&events->lock);
    events->pending |= bits;
    if (events->has_wakeup)
        fs_wakeup_raise(&events->wakeup);
    struct error ignored; /* the next event tries again */
    if (events->port != NULL && !events->posted)
        events->posted = fs_port_post(events->port, events->key, &ignored) == 0;
    fs_condition_broadcast(&events->changed);
    fs_unlock(&events->lock);
}

static unsigned take(fabsync_events *events)
{
    unsigned bits = events->pending;
    events->pending = 0;
    events->posted = false;
    if (bits != 0 && events->has_wakeup)
        fs_wakeup_lower(&events->wakeup);
    return bits;
}

static void tell_taken(const fabsync_events *events, unsigned bits)
{
    if (events->taken.call != NULL)
        events->taken.call(events->taken.context, bits);
}

unsigned fabsync_events_take(fabsync_events *events)
{
    if (events == NULL || settings_are_inherited(events->settings))
        return 0;
    fs_lock(&events->lock);
    unsigned bits = take(events);
    fs_unlock(&events->lock);
    tell_taken(events, bits);
    return bits;
}

static int open_wakeup(fabsync_events *events)
{
    fs_lock(&events->lock);
    int result = events->has_wakeup ? 0 : fs_wakeup_open(&events->wakeup, fs_last_error());
    events->has_wakeup = result == 0;
    if (result == 0 && events->pending != 0)
        fs_wakeup_raise(&events->wakeup);
    fs_unlock(&events->lock);
    return result;
}

int fabsync_events_fd(fabsync_events *events, int *fd)
{
    if (events == NULL || fd == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(events->settings))
        return FAIL_INHERITED();
    int result = open_wakeup(events);
    return result != 0 ? result : fs_wakeup_fd(&events->wakeup, fd, fs_last_error());
}

int fabsync_events_handle(fabsync_events *events, void **handle)
{
    if (events == NULL || handle == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(events->settings))
        return FAIL_INHERITED();
    int result = open_wakeup(events);
    return result != 0 ? result : fs_wakeup_handle(&events->wakeup, handle, fs_last_error());
}

int fabsync_events_set_port(fabsync_events *events, void *port, uintptr_t key)
{
    if (events == NULL || port == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(events->settings))
        return FAIL_INHERITED();
    fs_lock(&events->lock);
    /* A first packet tests the port now, while a failure can still be returned. */
    int result =
        events->port != NULL
            ? FAIL_CALL(FABSYNC_EINVAL, "there is a port already, and it cannot be changed")
            : fs_port_post(port, key, fs_last_error());
    if (result == 0) {
        events->port = port;
        events->key = key;
        events->posted = true;
    }
    fs_unlock(&events->lock);
    return result;
}

static void count_thread(struct callback_group *group, bool has_started)
{
    if (group == NULL)
        return;
    fs_lock(&group->lock);
    group->count = has_started ? group->count + 1 : group->count - 1;
    if (group->count == 0)
        fs_condition_broadcast(&group->emptied);
    fs_unlock(&group->lock);
}

static void deliver(void *argument)
{
    fabsync_events *events = argument;
    fs_lock(&events->lock);
    while (!events->closing) {
        unsigned bits = take(events);
        if (bits == 0) {
            fs_condition_wait(&events->changed, &events->lock, NEVER);
            continue;
        }
        fs_unlock(&events->lock);
        tell_taken(events, bits);
        events->callback(events->context, bits);
        fs_lock(&events->lock);
    }
    count_thread(events->group, false);
    fs_unlock(&events->lock);
}

int fabsync_events_set_callback(fabsync_events *events, fabsync_event_fn *callback, void *context)
{
    if (events == NULL || callback == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(events->settings))
        return FAIL_INHERITED();
    fs_lock(&events->lock);
    int result =
        events->callback != NULL
            ? FAIL_CALL(FABSYNC_EINVAL, "there is a callback already, and it cannot be changed")
            : fs_thread_start(&events->thread, "fabsync-events", deliver, events, fs_last_error());
    if (result == 0) {
        events->callback = callback;
        events->context = context;
        count_thread(events->group, true);
    }
    fs_unlock(&events->lock);
    return result;
}

void fs_events_stop(fabsync_events *events)
{
    fs_lock(&events->lock);
    events->closing = true;
    fs_condition_broadcast(&events->changed);
    fs_unlock(&events->lock);
}

void fs_events_join(fabsync_events *events)
{
    fs_events_stop(events);
    if (events->callback == NULL || events->is_joined)
        return;
    fs_thread_join(&events->thread);
    events->is_joined = true;
}

void fs_events_free(fabsync_events *events)
{
    fs_events_join(events);
    if (events->has_wakeup)
        fs_wakeup_close(&events->wakeup);
    fs_condition_destroy(&events->changed);
    fs_mutex_destroy(&events->lock);
}

void fs_callback_group_init(struct callback_group *group)
{
    *group = (struct callback_group){0};
    fs_mutex_init(&group->lock);
    fs_condition_init(&group->emptied);
}

void fs_callback_group_wait(struct callback_group *group)
{
    fs_lock(&group->lock);
    while (group->count > 0)
        fs_condition_wait(&group->emptied, &group->lock, NEVER);
    fs_unlock(&group->lock);
}

void fs_callback_group_free(struct callback_group *group)
{
    fs_condition_destroy(&group->emptied);
    fs_mutex_destroy(&group->lock);
}
