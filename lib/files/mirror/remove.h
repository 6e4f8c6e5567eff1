/* Removes names from a fetch's destination. delete.c decides which copies those are. For the
 * caller's thread, while no worker runs. */
#ifndef FABSYNC_FILES_MIRROR_REMOVE_H
#define FABSYNC_FILES_MIRROR_REMOVE_H

#include "files/mirror/fetch.h"

/* Whether the server has that folder. Also true if memory runs out, so that the copy stays. */
bool fs_lists_folder(const struct listing *listing, const char *name);

/* These three may make read-only folders writable, so call fs_fetch_restore_read_only() afterwards.
 */

/* A file, a link or an empty folder, by its local name. */
int fs_remove_name(struct fetch *fetch, const char *name, struct error *error);
/* From the innermost outwards, up to the first that the listing has. */
void fs_remove_empty_parents(struct fetch *fetch, const struct listing *listing, const char *name);
/* Removes a partial file if the listing has a file in place of one of its folders. */
void fs_remove_partial_in_the_way(struct fetch *fetch, const struct listing *listing,
                                  const struct entry *partial);

/* Removes the partial files that earlier fetches left, except those of items that are still due. */
void fs_fetch_remove_stale_partials(struct fetch *fetch);

static inline bool entry_is_partial(const struct entry *entry)
{
    return fs_is_partial_leaf(entry->name + folder_length(entry->name));
}

#endif
