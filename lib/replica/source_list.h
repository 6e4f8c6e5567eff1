/* A replica's list of sources. A thread keeps a connection to each server of the list, on which the
 * two ends tell each other their terms. It chooses the source, and the replica's thread dials that.
 */
#ifndef FABSYNC_REPLICA_SOURCE_LIST_H
#define FABSYNC_REPLICA_SOURCE_LIST_H

#include "core/replica/sources.h"
#include "net/client/outbound.h"

struct term_watch {
    struct source_list *list;
    struct address address;

    /* Only the list's thread uses these. */
    struct outbound outbound;
    bool has_asked;
    struct term told;
    int64_t redial_at; /* 0 unless it waits to ask a server without terms again */

    /* Under the replica's lock. */
    struct error failure; /* why it is unreachable, or was of no use; else its code is 0 */
};

struct source_list {
    fabsync_replica *replica;
    struct settings settings;
    struct wakeup wakeup;
    struct thread thread;
    bool has_thread;
    atomic_bool stopped;
    struct address_text text; /* all its addresses, as far as they fit */

    /* Under the replica's lock. */
    struct sources sources;
    int64_t first_choice_by;  /* until then it waits for all sources to answer or fail */
    struct error problem;     /* why none is chosen, or what is wrong all the same */
    int64_t problem_since_ns; /* when its code last changed */

    struct term_watch watches[];
};

/* Before the replica's thread starts. It sets the replica's `list`, perhaps after a failure too. */
int fs_source_list_start(fabsync_replica *replica, const struct source_text *source,
                         struct error *error);
/* From any thread. */
void fs_source_list_stop(struct source_list *list);
/* This stops it too. `list` may be NULL for these two. */
void fs_source_list_join(struct source_list *list);
void fs_source_list_free(struct source_list *list);

/* ---- source_choice.c, with the replica's lock held ---- */

/* Chooses anew, and tells the replica. Returns true if there is a new problem to log. */
bool fs_source_list_review(struct source_list *list, int64_t now);
/* The replica could not subscribe at that source, or has lost it. */
void fs_source_list_on_failure(struct source_list *list, size_t index, const struct error *why);
void fs_source_list_describe(const struct source_list *list, fabsync_status *status);

#endif
