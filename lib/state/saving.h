/* A state folder in use: its saver, and a thread that runs that, so that no other thread waits for
 * the disk. Its owner is a replica or a dataset. A promotion hands it from one to the other, even
 * while the thread is writing.
 *
 * Locks are taken in the order `owner_lock`, the owner's own, `lock`. */
#ifndef FABSYNC_STATE_SAVING_H
#define FABSYNC_STATE_SAVING_H

#include "os/os.h"
#include "state/saver.h"
#include "state/term_file.h"

struct saving_owner {
    void *context;
    struct mutex *lock; /* NULL while there is no owner */
    /* With that lock held. */
    struct saver_source (*source)(void *context);
    /* Without it. */
    void (*warn)(void *context, const char *text);
};

/* What the thread sleeps for. */
enum saving_wait {
    SAVING_WAITS_FOR_NOTHING,
    SAVING_WAITS_FOR_VERSION,
    SAVING_WAITS_FOR_COMMIT, /* the writer then calls fs_saver_take() in its commit */
};

struct saving {
    struct state_folder folder;
    struct saver saver;
    struct term_record record; /* as on the disk; for whoever may call fs_saving_record_term() */
    struct thread thread;
    bool has_thread;

    struct mutex owner_lock;
    struct saving_owner owner;
    enum saving_wait wait; /* under the owner's own lock */

    struct mutex lock;
    struct condition wake;
    bool is_woken;
    int64_t close_by; /* NEVER until it closes */
    struct stamp saved;
    struct error error;
};

/* ---- Without the owner's lock ---- */

/* Fails if the folder is not this dataset's to use. It has no owner yet. */
int fs_saving_open(const char *path, const char *name, struct saving **saving, struct error *error);
/* Between these two, the thread makes no call on its owner. The new owner has set the saver as its
 * observer. With NULL the old one stays. */
void fs_saving_pause(struct saving *saving);
void fs_saving_resume(struct saving *saving, const struct saving_owner *owner);
/* Waits for the disk, unless the term is there already or is 0. For one thread at a time. */
int fs_saving_record_term(struct saving *saving, struct term highest, struct error *error);
/* Puts a failure in the status, and warns unless it is the same as the last. */
void fs_saving_report(struct saving *saving, const char *what, const struct error *failure);
/* Saves the newest version if that is quick, and ends the thread. It may be called again. */
void fs_saving_finish(struct saving *saving);
/* Finishes too. The owner must no longer call the observer. `saving` may be NULL. */
void fs_saving_close(struct saving *saving);

/* ---- With the owner's lock held ---- */

/* The folder's version was loaded, and is the owner's with that stamp. */
void fs_saving_note_restored(struct saving *saving, const struct stamp *stamp);
void fs_saving_wake(struct saving *saving);
/* `own` is the version that the status shows. */
void fs_saving_describe(struct saving *saving, const struct stamp *own, fabsync_status *status);

/* The owner may have a new version. `saving` may be NULL. */
static inline void saving_notify(struct saving *saving)
{
    if (saving != NULL && saving->wait != SAVING_WAITS_FOR_NOTHING)
        fs_saving_wake(saving);
}

#endif
