/* Asks the system which pages of the application's memory were written. No signal is involved.
 *
 * The system sees stores through this process's own mapping, the kernel's on its behalf included.
 * It does not see a device that writes to pages which were pinned before. */
#ifndef FABSYNC_OS_WRITE_WATCH_H
#define FABSYNC_OS_WRITE_WATCH_H

#include "base/block_set.h"
#include "base/error.h"

struct write_watch;

size_t fs_page_size(void);
/* Whether the process has any memory pinned for a device, as far as the system tells. */
bool fs_memory_is_pinned(void);

/* Watches `pages`, which are whole, and given as offsets from `base`. It refuses memory of which
 * it could miss a change, and the error says why. No page may be in two watches. */
int fs_write_watch_open(void *base, struct range pages, struct write_watch **watch,
                        struct error *error);
void fs_write_watch_close(struct write_watch *watch);
/* Adds the pages that were written since the last call, and watches them afresh. After a failure
 * any page may have been. */
int fs_write_watch_take(struct write_watch *watch, struct block_set *written, struct error *error);

#endif
