/* A served file or folder, and where a name in it leads. */
#include "files/server/served_path.h"

#include "base/address.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int fail_absent(const char *name, struct error *error)
{
    return FAIL(error, FABSYNC_ENOENT,
                "there is no file or dataset named \"%.200s\"; fabsync ls shows what there is",
                name);
}

int fs_served_folder_facts(const struct served_path *served, struct facts *facts,
                           struct error *error)
{
    if (fs_path_facts(served->path, facts, error) != 0 || facts->kind != KIND_FOLDER)
        return FAIL(error, FABSYNC_EIO, "a served folder is no longer there");
    return 0;
}

/* A file that is given as a link stays one, and is whatever that points to at the time. */
static int resolve_folder_of(const char *path, const char *leaf, char **resolved,
                             struct error *error)
{
    char *folder = fs_text_join(path, "", ".");
    if (folder == NULL)
        return FAIL_NO_MEMORY(error);
    memcpy(folder + (leaf - path), ".", 2);
    int result = fs_path_resolve(folder, resolved, error);
    free(folder);
    return result;
}

/* A file that its writer has locked counts as readable. */
static int check_readable(const char *path, bool is_file, struct error *error)
{
    struct file file = {0};
    struct folder folder = {0};
    int result = is_file ? fs_file_open(&file, path, OPEN_READ, error)
                         : fs_folder_open(&folder, path, path, error);
    fs_file_close(&file);
    fs_folder_close(&folder);
    return result == FABSYNC_EBUSY ? 0 : result;
}

int fs_served_path_make(const char *path, struct served_path **made, struct error *error)
{
    struct facts facts;
    int result = fs_path_facts(path, &facts, error);
    if (result != 0)
        return result;
    if (facts.kind != KIND_FILE && facts.kind != KIND_FOLDER)
        return FAIL(error, FABSYNC_EIO, "cannot read %s: it is not a file or a folder", path);
    bool is_file = facts.kind == KIND_FILE;
    result = check_readable(path, is_file, error);
    if (result != 0)
        return result;
    const char *leaf = is_file ? fs_path_leaf(path) : "";
    result = is_file ? fs_name_check(leaf, strlen(leaf), error) : 0;
    if (result != 0)
        return result;
    char *parent = NULL;
    result = is_file ? resolve_folder_of(path, leaf, &parent, error)
                     : fs_path_resolve(path, &parent, error);
    if (result != 0)
        return result;
    size_t size = strlen(parent) + strlen(leaf) + 2;
    struct served_path *served = calloc(1, sizeof *served + size);
    if (served != NULL) {
        (void)snprintf(served->path, size, "%s%s%s", parent, *fs_path_leaf(parent) ? "/" : "",
                       leaf);
        served->name = is_file ? fs_path_leaf(served->path) : NULL;
    }
    free(parent);
    *made = served;
    return served != NULL ? 0 : FAIL_NO_MEMORY(error);
}

/* Goes down a folder at a time, so that no link is followed, whenever it was made. */
int fs_place_find_literally(const char *root, const char *name, struct place *place,
                            struct error *error)
{
    int result = fs_folder_open(&place->folder, root, "", error);
    while (result == 0) {
        size_t length = strcspn(name, "/");
        (void)snprintf(place->leaf, sizeof place->leaf, "%.*s", (int)length, name);
        if (name[length] == '\0') {
            result = fs_folder_look(&place->folder, place->leaf, &place->facts, error);
            break;
        }
        struct folder parent = place->folder;
        result = fs_folder_enter(&parent, place->leaf, &place->folder, error);
        fs_folder_close(&parent);
        name += length + 1;
    }
    if (result != 0)
        fs_folder_close(&place->folder);
    return result;
}

/* As fs_place_find_literally(), but a link counts as absent, and so does a name that is spelt
 * otherwise on disk. */
static int descend(const char *root, const char *name, struct place *place, struct error *error)
{
    int result = fs_place_find_literally(root, name, place, error);
    if (result != 0)
        return result == FABSYNC_EEXIST ? FABSYNC_ENOENT : result;
    if (place->facts.kind != KIND_LINK)
        return 0;
    fs_folder_close(&place->folder);
    return FABSYNC_ENOENT;
}

/* The system says where the links end, and that place is then reached without them. */
static int follow_links(const struct served_path *served, const char *name, struct place *place,
                        struct error *error)
{
    char *path = fs_text_join(served->path, name, "");
    if (path == NULL)
        return FAIL_NO_MEMORY(error);
    char *end;
    int result = fs_path_resolve(path, &end, error);
    /* A link that cannot be followed may still lead to a file, so it must not count as absent. */
    bool is_unreadable = result != 0 && result != FABSYNC_ENOENT && result != FABSYNC_ENOMEM &&
                         !fs_path_fails_outside(path, served->path);
    free(path);
    if (is_unreadable)
        return FAIL(error, FABSYNC_EIO,
                    "cannot follow the link %.200s; let the server read the folders that it leads "
                    "through",
                    name);
    if (result != 0)
        return result == FABSYNC_ENOMEM ? result : FABSYNC_ENOENT;
    size_t length = strlen(served->path);
    bool is_within = strncmp(end, served->path, length) == 0 &&
                     fs_name_fault(end + length, fs_file_system.has_windows_names) == NULL;
    result = is_within ? descend(served->path, end + length, place, error) : FABSYNC_ENOENT;
    free(end);
    return result;
}

static int find_single_file(const struct served_path *served, struct place *place,
                            struct error *error)
{
    char *end;
    int result = fs_path_resolve(served->path, &end, error);
    if (result != 0)
        return result;
    char *leaf = end + (fs_path_leaf(end) - end);
    char name[LEAF_LIMIT];
    (void)snprintf(name, sizeof name, "%s", leaf);
    *leaf = '\0';
    result = descend(end, name, place, error);
    free(end);
    if (result != 0 || place->facts.kind == KIND_FILE)
        return result;
    fs_folder_close(&place->folder);
    return FABSYNC_ENOENT;
}

const char *fs_name_on_disk(const char *name, char buffer[static NAME_LIMIT + 1])
{
    return fs_file_system.has_windows_names && fs_name_to_windows(name, buffer, NAME_LIMIT + 1)
               ? buffer
               : name;
}

int fs_served_path_find(const struct served_path *served, const char *name, struct place *place,
                        struct error *error)
{
    char buffer[NAME_LIMIT + 1];
    const char *on_disk = fs_name_on_disk(name, buffer);
    int result = FABSYNC_ENOENT;
    if (served->name != NULL) {
        if (strcmp(name, served->name) == 0)
            result = find_single_file(served, place, error);
    } else if (fs_name_fault(on_disk, fs_file_system.has_windows_names) == NULL) {
        result = descend(served->path, on_disk, place, error);
        if (result == FABSYNC_ENOENT)
            result = follow_links(served, on_disk, place, error);
    }
    return result == FABSYNC_ENOENT ? fail_absent(name, error) : result;
}

int fs_served_paths_find_file(const struct served_path *first, const char *name,
                              struct place *place, struct error *error)
{
    for (const struct served_path *served = first; served != NULL; served = served->next) {
        if (served->name != NULL && strcmp(name, served->name) != 0)
            continue;
        int result = fs_served_path_find(served, name, place, error);
        if (result == 0 && place->facts.kind != KIND_FILE)
            fs_folder_close(&place->folder);
        else if (result != FABSYNC_ENOENT)
            return result;
    }
    return fail_absent(name, error);
}
