/* The state of one call of fabsync_fetch(), which mirrors a server's files to disk.
 *
 * The caller's thread alternates between two steps. plan.c lists the server's files, or their
 * changes, and marks the items that are due. workers.c then downloads those on a few threads. The
 * two steps never overlap. */
#ifndef FABSYNC_FILES_MIRROR_FETCH_H
#define FABSYNC_FILES_MIRROR_FETCH_H

#include "files/client/remote.h"
#include "files/mirror/basis_folder.h"
#include "files/mirror/destination.h"

/* A file, dataset, link or empty folder that the server lists. One worker at a time uses it. */
struct item {
    struct entry_stamp listed;
    struct entry_stamp saved;   /* the version that this fetch last wrote or found; 0 if none */
    uint64_t local_version;     /* when following: the copy's own version at that time */
    int64_t due_at;             /* when to fetch it, or NEVER */
    int64_t throttled_until;    /* a change does not make it due before then */
    struct rename_basis *basis; /* the copy from before the file was renamed, or NULL */
    struct rename_basis *copy_as_basis; /* its own old copy, if that is another item's basis */
    bool is_unverified;    /* the copy is backdated until all its bytes have been compared */
    uint8_t changed_tries; /* tries in a row that failed because the source changed */
    uint8_t last_event;    /* the last FABSYNC_PROGRESS_... that was reported */
    const char *fault;     /* why the server cannot offer it, in the same allocation; or NULL */
    const char *target;    /* of a link, likewise */
    const char *leaf;      /* the copy's name in a destination that is a folder, likewise */
    char name[];
};

/* How far a file system rounds the modification times that it is given. */
struct time_rounding {
    bool is_known;
    uint64_t device;
    int64_t down_ns;
    int64_t up_ns;
};

/* The copies that may be those of renamed files. renames.c fills it, for one listing. */
struct renames {
    bool needs_search; /* no file may be downloaded or deleted before the search */
    struct rename_basis *bases;
    size_t count;
    struct basis_folder folder;
};

/* What bandwidth.c has counted against the limit. */
struct bandwidth {
    uint64_t metered;   /* the remote's wire bytes, when they were last counted */
    int64_t paid_until; /* when those will have taken their time at the limit */
    uint64_t reserved;  /* by the workers, for requests in flight */
};

/* It borrows `remote`, `path` and `context`, and owns everything else. */
struct fetch {
    fabsync_remote *remote;
    struct filter filter;
    unsigned flags;
    const char *path; /* of the destination, as the caller gave it */
    char *absolute_path;
    unsigned umask;
    int64_t lock_deadline; /* for waiting on a locked file; NEVER when following */
    struct mutex renaming; /* held to add a name, since two spellings may name one file */
    struct spellings spellings;
    struct mutex subscribing;   /* so that one dataset at most is in memory */
    atomic_size_t extra_chunks; /* that the workers have beyond their own; see chunk_ring.h */

    /* Only planning changes these. */
    struct destination_folder destination;
    struct item **items; /* sorted by name */
    size_t count;
    struct origins origins;
    struct renames renames;
    struct listing folders;      /* the server's */
    struct listing absent;       /* names that are no longer listed, but may still have copies */
    struct listing left_out;     /* the links and special files that have been reported */
    struct listing would_remove; /* in a dry run; sorted */
    bool is_source_windows;
    bool has_mirroring; /* the server has FEATURE_MIRRORING */
    bool has_warned_of_links;
    uint64_t destination_identity; /* 0 unless the destination itself has appeared in a listing */
    bool has_partials;             /* the search for files to delete has seen partial files */
    bool is_over_max_delete;
    struct error last_delete_error; /* so that the same one is not reported twice in a row */

    /* Guards the rest while the workers run. */
    struct mutex lock;
    size_t cursor;         /* the next item that a worker may take */
    bool stops_for_search; /* a worker has met a file to download while `needs_search` was set */
    int64_t due_by;        /* the workers take the items that were due at this time */
    fabsync_progress progress;
    fabsync_progress_fn *callback;
    void *context;
    struct error fatal; /* once it is set, the workers take no more items */
    struct error first_failure;
    size_t failures;
    struct listing made_writable; /* read-only folders whose mode has yet to be restored */
    struct time_rounding rounding;
    struct bandwidth bandwidth;
    bool has_suggested_append;
};

/* Its place among the items, or NULL. */
struct item **fs_fetch_find_item(const struct fetch *fetch, const char *name);
/* For a source name that already has mapped characters: whether another item is mapped to it. */
bool fs_fetch_copy_is_taken(const struct fetch *fetch, const char *name);

static inline bool fetch_has(const struct fetch *fetch, unsigned flag)
{
    return (fetch->flags & flag) != 0;
}

static inline bool fetch_is_dry(const struct fetch *fetch)
{
    return fetch_has(fetch, FABSYNC_FETCH_DRY_RUN);
}

static inline bool fetch_excludes(const struct fetch *fetch)
{
    return fetch->filter.given.exclude != NULL && *fetch->filter.given.exclude != NULL;
}

static inline bool is_same_version(const struct entry_stamp *a, const struct entry_stamp *b)
{
    return a->version == b->version && a->identity == b->identity;
}

/* Whether an error concerns the whole fetch, and not just one file. */
static inline bool is_fatal(int code)
{
    return code == FABSYNC_ECLOSED || code == FABSYNC_ECONNECTION ||
           (error_is_lasting(code) && code != FABSYNC_ETOOBIG);
}

#endif
