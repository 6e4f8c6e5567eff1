/* Opens a fetch's destination, and the folders in it. */
#include "files/mirror/destination.h"

#include "base/address.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool ends_in_separator(const char *path)
{
    return *fs_path_leaf(path) == '\0';
}

static char *as_folder(const char *path)
{
    return fs_text_join(path, ends_in_separator(path) ? "" : "/", "");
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

static int make_folder(const char *path, unsigned mode, struct error *error)
{
    int result = fs_path_make_folder(path, mode | MODE_OWNER, error);
    if (result != 0)
        return result == FABSYNC_EEXIST ? 0 : result;
    char *above = fs_text_join(path, "/..", "");
    if (above == NULL)
        return FAIL_NO_MEMORY(error);
    /* A parent that cannot be read cannot be flushed, and is no reason to fail. */
    struct folder parent;
    if (fs_folder_open(&parent, above, above, error) == 0)
        result = fs_folder_flush_names(&parent, error);
    fs_folder_close(&parent);
    free(above);
    return result;
}

static int open_any(struct destination_folder *destination, const char *path, bool may_be_file,
                    unsigned mode, struct error *error)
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
    int result = make_folder(path, mode, error);
    return result == 0 ? open_folder(destination, path, error) : result;
}

int fs_destination_open(struct destination_folder *destination, const char *path, bool may_be_file,
                        struct error *error)
{
    return fs_destination_open_as(destination, path, path, may_be_file, MODE_ALL, error);
}

/* Where a link was followed, messages go on naming its target. */
static int show_as(struct destination_folder *destination, const char *absolute, const char *shown,
                   struct error *error)
{
    bool is_file = destination->leaf != NULL;
    size_t length = (size_t)(fs_path_leaf(absolute) - absolute);
    if (is_file && (strlen(destination->shown) != length ||
                    strncmp(destination->shown, absolute, length) != 0))
        return 0;
    free(destination->shown);
    destination->shown = is_file ? fs_text_duplicate(shown) : as_folder(shown);
    if (destination->shown == NULL)
        return FAIL_NO_MEMORY(error);
    if (is_file)
        destination->shown[fs_path_leaf(shown) - shown] = '\0';
    return 0;
}

int fs_destination_open_as(struct destination_folder *destination, const char *absolute,
                           const char *shown, bool may_be_file, unsigned mode, struct error *error)
{
    if (open_any(destination, absolute, may_be_file, mode, error) == 0 &&
        show_as(destination, absolute, shown, error) == 0)
        return 0;
    fs_destination_close(destination);
    return FAIL(error, FABSYNC_EIO, "cannot write %.200s: %s", shown, error->text);
}

static int check_parent(const char *path, struct error *error)
{
    char *parent = fs_text_duplicate(path);
    if (parent == NULL)
        return FAIL_NO_MEMORY(error);
    for (size_t length = strlen(parent); length > 1 && ends_in_separator(parent);)
        parent[--length] = '\0';
    parent[fs_path_leaf(parent) - parent] = '\0';
    struct folder folder;
    int result = fs_folder_open(&folder, parent, parent, error);
    fs_folder_close(&folder);
    free(parent);
    return result;
}

int fs_destination_open_dry(struct destination_folder *destination, const char *absolute,
                            const char *shown, bool may_be_file, struct error *error)
{
    struct facts facts;
    int result = fs_path_facts(absolute, &facts, error);
    if (result == 0 || (may_be_file && !ends_in_separator(absolute)))
        return fs_destination_open_as(destination, absolute, shown, may_be_file, MODE_ALL, error);
    if (result != FABSYNC_ENOENT || check_parent(absolute, error) != 0)
        return FAIL(error, FABSYNC_EIO, "cannot write %.200s: %s", shown, error->text);
    destination->path = as_folder(absolute);
    destination->shown = as_folder(shown);
    return destination->path != NULL && destination->shown != NULL ? 0 : FAIL_NO_MEMORY(error);
}

int fs_destination_restore(const struct destination_folder *destination, unsigned mode,
                           struct error *error)
{
    struct facts facts;
    if (destination->leaf != NULL ||
        fs_path_facts(destination->path, &facts, error) != FABSYNC_ENOENT)
        return 0;
    return make_folder(destination->path, mode, error);
}

void fs_destination_close(struct destination_folder *destination)
{
    free(destination->path);
    free(destination->shown);
    free(destination->leaf);
    memset(destination, 0, sizeof *destination);
}

const char *fs_destination_fault(const struct destination_folder *destination, const char *name)
{
    if (!destination->maps_names)
        return fs_name_fault(name, fs_file_system.has_windows_names);
    const char *fault = fs_name_fault(name, false);
    if (fault != NULL)
        return fault;
    char mapped[3 * NAME_LIMIT + 1];
    if (!fs_name_to_windows(name, mapped, sizeof mapped))
        return "it is too long";
    fault = fs_name_fault(mapped, true);
    if (fault != NULL || strcmp(mapped, name) == 0 || fs_name_maps_back(name))
        return fault;
    return "it has both characters that Windows cannot hold and ones that stand for such";
}

const char *fs_destination_name(const struct destination_folder *destination, const char *name,
                                struct error *error)
{
    name = destination->leaf != NULL ? destination->leaf : name;
    const char *fault = fs_destination_fault(destination, name);
    if (fault == NULL)
        return name;
    fs_error_set(error, FABSYNC_EIO,
                 "cannot write %.200s: %s; pull it by itself, into a file of another name", name,
                 fault);
    return NULL;
}

struct leaf fs_destination_leaf(const struct destination_folder *destination, const char *part)
{
    struct leaf given;
    struct leaf mapped;
    (void)snprintf(given.text, sizeof given.text, "%.*s", (int)strcspn(part, "/"), part);
    bool is_mapped =
        destination->maps_names && fs_name_to_windows(given.text, mapped.text, sizeof mapped.text);
    return is_mapped ? mapped : given;
}

static int check_spelling(const struct destination_folder *destination, const struct folder *folder,
                          const char *leaf, bool *heeds_case, struct error *error)
{
    if (destination->spellings == NULL)
        return 0;
    return fs_spellings_check(destination->spellings, folder, leaf,
                              heeds_case != NULL ? heeds_case : &(bool){false}, error);
}

int fs_destination_look(const struct destination_folder *destination, const struct folder *folder,
                        const char *leaf, bool *heeds_case, struct facts *facts,
                        struct error *error)
{
    int result = fs_folder_look(folder, leaf, facts, error);
    return result != 0 ? result : check_spelling(destination, folder, leaf, heeds_case, error);
}

int fs_destination_enter(const struct destination_folder *destination, const char *name,
                         size_t length, const struct folder_maker *maker, struct folder *folder,
                         struct error *error)
{
    int result = fs_folder_open(folder, destination->path, destination->shown, error);
    for (size_t at = 0, size; result == 0 && at < length; at += size + 1) {
        size = strcspn(name + at, "/");
        struct leaf leaf = fs_destination_leaf(destination, name + at);
        struct folder parent = *folder;
        result = fs_folder_enter(&parent, leaf.text, folder, error);
        if (result == FABSYNC_ENOENT && maker != NULL)
            result =
                maker->make(maker->context, &parent, leaf.text, name, at + size, folder, error);
        if (result == 0)
            result = check_spelling(destination, &parent, leaf.text, NULL, error);
        if (result != 0)
            fs_folder_close(folder);
        fs_folder_close(&parent);
    }
    return result;
}

int fs_destination_enter_parent(const struct destination_folder *destination, const char *name,
                                struct folder *parent, struct leaf *leaf, struct error *error)
{
    size_t length = folder_length(name);
    *leaf = fs_destination_leaf(destination, name + length);
    return fs_destination_enter(destination, name, length, NULL, parent, error);
}
