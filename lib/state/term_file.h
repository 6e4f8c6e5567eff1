/* The file in a state folder that has the highest term that its owner has seen. It is apart from
 * the state file, so that a term is on the disk at once, however long saving its data takes. */
#ifndef FABSYNC_STATE_TERM_FILE_H
#define FABSYNC_STATE_TERM_FILE_H

#include "core/term.h"
#include "state/folder.h"

struct term_record {
    struct term highest;
    struct term saved; /* of the version in the state file, when this was written */
    size_t first_copy; /* the copy to write first; the other is safely on the disk */
};

/* Both calls take an open folder, and may run beside the thread that saves to it. */

/* What it reads survives a power loss. A folder without the file has term 0, in the epoch of its
 * saved version. */
int fs_term_file_read(const struct state_folder *folder, struct term_record *record,
                      struct error *error);
/* On success the record survives a power loss. After a failure the file has the old or the new.
 * `first_copy` must be as the last read or successful write has left it. */
int fs_term_file_write(const struct state_folder *folder, struct term_record *record,
                       struct error *error);

/* The term of a saved version with that epoch. Its number is 0 if the record does not know it. */
static inline struct term term_of_epoch(const struct term_record *record, uint64_t epoch)
{
    if (record->highest.epoch == epoch)
        return record->highest;
    return record->saved.epoch == epoch ? record->saved : (struct term){0, epoch};
}

#endif
