/* A worker of a fetch, and its task: the download of one item. Each belongs to one thread. */
#ifndef FABSYNC_FILES_MIRROR_TASK_H
#define FABSYNC_FILES_MIRROR_TASK_H

#include "files/mirror/fetch.h"
#include "files/mirror/label.h"

/* The most items that a worker takes at once. */
#define GROUP_LIMIT 128
/* A worker always has this many chunks. */
#define CHUNKS_IN_FLIGHT 6
/* A smaller file is never appended to, and is replaced as often as it changes. */
#define LARGE_SIZE MIB
/* A worker's buffers: its scratch, and then two for each chunk. Each has room for any response. */
#define WORKER_MEMORY (RESPONSE_SIZE_LIMIT * (2 * CHUNKS_IN_FLIGHT + 1))

/* What is requested of a chunk. */
enum chunk_method {
    CHUNK_WHOLE,
    CHUNK_PAGES,  /* the pages that differ from the local ones at the same offsets */
    CHUNK_RANGES, /* the ranges that a search has not found in the basis */
    CHUNK_HOLE,   /* nothing, as it is a hole at both ends */
};

/* A part of a file that is being downloaded. */
struct chunk {
    struct range range;
    enum chunk_method method;
    struct file_request request;
    bool is_in_pieces;   /* for a bandwidth limit: `request` is not sent, but has their outcome */
    uint8_t *bytes;      /* where it is put together */
    uint8_t *difference; /* the response, unless that is the whole chunk */
    size_t old_length;   /* with CHUNK_PAGES: of the local bytes */
    bool is_resumed;     /* the local bytes are a partial file's, and not the basis's */
    uint8_t tail[CHUNK_HASHES_SIZE]; /* the request's page hashes or ranges */
};

struct worker {
    struct fetch *fetch;
    struct thread thread;
    uint8_t *memory;  /* holds the buffers */
    uint8_t *scratch; /* while no chunk is in use, it extends over all buffers */
    struct chunk chunks[CHUNKS_IN_FLIGHT];
    fabsync_file *closing; /* the last source, whose closing is not waited for at once; or NULL */
    struct folder folder;  /* of the current group of items */
    bool has_new_names;    /* so the folder needs a flush */
    bool is_folder_writable;
    bool heeds_case;     /* the folder is known to heed case */
    uint64_t reserved;   /* its share of the fetch's reserved bandwidth */
    int64_t timed_until; /* the fetch's progress includes this worker's time up to here */
    int64_t network_ns;  /* of the time since then, what was spent waiting for the network */
};

struct task {
    struct item *item;
    const char *leaf; /* the copy's name in the worker's folder */
    bool has_old;     /* a file of that name exists: the old copy */
    struct facts old;
    struct label label; /* the old copy's */
    uint64_t counted;   /* bytes that have been added to the progress */
    int64_t began;      /* 0 unless the task read a large file again, and so throttles the next */
    bool is_unverified; /* becomes the item's */
};

/* Records that the copy now holds the version `stamp`. */
void fs_task_record_saved(const struct worker *worker, const struct task *task,
                          const struct entry_stamp *stamp);
/* Ends a task: decides when its item is due again, and reports it. `result` is the
 * FABSYNC_PROGRESS_... of a success, or the code of `error`. */
void fs_task_finish(struct worker *worker, const struct task *task, int result,
                    struct error *error);
/* Puts "cannot write" and the copy's path before the cause in `error`. Returns FABSYNC_EIO. */
int fs_task_fail_writing(const struct worker *worker, const struct task *task, struct error *error);

#endif
