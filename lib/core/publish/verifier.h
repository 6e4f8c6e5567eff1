/* Compares one replica with the dataset, on demand or in the background.
 *
 * A step is taken between two updates. It covers only bytes that are neither pending nor announced,
 * and the replica hashes exactly the version that it has been sent by then. So both ends must have
 * the same bytes, however busy the writer is. A block that differs is compared again in fine
 * blocks, and only those are counted.
 *
 * It pauses while a replica cannot keep up: while that is behind in the journal, or has a later
 * update before it has applied the one that it was to hash. */
#ifndef FABSYNC_CORE_PUBLISH_VERIFIER_H
#define FABSYNC_CORE_PUBLISH_VERIFIER_H

#include "core/publish/dataset_read.h"
#include "core/publish/pending.h"

/* A step on demand covers this many blocks, which saves messages. One in the background has one. */
#define BLOCKS_PER_STEP_ON_DEMAND 4

enum verifier_state {
    VERIFIER_IDLE,
    VERIFIER_IN_BACKGROUND, /* a pass at the tuning's rate, which skips what is being written */
    VERIFIER_ON_DEMAND,     /* a pass at full speed, while the replica has the newest version */
};

struct verify_range {
    struct range range;
    bool is_fine;
};

struct verify_step {
    struct range range;
    bool is_fine;
    bool is_being_read;
    uint64_t unit;
    uint8_t hashes[VERIFY_HASH_LIMIT][HASH_SIZE];
};

/* All zero is one that has found nothing. */
struct verifier {
    enum verifier_state state;
    uint64_t cursor;
    int64_t next_step_at; /* in the background */
    int64_t next_pass_at;
    bool has_found_in_pass;

    /* A new range is taken only while `again` is empty, so it needs room only for the blocks of
     * the steps outstanding. */
    struct verify_step *steps; /* outstanding, by their number; allocated for the first */
    uint64_t sent;
    uint64_t answered;
    uint64_t sent_before_repair; /* what those steps find may be gone, so they are taken again */
    struct verify_range again[BLOCKS_PER_STEP_ON_DEMAND * VERIFY_REQUEST_LIMIT];
    size_t again_count;

    uint64_t bytes; /* compared so far */
    struct block_set differing;
    struct differences_fields found;
    struct differences_fields reported; /* to the replica */
};

void fs_verifier_free(struct verifier *verifier);
/* Begins a pass on demand. The state is VERIFIER_IDLE again once it is complete. */
void fs_verifier_start(struct verifier *verifier);
/* Ends such a pass early. */
void fs_verifier_cancel(struct verifier *verifier);
/* All that differs has been committed again. */
void fs_verifier_on_repair(struct verifier *verifier);

/* Sends a request if one is due. The replica must be between updates, with a version of `held_size`
 * bytes. The publisher's own hashes are left to fs_verifier_read(); see fs_session_read(). */
int fs_verifier_output(struct verifier *verifier, const struct pending *pending, uint64_t held_size,
                       int64_t now, struct writer *message, struct dataset_read *read,
                       struct error *error);
void fs_verifier_read(const struct dataset_read *read);
/* Takes VERIFY_HASHES. */
int fs_verifier_receive(struct verifier *verifier, const struct frame *frame, struct error *error);
/* Sends DIFFERENCES if they have changed. Returns true if it did. */
bool fs_verifier_report(struct verifier *verifier, struct writer *message);
/* When the next step in the background is due, if that is after `now`; else NEVER. */
int64_t fs_verifier_deadline(const struct verifier *verifier, int64_t now);

#endif
