/* Where fetched files go. */
#include "files/destination.h"

#include "base/join.h"
#include "base/text.h"

#include <stdio.h>

#define WINDOWS_TICK 100

static bool ends_in_separator(const char *path)
{
    return *fs_path_leaf(path) == '\0';
}

static char *as_folder(const char *path)
{
    return joined(path, ends_in_separator(path) ? "" : "/", "");
}

static int open_folder(struct destination_folder *destination, const char *path,
                       struct error *error)
{
    char *resolved;
    int result = fs_path_resolve(*path != '\0' ? path : ".", &resolved, error);
    if (result != 0)
        return result;
    destination->path = as_folder(resolved);
    destination->shown = as_folder(path);
    free(resolved);
    return destination->path != NULL && destination->shown != NULL ? 0 : FAIL_NO_MEMORY(error);
}

static int open_parent(struct destination_folder *destination, const char *path,
                       struct error *error)
{
    const char *leaf = fs_path_leaf(path);
    char *parent = fs_text_duplicate(path);
    destination->leaf = fs_text_duplicate(leaf);
    int result = parent != NULL && destination->leaf != NULL ? 0 : FAIL_NO_MEMORY(error);
    if (result == 0) {
        parent[leaf - path] = '\0';
        result = open_folder(destination, parent, error);
    }
    free(parent);
    return result;
}

/* A link that the user names stays, and what it points to is replaced. */
static int open_file(struct destination_folder *destination, const char *path, struct error *error)
{
    int result = open_parent(destination, path, error);
    struct folder folder = {0};
    struct facts facts = {0};
    int looked = result == 0 && fs_folder_open(&folder, destination->path, "", error) == 0
                     ? fs_folder_look(&folder, destination->leaf, &facts, error)
                     : 0;
    fs_folder_close(&folder);
    /* On Windows, the user may also have spelt it in another case. */
    char *end;
    if ((facts.kind != KIND_LINK && looked != FABSYNC_EEXIST) ||
        fs_path_resolve(path, &end, error) != 0)
        return result;
    fs_destination_close(destination);
    result = open_parent(destination, end, error);
    free(end);
    return result;
}

static int open_any(struct destination_folder *destination, const char *path, bool may_be_file,
                    struct error *error)
{
    struct facts facts;
    bool exists = fs_path_facts(path, &facts, error) == 0;
    if (exists && facts.kind == KIND_FOLDER)
        return open_folder(destination, path, error);
    if (exists && facts.kind != KIND_FILE)
        return FAIL(error, FABSYNC_EIO, "Not a regular file");
    if (may_be_file && !ends_in_separator(path))
        return open_file(destination, path, error);
    if (exists)
        return FAIL(error, FABSYNC_EIO, "it is a file, and a pattern's matches need a folder");
    int result = fs_folder_make(path, error);
    char *parent = result == 0 ? joined(path, "/..", "") : NULL;
    struct error unreadable;
    if (parent != NULL)
        fs_folder_flush(parent, &unreadable);
    free(parent);
    return result == 0 || result == FABSYNC_EEXIST ? open_folder(destination, path, error) : result;
}

int fs_destination_open(struct destination_folder *destination, const char *path, bool may_be_file,
                        struct error *error)
{
    if (open_any(destination, path, may_be_file, error) == 0)
        return 0;
    fs_destination_close(destination);
    return FAIL(error, FABSYNC_EIO, "cannot write %.200s: %s", path, error->text);
}

void fs_destination_close(struct destination_folder *destination)
{
    free(destination->path);
    free(destination->shown);
    free(destination->leaf);
    *destination = (struct destination_folder){0};
}

const char *fs_destination_name(const struct destination_folder *destination, const char *name,
                                struct error *error)
{
    name = destination->leaf != NULL ? destination->leaf : name;
    const char *fault = fs_name_fault(name, fs_file_system.has_windows_names);
    if (fault == NULL)
        return name;
    fs_error_set(error, FABSYNC_EIO,
                 "cannot write %.200s: %s; pull it by itself, into a file of another name", name,
                 fault);
    return NULL;
}

static int enter(const struct folder *parent, const char *leaf, bool makes, bool flushes,
                 struct folder *folder, struct error *error)
{
    int result = fs_folder_enter(parent, leaf, folder, error);
    if (result != FABSYNC_ENOENT || !makes)
        return result;
    result = fs_folder_add(parent, leaf, error);
    if (result == 0 && flushes)
        result = fs_folder_flush_names(parent, error);
    return result == 0 || result == FABSYNC_EEXIST ? fs_folder_enter(parent, leaf, folder, error)
                                                   : result;
}

int fs_destination_enter(const struct destination_folder *destination, const char *name,
                         size_t length, bool makes, bool flushes, struct folder *folder,
                         struct error *error)
{
    int result = fs_folder_open(folder, destination->path, destination->shown, error);
    for (size_t at = 0, size; result == 0 && at < length; at += size + 1) {
        char leaf[LEAF_LIMIT];
        size = strcspn(name + at, "/");
        (void)snprintf(leaf, sizeof leaf, "%.*s", (int)size, name + at);
        struct folder parent = *folder;
        result = enter(&parent, leaf, makes, flushes, folder, error);
        fs_folder_close(&parent);
    }
    return result;
}

static int remove_one(const struct destination_folder *destination, const char *name,
                      struct error *error)
{
    struct folder folder;
    size_t length = folder_length(name);
    int result = fs_destination_enter(destination, name, length, false, false, &folder, error);
    if (result == 0)
        result = fs_folder_remove(&folder, name + length, error);
    fs_folder_close(&folder);
    return result;
}

int fs_destination_remove(const struct destination_folder *destination, const char *name,
                          bool prunes, struct error *error)
{
    int result = remove_one(destination, name, error);
    char *parent = result == 0 && prunes ? fs_text_duplicate(name) : NULL;
    struct error not_empty;
    for (char *slash; parent != NULL && (slash = strrchr(parent, '/')) != NULL;) {
        *slash = '\0';
        if (remove_one(destination, parent, &not_empty) != 0)
            break;
    }
    free(parent);
    return result;
}

static bool has_other_mode(const struct facts *facts, const struct entry_stamp *stamp)
{
    return fs_file_system.has_execute_bit && (stamp->flags & ENTRY_MODELESS) == 0 &&
           facts->executable != ((stamp->flags & FABSYNC_ENTRY_EXECUTABLE) != 0);
}

bool fs_seems_same(const struct facts *facts, const struct entry_stamp *stamp)
{
    int64_t tick = fs_file_system.has_windows_names ? WINDOWS_TICK : 1;
    return facts->kind == KIND_FILE && (stamp->flags & FABSYNC_ENTRY_DATASET) == 0 &&
           facts->size == stamp->size && facts->modified_ns / tick == stamp->modified_ns / tick &&
           !has_other_mode(facts, stamp);
}

int fs_take_after(const struct file *file, const struct facts *facts,
                  const struct entry_stamp *stamp, struct error *error)
{
    int result =
        has_other_mode(facts, stamp) ? fs_file_set_executable(file, !facts->executable, error) : 0;
    return result != 0 ? result : fs_file_set_modified(file, stamp->modified_ns, error);
}
