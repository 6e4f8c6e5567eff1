/* A served file that is being read, and whether what was read is of one version.
 *
 * A file that shrinks, or is written to without growing, has changed. One that grew may have been
 * appended to or rewritten, and a write that is under way leaves the times as they were; so in
 * those cases the range needs confirmation: it is read again at the end. If both reads give the
 * same bytes, the file held all of them at one moment. */
#ifndef FABSYNC_FILES_SERVER_SOURCE_H
#define FABSYNC_FILES_SERVER_SOURCE_H

#include "delta/digest.h"
#include "files/server/served_path.h"

enum {
    SOURCE_LEASED = 1,  /* it has a shared lock until it is closed */
    SOURCE_BRIEF = 2,   /* it will be read at once, so a file that was at rest must not even grow */
    SOURCE_UNTIMED = 4, /* its writes may not show in its times, so it is read whole twice */
    SOURCE_PATIENT = 8, /* a writer's lock makes a confirmation FABSYNC_EBUSY, and not a change */
};

/* Any number of threads may read one. */
struct source {
    struct file file;
    struct facts opened;
    unsigned flags;
    bool is_recent;     /* it had changed within RECENT_MS when it was opened */
    struct digest ends; /* of its first and last bytes when it was opened */
    const atomic_bool *abandoned;
    _Atomic int64_t *progressed_at; /* if the caller sets this, it gets the time of each chunk */
};

/* FABSYNC_EBUSY while a writer has it locked. */
int fs_source_open(struct source *source, const struct served_path *served_paths, const char *name,
                   unsigned flags, const atomic_bool *abandoned, struct error *error);
void fs_source_close(struct source *source);
/* Fills in `longer` as if the same file were opened now, and settles it. The two share a
 * descriptor, so close only one. FABSYNC_ECHANGED unless the file has at most been appended to, and
 * FABSYNC_EBUSY if it has grown and a writer has it locked. */
int fs_source_extend(const struct source *source, struct source *longer, struct error *error);
/* Whether its size is still that at opening. False if the system does not tell. */
bool fs_source_has_same_size(const struct source *source);
/* Before reading: waits until any further write would show in its times. */
void fs_source_settle(const struct source *source);

/* All of the range, which lies within the size at opening; or FABSYNC_ECHANGED. It may set
 * `needs_confirmation`, and never clears it. */
int fs_source_read(const struct source *source, struct range range, uint8_t *bytes,
                   bool *needs_confirmation, struct error *error);
/* Where the hole at `offset` ends, within the size at opening; `offset` if it has data there. */
uint64_t fs_source_hole_end(const struct source *source, uint64_t offset);
/* Reads a range only to add its chunks to `chain`. `scratch` has room for a chunk. */
int fs_source_hash(const struct source *source, struct range range, uint8_t *scratch,
                   struct digest *chain, struct error *error);
/* After the last read of a range that needs it: reads the range again, and compares it with
 * `chain`, the digest of the chunks that were read. `scratch` has room for a chunk. */
int fs_source_confirm(const struct source *source, struct range range, struct digest chain,
                      uint8_t *scratch, struct error *error);
/* Settles, reads and confirms the whole file. `bytes` is also the scratch. */
int fs_source_read_whole(const struct source *source, uint8_t *bytes, struct error *error);

#endif
