/* One sweep over a debt, from BEGIN to END: long extents go straight from the dataset into
 * windows that the replica grants, and the rest is packed.
 *
 * A pass's debt only shrinks. Bytes under a posted write stay in it until the write is done, so
 * a writer that touches them gets them kept and sent again like any others. */
#ifndef FABSYNC_CORE_PASS_H
#define FABSYNC_CORE_PASS_H

#include "core/debt.h"
#include "core/output.h"
#include "core/publisher.h"

#define PIECE_LIMIT 16

struct window {
    struct range range;
    uint64_t cursor;
    struct grant grant;
};

/* A stretch of the debt that a FETCH is outstanding for; see span.c. */
struct span {
    struct range range;
    uint64_t fetched; /* bytes that the FETCH names */
    uint64_t packed;  /* ...and that went with it */
    int64_t sent_at;
    bool is_cancelled; /* the replica has been given another upstream since */
};

/* By which ways a pass may send just now. */
struct supply {
    struct remote_ring *ring;
    int64_t now;
    bool in_spans;
    /* For spans: what the replica's relay lacks. NULL if it has none. */
    const struct pass *upstream;
    const struct block_set *upstream_owed;
    bool upstream_is_about_to_start;
};

struct pass {
    struct debt debt;
    uint64_t version;      /* what the replica will hold at the end; 0 if no whole version */
    bool staged;           /* the replica has a version, and throws away a pass that brings none */
    struct block_set sent; /* for a staged pass: what would be owed again in that case */
    uint64_t total;
    uint64_t moved;

    bool begun;
    bool windows_denied;
    uint64_t
        cursor;    /* what lies before it is sent, in a window or span, or left for the next lap */
    uint64_t seek; /* where the cursor should go next, or NO_SEEK */
    struct window windows[WINDOW_LIMIT]; /* oldest first */
    size_t window_count;
    size_t granted_count;
    struct range pieces[PIECE_LIMIT]; /* writes from the dataset, by their number */
    uint64_t pieces_posted;
    uint64_t pieces_done;
    struct span spans[SPAN_LIMIT]; /* oldest first */
    size_t span_count;
    struct range missed[SPAN_LIMIT]; /* spans that the relay did not deliver */
    size_t missed_count;
    bool is_starved; /* nothing is under way, and the relay has yet to get what comes next */
};

/* Takes over `debt`, and leaves an empty one in its place. */
void fs_pass_start(struct pass *pass, struct debt *debt, uint64_t version, bool staged);
/* Returns true when it has sent END. */
bool fs_pass_output(struct pass *pass, struct publisher *publisher, const struct supply *supply,
                    struct output *output);
int fs_pass_on_grant(struct pass *pass, const struct frame *frame, struct error *error);
void fs_pass_on_written(struct pass *pass);
/* The answer for the oldest span. */
void fs_pass_on_fetched(struct pass *pass, bool got);
/* Sends from `offset` on before the rest. */
void fs_pass_hurry(struct pass *pass, uint64_t offset);
/* Gives up the version. What the replica will then lack is added to `owed`. */
void fs_pass_abandon(struct pass *pass, struct block_set *owed);
void fs_pass_free(struct pass *pass);

#endif
