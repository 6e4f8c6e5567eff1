/* Named memory that one process owns and others map, and the means to wait for one another.
 *
 * A child of fork() inherits neither the mappings nor the claims. */
#ifndef FABSYNC_OS_SHARED_MEMORY_H
#define FABSYNC_OS_SHARED_MEMORY_H

#include "os/os.h"

#define SHARE_NAME_LIMIT 100
#define CLAIM_LIMIT 1025
#define SHARED_WORD_LIMIT (2 * CLAIM_LIMIT) /* every number in fs_shared_word_wait() is less */

/* ---- All that belongs to one name ---- */

/* On Linux a folder in /dev/shm, and on Windows a prefix of objects' names. Any thread may use it.
 */
struct shared_folder;

/* Makes it, or opens it if it is this user's; another's gives FABSYNC_EEXIST. `group` may be NULL.
 */
int fs_shared_folder_create(const char *name, const char *group, struct shared_folder **folder,
                            struct error *error);
/* For the owner, once it has its claim. From now on, only its user and that group may open the
 * folder and the segments that it makes or opens. */
int fs_shared_folder_grant(struct shared_folder *folder, struct error *error);
/* For a reader. FABSYNC_ENOENT if it is not there. */
int fs_shared_folder_open(const char *name, struct shared_folder **folder, struct error *error);
/* Whether the name no longer leads to it. */
bool fs_shared_folder_is_removed(const struct shared_folder *folder);
/* Removes the segments that grow, but for those whose ids are among the two in `kept`. */
void fs_shared_folder_prune(struct shared_folder *folder, const uint64_t kept[2]);
/* Notes that it is in use, and removes this user's other folders that have not been for an hour. */
void fs_shared_folder_collect(struct shared_folder *folder);
/* Also removes it, if nobody has a claim and this user may. `folder` may be NULL. */
void fs_shared_folder_close(struct shared_folder *folder);

/* ---- Segments ---- */

struct segment_shape {
    uint64_t id;
    size_t size;
    bool grows; /* `size` is only reserved */
    bool readers_write;
};

struct segment {
    uint8_t *bytes; /* NULL unless it is open */
    size_t size;
    intptr_t native;
};

/* For the owner. A new segment reads as zeros, and one that exists is opened. FABSYNC_ETOOBIG if
 * shared memory is short. */
int fs_segment_create(struct shared_folder *folder, struct segment_shape shape,
                      struct segment *segment, struct error *error);
/* FABSYNC_ENOENT unless it is there. It is read-only for readers, unless its shape says otherwise.
 */
int fs_segment_open(struct shared_folder *folder, struct segment_shape shape,
                    struct segment *segment, struct error *error);
/* Whether that many more bytes could be committed now, in this or another of its kind. */
bool fs_segment_has_room(const struct segment *segment, uint64_t size);
/* Makes the bytes from `committed` up to `size` usable for certain, and changes none. */
bool fs_segment_commit(struct segment *segment, size_t committed, size_t size);
/* Gives back the bytes from `size` on. No process may touch them before the next commit. */
void fs_segment_decommit(struct segment *segment, size_t size, size_t committed);
void fs_segment_close(struct segment *segment);
/* Takes its name away. Those that have it open keep it. */
void fs_segment_remove(struct shared_folder *folder, struct segment_shape shape);

/* What to do when shared memory is short. */
extern const char fs_shared_memory_advice[];
/* How many addresses a segment may reserve at no cost. */
size_t fs_segment_free_reserve(void);

/* ---- Claims ---- */

/* A number that one holder has at a time, and that the system takes back when its process ends. */
struct claim {
    void *native; /* NULL unless it is held */
};

/* FABSYNC_EBUSY if it is held, and FABSYNC_ENOENT if the folder is removed or being removed. */
int fs_claim_take(struct shared_folder *folder, unsigned number, struct claim *claim,
                  struct error *error);
void fs_claim_release(struct claim *claim);
/* True too if the system cannot say. */
bool fs_claim_is_held(const struct shared_folder *folder, unsigned number);
/* Kills the process that the system knows to hold it, unless that is this one. */
int fs_claim_kill_holder(const struct shared_folder *folder, unsigned number, struct error *error);
/* This process's program and id, for people. */
void fs_process_describe(char *text, size_t capacity);

/* ---- Waking another process ---- */

/* `word` lies in a segment, and `number` is the same in every process. One thread at a time sleeps
 * there, while the word has that value. It may return early. */
void fs_shared_word_wait(struct shared_folder *folder, unsigned number, atomic_uint *word,
                         unsigned value, int64_t deadline);
/* Call it after changing the word. */
void fs_shared_word_wake(struct shared_folder *folder, unsigned number, atomic_uint *word);

#endif
