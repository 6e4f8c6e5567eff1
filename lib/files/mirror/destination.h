/* The folder or file that a fetch writes to. No name and no link leads out of it. */
#ifndef FABSYNC_FILES_MIRROR_DESTINATION_H
#define FABSYNC_FILES_MIRROR_DESTINATION_H

#include "files/mirror/spelling.h"
#include "files/protocol/listing.h"
#include "files/protocol/name.h"

/* All zero is a closed destination. It owns its texts. */
struct destination_folder {
    char *path;  /* absolute, with a slash at the end */
    char *shown; /* as the user gave it, likewise; or empty */
    char *leaf;  /* for a single file, its name here; else NULL */

    /* A fetch sets these once it has opened a folder. */
    bool maps_names;             /* it maps those that Windows cannot hold */
    struct spellings *spellings; /* borrowed; or NULL to check none */
};

/* With `may_be_file`, there is just one name to fetch, and `path` may name its copy. */
int fs_destination_open(struct destination_folder *destination, const char *path, bool may_be_file,
                        struct error *error);
/* The same for `absolute`, which messages call `shown`. A folder that is made gets `mode`. */
int fs_destination_open_as(struct destination_folder *destination, const char *absolute,
                           const char *shown, bool may_be_file, unsigned mode, struct error *error);
/* As fs_destination_open_as(), but makes nothing. A folder that is missing then has no names. */
int fs_destination_open_dry(struct destination_folder *destination, const char *absolute,
                            const char *shown, bool may_be_file, struct error *error);
/* Makes the destination's folder again, if it has been removed since it was opened. */
int fs_destination_restore(const struct destination_folder *destination, unsigned mode,
                           struct error *error);
void fs_destination_close(struct destination_folder *destination);

/* Why a server's name cannot have a copy in this folder, or NULL if it can. */
const char *fs_destination_fault(const struct destination_folder *destination, const char *name);
/* The local name for a server's name, or NULL with FABSYNC_EIO if it has a fault. A local name is
 * not yet mapped for Windows. */
const char *fs_destination_name(const struct destination_folder *destination, const char *name,
                                struct error *error);

struct leaf {
    char text[LEAF_LIMIT];
};

/* What the part of a local name that begins at `part` is called on disk. */
struct leaf fs_destination_leaf(const struct destination_folder *destination, const char *part);
/* As fs_folder_look(), with FABSYNC_EEXIST on any file system that takes `leaf` for a name that is
 * spelt otherwise. `heeds_case` is as for fs_spellings_check(), or NULL. */
int fs_destination_look(const struct destination_folder *destination, const struct folder *folder,
                        const char *leaf, bool *heeds_case, struct facts *facts,
                        struct error *error);

/* Makes and opens the folder `leaf`, which stands for the end of the first `length` bytes of
 * `name`. */
struct folder_maker {
    int (*make)(void *context, const struct folder *parent, const char *leaf, const char *name,
                size_t length, struct folder *folder, struct error *error);
    void *context;
};

/* Opens the folder whose path is the first `length` bytes of a local name. With a `maker`, missing
 * folders are made. */
int fs_destination_enter(const struct destination_folder *destination, const char *name,
                         size_t length, const struct folder_maker *maker, struct folder *folder,
                         struct error *error);

/* Opens the folder that holds a local name, if it exists, and gives the name's leaf on disk. */
int fs_destination_enter_parent(const struct destination_folder *destination, const char *name,
                                struct folder *parent, struct leaf *leaf, struct error *error);

/* The length of a name's folder part, with its slash. */
static inline size_t folder_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash != NULL ? (size_t)(slash + 1 - name) : 0;
}

/* The same for the name that is the first `length` bytes. */
static inline size_t parent_length(const char *name, size_t length)
{
    while (length > 0 && name[length - 1] != '/')
        length--;
    return length;
}

#endif
