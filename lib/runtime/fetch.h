/* Fetching files to disk, in rounds. Each lists the server's files, or their changes, and then a
 * few hands share out those that are due. */
#ifndef FABSYNC_RUNTIME_FETCH_H
#define FABSYNC_RUNTIME_FETCH_H

#include "files/destination.h"
#include "files/growth.h"
#include "runtime/remote.h"

#define HAND_LIMIT 4
#define RUN_LIMIT 128
#define COPY_DEPTH 6
/* Larger files are never batched. */
#define SMALL_SIZE (256 * KIB)

/* A name that the server has. Only one hand has it at a time. */
struct item {
    struct entry_stamp listed;
    struct entry_stamp saved; /* what this fetch last put or found here; no version if nothing */
    uint64_t local_version;   /* of the file that it left, when following */
    struct growth growth;
    int64_t due_at;    /* or NEVER */
    uint8_t changes;   /* tries in a row that its writer has spoilt */
    uint8_t told;      /* the last FABSYNC_PROGRESS_... */
    const char *fault; /* the server's, in the same allocation; or NULL */
    char name[];
};

struct fetch {
    fabsync_remote *remote;
    struct filter filter;
    unsigned flags;
    const char *path;
    struct destination_folder destination;
    int64_t patience_ends; /* for locks; NEVER when following */
    struct item **items;   /* by name */
    size_t count;
    struct mutex renaming; /* where two names may turn out to be one */

    struct mutex lock;
    size_t cursor;
    int64_t round_began;
    fabsync_progress progress;
    fabsync_progress_fn *tell;
    void *context;
    struct error fatal; /* what ends the round */
    struct error first_failure;
    size_t failures;
};

struct chunk {
    struct query query;
    uint8_t *bytes;      /* what this host had there, and then the new bytes */
    uint8_t *difference; /* both have room for any answer */
    size_t old_length;
    bool is_resumed;
    uint8_t hashes[CHUNK_HASHES_SIZE];
};

/* One thread's part in a round. */
struct hand {
    struct fetch *fetch;
    struct thread thread;
    uint8_t *memory;
    struct chunk chunks[COPY_DEPTH];
    struct folder folder; /* of the items at hand */
    bool has_new_names;
    int64_t timed_until; /* up to here its time has been counted... */
    int64_t network_ns;  /* ...and this much since then was the network's */
};

/* An item at hand, and what is here under its name. */
struct task {
    struct item *item;
    const char *leaf;
    bool has_old;
    struct facts old;
    uint64_t counted; /* as progress */
};

static inline bool fetch_has(const struct fetch *fetch, unsigned flag)
{
    return (fetch->flags & flag) != 0;
}

static inline bool is_same_version(const struct entry_stamp *a, const struct entry_stamp *b)
{
    return a->version == b->version && a->identity == b->identity;
}

/* Whether more than one file is lost by it. */
static inline bool ends_round(int code)
{
    return code == FABSYNC_ECLOSED || code == FABSYNC_ECONNECTION ||
           (error_is_lasting(code) && code != FABSYNC_ETOOBIG);
}

/* ---- fetch_plan.c ---- */

/* Brings the items into line with a listing, and removes files if that was asked for. */
int fs_fetch_plan(struct fetch *fetch, const struct listing *listing, bool has_only_changes,
                  struct error *error);
/* Removes what earlier fetches left unfinished, after one that needs none of it. */
void fs_fetch_sweep(struct fetch *fetch);

/* ---- fetch_round.c ---- */

/* Fetches the items that are due. */
int fs_fetch_round(struct fetch *fetch, struct error *error);

/* ---- fetch_outcome.c ---- */

/* `cause` may be NULL. A failure is counted. */
void fs_fetch_tell(struct fetch *fetch, int event, const char *name, uint64_t size,
                   const struct error *cause);
int fs_hand_await(struct hand *hand, struct query *query, struct error *error);
void fs_hand_count(struct hand *hand, struct task *task, uint64_t bytes);
/* The file is now here as that version. */
void fs_hand_remember(const struct hand *hand, const struct task *task,
                      const struct entry_stamp *stamp, bool is_compared);
/* The end of a task. `result` is the FABSYNC_PROGRESS_... of a success, or an error. */
void fs_hand_finish(struct hand *hand, const struct task *task, int result, struct error *error);

/* ---- fetch_partial.c: a file until it is whole. Only another fetch's claim is FABSYNC_EBUSY. */

struct partial {
    struct file file;
    struct facts facts; /* when it was claimed */
    bool is_nameless;
};

/* For a failure of this host's disk. */
int fs_fail_writing(const struct hand *hand, const struct task *task, struct error *error);
int fs_partial_claim(struct hand *hand, const struct task *task, struct partial *partial,
                     struct error *error);
/* Gives it its size, time and mode. */
int fs_partial_complete(const struct partial *partial, const struct entry_stamp *stamp,
                        struct error *error);
/* Renames and closes it. */
int fs_partial_install(struct hand *hand, const struct task *task, struct partial *partial,
                       struct error *error);
/* Removes and closes it, if it is open. */
void fs_partial_discard(struct hand *hand, const struct task *task, struct partial *partial);

/* ---- fetch_small.c and fetch_large.c. Both finish their tasks. ---- */

void fs_fetch_small(struct hand *hand, struct task *tasks, size_t count);
void fs_fetch_large(struct hand *hand, struct task *task);

#endif
