/* What one connection has open, and the answers to its requests. Any number of threads may work at
 * one desk, and they may wait on the disk. */
#ifndef FABSYNC_RUNTIME_DESK_H
#define FABSYNC_RUNTIME_DESK_H

#include "files/protocol.h"
#include "runtime/server.h"

struct desk {
    fabsync_server *server;
    atomic_bool abandoned;

    struct mutex lock;
    struct handle *handles;
    size_t handle_count;
    size_t listing_count;
    bool is_following;
};

struct reply {
    struct writer body; /* starts with room for ANSWER_LIMIT */
    uint64_t flags;     /* ANSWER_... */
    uint64_t number;
    struct digest digest;
};

void fs_desk_init(struct desk *desk, fabsync_server *server);
/* When nobody works there any more. */
void fs_desk_free(struct desk *desk);
/* The request's tail is followed by a 0. A failure is that of this request alone. */
int fs_desk_answer(struct desk *desk, const struct frame *ask, struct reply *reply,
                   struct error *error);

/* The files and datasets that a LIST request means, sorted. */
int fs_desk_list(struct desk *desk, const struct frame *ask, struct listing *listing,
                 struct reply *reply, struct error *error);
/* The rows of the datasets that a STATUS request means. */
int fs_desk_status(struct desk *desk, const struct frame *ask, struct reply *reply,
                   struct error *error);

#endif
