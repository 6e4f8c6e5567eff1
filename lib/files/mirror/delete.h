/* Deletes copies for FABSYNC_FETCH_DELETE. For the caller's thread, while no worker runs. */
#ifndef FABSYNC_FILES_MIRROR_DELETE_H
#define FABSYNC_FILES_MIRROR_DELETE_H

#include "files/mirror/fetch.h"

/* Removes the copies that the listing shows to be gone. `vanished` holds the items that this
 * listing no longer has, as they were last listed; the call may add to it. */
int fs_fetch_delete(struct fetch *fetch, const struct listing *listing, bool has_only_changes,
                    struct listing *vanished, struct error *error);

#endif
