/* Tells the application that something happened, by callback or through its event loop. */
#ifndef FABSYNC_API_EVENTS_H
#define FABSYNC_API_EVENTS_H

#include "api/call.h"
#include "os/os.h"

/* Counts the callback threads of a server's datasets, which may unpublish one another. */
struct callback_group {
    struct mutex lock; /* taken after that of the events */
    struct condition emptied;
    size_t count;
};

/* Is told which events the program has just been given. No lock is held. */
struct events_taken {
    void *context;
    void (*call)(void *context, unsigned events); /* or NULL */
};

/* The wake-up and the callback's thread are made when first asked for. */
struct fabsync_events {
    const struct settings *settings; /* of its replica, or of its dataset's server */
    struct callback_group *group;    /* or NULL */
    struct events_taken taken;
    struct mutex lock; /* taken after that of its replica or dataset */
    struct condition changed;
    unsigned pending;
    bool closing;
    bool has_wakeup;
    struct wakeup wakeup;
    void *port;
    uintptr_t key;
    bool posted; /* a packet has gone to the port since the events were last taken */
    fabsync_event_fn *callback;
    void *context;
    struct thread thread;
    bool is_joined;
};

void fs_events_init(fabsync_events *events, const struct settings *settings);
void fs_events_raise(fabsync_events *events, unsigned bits);
/* Lets no further callback start. */
void fs_events_stop(fabsync_events *events);
/* The same, and waits for one that is running. Only for the thread that closes their owner. */
void fs_events_join(fabsync_events *events);
void fs_events_free(fabsync_events *events);

void fs_callback_group_init(struct callback_group *group);
/* Returns once no callback runs. All the group's events must have been stopped. */
void fs_callback_group_wait(struct callback_group *group);
void fs_callback_group_free(struct callback_group *group);

#endif
