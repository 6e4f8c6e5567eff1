/* A served file or folder, and finding names in it. Nothing here remembers what it has seen, so
 * nothing here can be stale. */
#ifndef FABSYNC_FILES_SERVER_SERVED_PATH_H
#define FABSYNC_FILES_SERVER_SERVED_PATH_H

#include "base/address.h"
#include "files/protocol/listing.h"
#include "files/protocol/name.h"
#include "files/protocol/pattern.h"

#include <stdatomic.h>

/* The list of served paths only grows, so any thread may walk it. */
struct served_path {
    struct served_path *_Atomic next;
    const char *name; /* a file's, within `path`; NULL for a folder */
    char path[];      /* absolute; a folder's ends with a slash */
};

/* The caller frees it. */
int fs_served_path_make(const char *path, struct served_path **made, struct error *error);
/* FABSYNC_EIO if it is gone. If it looked empty, a mirror would delete its copies. */
int fs_served_folder_facts(const struct served_path *served, struct facts *facts,
                           struct error *error);

/* Where a name leads. After a success, close its folder. */
struct place {
    struct folder folder;
    char leaf[LEAF_LIMIT];
    struct facts facts;
};

/* What a name in a served folder is called on disk. On Windows that is the mapped name, in
 * `buffer`, and a name that is mapped already stays as it is. */
const char *fs_name_on_disk(const char *name, char buffer[static NAME_LIMIT + 1]);
/* Finds a checked name below `root`, and follows no link. Only this call gives a place that may be
 * a link. */
int fs_place_find_literally(const char *root, const char *name, struct place *place,
                            struct error *error);
/* A link is followed only if it ends within the served path; else it is FABSYNC_ENOENT. */
int fs_served_path_find(const struct served_path *served, const char *name, struct place *place,
                        struct error *error);
/* The first file of that name in a list of served paths. */
int fs_served_paths_find_file(const struct served_path *first, const char *name,
                              struct place *place, struct error *error);

/* A search enters no folder that lies deeper. */
#define SEARCH_DEPTH_LIMIT 256

struct name_search {
    struct pattern *pattern;
    bool tests_locks;
    bool wants_empty_folders;
    bool is_literal;   /* links and partial files count as files, and no link is followed */
    size_t name_limit; /* unless it is 0, FABSYNC_ETOOBIG after looking at so many names */
    const atomic_bool *abandoned;
    struct listing *listing;
    /* Unless this is NULL, entries have details, and the folders that lead to them are added. */
    const struct mounts *mounts;
};

/* Adds what matches: the file `name`, or all in the folder of that name, or with NULL, all. What
 * cannot be read is added with its fault. */
int fs_served_path_search(const struct served_path *served, const char *name,
                          const struct name_search *search, struct error *error);

#endif
