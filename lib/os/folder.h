/* Work inside an open folder, which no link can lead out of, and what is known of a file.
 *
 * A leaf is one name, without separators. Failures are as in os/file.h. */
#ifndef FABSYNC_OS_FOLDER_H
#define FABSYNC_OS_FOLDER_H

#include "os/file.h"

#define MODE_OWNER 0700U
#define MODE_OWNER_READ 0400U
#define MODE_OWNER_WRITE 0200U
#define MODE_OWNER_EXECUTE 0100U
#define MODE_ALL 0777U
#define MODE_STICKY 01000U

enum file_kind {
    KIND_FILE,
    KIND_FOLDER,
    KIND_LINK,
    KIND_OTHER
};

struct facts {
    enum file_kind kind;
    unsigned mode;  /* as chmod() takes it; 0 unless the system `has_modes` */
    uint64_t links; /* how many names it has */
    uint64_t device;
    uint64_t identity;
    uint64_t size;
    int64_t modified_ns; /* since 1970 */
    int64_t changed_ns;  /* of the last change to its bytes or attributes; programs cannot set it */
};

/* All zero is a closed folder. */
struct folder {
    char *shown; /* what goes before a leaf in messages: empty, or ends with a separator */
    intptr_t native;
};

struct file_system {
    bool has_windows_names;
    bool has_modes;
    bool has_symbolic_links; /* that any user may make */
};

extern const struct file_system fs_file_system;

/* ---- Paths that the user gave. Their links are followed. ---- */

int fs_path_facts(const char *path, struct facts *facts, struct error *error);
/* The absolute path without links, with '/' between its parts, for the caller to free. */
int fs_path_resolve(const char *path, char **resolved, struct error *error);
/* For a path that cannot be resolved: whether its links are known to have left `folder`, which is
 * resolved and ends with a slash, before the failure. */
bool fs_path_fails_outside(const char *path, const char *folder);
/* As fs_folder_make(), with `mode` less the umask. */
int fs_path_make_folder(const char *path, unsigned mode, struct error *error);
/* The part after the last separator. */
const char *fs_path_leaf(const char *path);
int fs_folder_open(struct folder *folder, const char *path, const char *shown, struct error *error);

/* ---- Inside a folder. No link is followed. ---- */

/* FABSYNC_ENOENT unless `leaf` is a folder. */
int fs_folder_enter(const struct folder *parent, const char *leaf, struct folder *folder,
                    struct error *error);
/* It gets `mode` less the umask. */
int fs_folder_add(const struct folder *parent, const char *leaf, unsigned mode,
                  struct error *error);
void fs_folder_close(struct folder *folder);

/* Returns the first result of `visit` that is not 0. A leaf need not be valid UTF-8. */
int fs_folder_read(const struct folder *folder, int (*visit)(void *context, const char *leaf),
                   void *context, struct error *error);
/* FABSYNC_EEXIST if the system takes `leaf` for a name that is spelt otherwise. */
int fs_folder_look(const struct folder *folder, const char *leaf, struct facts *facts,
                   struct error *error);

enum file_use {
    USE_READ,
    USE_WRITE,
    USE_ATTRIBUTES
};

/* For what fs_folder_look() has shown to be a file. It may be something else by now. */
int fs_folder_open_file(const struct folder *folder, const char *leaf, enum file_use use,
                        struct file *file, struct error *error);
/* Opens or makes a file, and keeps it from other such claims: they get FABSYNC_EBUSY. A new one
 * gets the owner and permissions of the file `model`, unless that is NULL. */
int fs_folder_claim(const struct folder *folder, const char *leaf, const char *model,
                    struct file *file, struct facts *facts, struct error *error);
/* The same, but group and others never get a permission that `limit` lacks. */
int fs_folder_claim_limited(const struct folder *folder, const char *leaf, const char *model,
                            unsigned limit, struct file *file, struct facts *facts,
                            struct error *error);
/* Renames a claimed file in one step, over whatever file or link is called `to`. */
int fs_folder_rename(const struct folder *folder, const struct file *file, const char *to,
                     struct error *error);
/* A file without a name, which costs the folder less than one that is renamed, and leaves nothing
 * behind. Naming it replaces nothing. Not every system can do these. */
bool fs_folder_make_nameless(const struct folder *folder, const char *leaf, unsigned limit,
                             struct file *file);
bool fs_folder_give_name(const struct folder *folder, const struct file *file);
/* Gives a file a further name, which replaces nothing. Not every file system can. */
bool fs_folder_link(const struct folder *from, const char *leaf, const struct folder *to,
                    const char *new_leaf);
/* These two need `has_symbolic_links`. FABSYNC_ETOOBIG if the target does not fit. */
int fs_folder_read_symbolic_link(const struct folder *folder, const char *leaf, char *target,
                                 size_t size, struct error *error);

struct symbolic_link {
    const char *target;
    int64_t modified_ns;
    const char *temporary_leaf; /* it is made under this name, which is replaced if it exists */
};

/* Puts the link in place in one step, over whatever file or link is called `leaf`. */
int fs_folder_put_symbolic_link(const struct folder *folder, const char *leaf,
                                const struct symbolic_link *link, struct error *error);
/* A file, a link or an empty folder. */
int fs_folder_remove(const struct folder *folder, const char *leaf, struct error *error);
/* Its new names then survive a power loss. */
int fs_folder_flush_names(const struct folder *folder, struct error *error);
/* Whether flushing its whole file system is known to wait for every file, and to report errors. */
bool fs_folder_can_flush_volume(const struct folder *folder);
/* All that was written to its file system then survives a power loss. */
int fs_folder_flush_volume(const struct folder *folder, struct error *error);

/* ---- An open file ---- */

int fs_file_facts(const struct file *file, struct facts *facts, struct error *error);
int fs_file_set_modified(const struct file *file, int64_t modified_ns, struct error *error);
/* Starts writeback without waiting for it, so that a later flush has less to do. */
void fs_file_start_flush(const struct file *file);
/* FILE_SHARED, and FABSYNC_EBUSY for a writer's lock of any kind that the system has. A lock that
 * is `lasting` is also seen by every kind, and ends only when the file is closed. */
int fs_file_share(const struct file *file, bool lasting, struct error *error);
/* How many files the process may have open. */
size_t fs_open_file_limit(void);

#endif
