/* Looking names up on the server, and reading its folders. Nothing is cached here.
 *
 * A name is the server's, so it begins with the volume's folder. The server's top folder is "". */
#ifndef FABSYNC_MOUNT_NAMES_H
#define FABSYNC_MOUNT_NAMES_H

#include "mount/volume.h"

struct name_text {
    char text[NAME_LIMIT + 1];
};

/* False if no server can have that name. `leaf` may have several parts. */
bool name_join(const char *folder, const char *leaf, struct name_text *name);

/* What the server has said of a file, dataset or folder. */
struct attributes {
    struct entry_stamp stamp;
    int64_t expires;
};

static inline bool stamps_match(const struct entry_stamp *a, const struct entry_stamp *b)
{
    return a->identity == b->identity && a->version == b->version && a->size == b->size;
}

/* Sets `expires` even if the result is FABSYNC_ENOENT. */
int name_look_up(struct call *call, const char *name, struct attributes *attributes);

/* A folder's names as they were when it was opened. Their stamps are fetched a page at a time, as
 * they are read, so that they are fresh however large the folder is. For one thread at a time. */
struct folder_reader {
    struct name_text name;
    struct listing names;
    struct listing page;
    struct range paged; /* the indexes that the page covers */
    int64_t expires;    /* when the page's stamps do */
};

/* Close the reader after a failure too. */
int folder_open(struct call *call, const char *name, struct folder_reader *reader);
/* `index` is below `names.count`. The entry's name is a leaf, and it lasts until the next call. It
 * is NULL for a name that is gone, or that the server does not offer. */
int folder_read(struct call *call, struct folder_reader *reader, size_t index,
                const struct entry **entry);
void folder_close(struct folder_reader *reader);

#endif
