/* A published dataset: the core's publisher, with the lock and the events around it.
 *
 * Locks are taken in the order dataset table, dataset, events. */
#ifndef FABSYNC_PUBLISH_DATASET_H
#define FABSYNC_PUBLISH_DATASET_H

#include "api/events.h"
#include "api/status.h"
#include "base/hash_table.h"
#include "core/publish/session.h"
#include "net/server/server.h"
#include "state/saving.h"

/* How long replace and unpublish let writes from a buffer finish before they cut connections. */
#define BUFFER_GRACE SECOND

enum dataset_visibility {
    DATASET_PUBLIC,
    DATASET_RESERVED, /* it has its name, and is about to become public */
    /* Published by the library itself, which attaches the subscribers. It is not found by its name,
     * which need not be unique, and its writes are never tracked. */
    DATASET_INTERNAL,
};

struct fabsync_dataset {
    /* Fixed once it is published. */
    fabsync_server *server;
    struct dataset_table *table;
    enum dataset_visibility visibility;
    struct saving *saving; /* NULL without a state folder */
    uint64_t serial_base;  /* a version's serial for the saver is its number plus this */

    /* Only the writer uses this. A promoted replica's memory, until it is replaced. */
    struct image promoted;

    /* Under the table's lock. */
    fabsync_dataset *older;
    fabsync_dataset *newer;
    struct hash_node by_name;
    uint64_t number; /* rises with each dataset that is published */

    fabsync_events events;
    struct trigger trigger; /* its replicas' connections listen to this; see dataset_wake() */

    struct mutex lock;
    struct condition changed; /* a session acknowledged, ended, or finished with an old buffer */
    struct spin spin;         /* for acknowledgements */
    uint8_t *data;            /* the published bytes */
    struct shadow *shadow;    /* under FABSYNC_TRACK_WRITES, what `data` is; else NULL */
    struct phase phase;
    bool awaits_reads;   /* the writer waits for a session to finish reading outside the lock */
    bool withdrawn;      /* unpublish is waiting for the sessions to end */
    int64_t grace_ends;  /* for writes from a buffer that is going away */
    uint64_t past_bytes; /* of sessions that have ended */
    uint64_t past_verified_bytes;
    uint64_t past_differences;
    size_t conflicts; /* replicas that now know of another epoch with its term */
    struct error last_error;
    struct publisher publisher;
    struct list snapshot_readers; /* also those whose snapshot was dropped */
    char name[];
};

/* What identifies one version of a dataset to a reader. */
struct dataset_stamp {
    uint64_t size;
    int64_t modified_ns;
    uint64_t epoch;
    uint64_t version;
};

/* Has the server step the dataset's sessions. Call it after any change that may give one of them
 * output: from any thread, with or without the lock. An internal dataset's writer is an isolated
 * thread. */
static inline void dataset_wake(fabsync_dataset *dataset)
{
    (dataset->visibility == DATASET_PUBLIC ? fs_trigger_fire_directly : fs_trigger_fire)(
        server_scheduler(dataset->server), &dataset->trigger);
}

/* Only the file cache publishes internal datasets. */
static inline bool dataset_is_served_file(const fabsync_dataset *dataset)
{
    return dataset->visibility == DATASET_INTERNAL;
}

/* With the lock held. */
static inline bool dataset_is_stopped(const fabsync_dataset *dataset)
{
    /* The server stops first. Once one call has failed for that reason, all must. */
    return dataset->phase.state == FABSYNC_STATE_STOPPED || atomic_load(&dataset->server->stopped);
}

struct publication {
    const char *name;
    void *data;
    size_t size;
    uint64_t term;
    bool is_internal;
    struct saving *saving; /* a replica's, which is paused; or NULL for the server's, if any */
};

/* As fabsync_publish(). */
int fs_dataset_publish(struct dataset_table *table, const struct publication *publication,
                       fabsync_dataset **dataset);
/* The two halves of that. The first does all that can fail, and nobody sees the dataset until the
 * second. That takes over the publication's saving, and resumes it. */
int fs_dataset_reserve(struct dataset_table *table, const struct publication *publication,
                       fabsync_dataset **dataset);
void fs_dataset_offer(fabsync_dataset *dataset);
/* Makes the owner's calls fail from now on. It takes the lock. */
void fs_dataset_stop(fabsync_dataset *dataset);

#endif
