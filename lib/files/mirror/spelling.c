/* A folder heeds case if it has a name but not the same name in the other case. Only where that
 * test fails is the folder read. */
#include "files/mirror/spelling.h"

#include "files/protocol/name.h"

#include <stdlib.h>
#include <string.h>

struct spelling {
    struct hash_node by_path;
    struct spelling *older;
};

struct folder_scan {
    struct spellings *spellings;
    const struct folder *folder;
    const char *wanted;
    bool is_found;
};

void fs_spellings_init(struct spellings *spellings)
{
    *spellings = (struct spellings){0};
    fs_mutex_init(&spellings->lock);
}

void fs_spellings_free(struct spellings *spellings)
{
    fs_spellings_forget(spellings);
    fs_mutex_destroy(&spellings->lock);
}

void fs_spellings_forget(struct spellings *spellings)
{
    fs_lock(&spellings->lock);
    for (struct spelling *each; (each = spellings->newest) != NULL; free(each))
        spellings->newest = each->older;
    fs_hash_table_free(&spellings->table);
    fs_unlock(&spellings->lock);
}

static uint64_t hash_of(const struct folder *folder, const char *leaf)
{
    return fs_hash_key(leaf, strlen(leaf), fs_hash_key(folder->shown, strlen(folder->shown), 0));
}

/* Without memory, the folder is read again when the name is next checked. */
void fs_spellings_add(struct spellings *spellings, const struct folder *folder, const char *leaf)
{
    uint64_t hash = hash_of(folder, leaf);
    fs_lock(&spellings->lock);
    struct spelling *added =
        fs_hash_table_first(&spellings->table, hash) == NULL ? malloc(sizeof *added) : NULL;
    if (added != NULL) {
        added->older = spellings->newest;
        spellings->newest = added;
        fs_hash_table_add(&spellings->table, &added->by_path, hash);
    }
    fs_unlock(&spellings->lock);
}

static bool is_known(struct spellings *spellings, const struct folder *folder, const char *leaf)
{
    fs_lock(&spellings->lock);
    bool is_it = fs_hash_table_first(&spellings->table, hash_of(folder, leaf)) != NULL;
    fs_unlock(&spellings->lock);
    return is_it;
}

static int add_leaf(void *context, const char *leaf)
{
    struct folder_scan *scan = context;
    scan->is_found |= strcmp(leaf, scan->wanted) == 0;
    fs_spellings_add(scan->spellings, scan->folder, leaf);
    return 0;
}

/* Returns false if the leaf has no character that may have a case. Only ASCII letters are swapped,
 * so a leaf with none of them stays the same, is found, and has its folder read. */
static bool swap_case(const char *leaf, char swapped[LEAF_LIMIT])
{
    bool may_have_case = false;
    size_t length = MIN(strlen(leaf), LEAF_LIMIT - 1);
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)leaf[i];
        bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
        swapped[i] = (char)(is_letter ? byte ^ ('a' - 'A') : byte);
        may_have_case |= is_letter || byte >= 0x80;
    }
    swapped[length] = '\0';
    return may_have_case;
}

int fs_spellings_check(struct spellings *spellings, const struct folder *folder, const char *leaf,
                       bool *heeds_case, struct error *error)
{
    char swapped[LEAF_LIMIT];
    if (fs_file_system.has_windows_names || *heeds_case || !swap_case(leaf, swapped) ||
        is_known(spellings, folder, leaf))
        return 0;
    struct facts facts;
    *heeds_case = fs_folder_look(folder, swapped, &facts, error) == FABSYNC_ENOENT;
    if (*heeds_case)
        return 0;
    struct folder_scan scan = {spellings, folder, leaf};
    int result = fs_folder_read(folder, add_leaf, &scan, error);
    if (result != 0 || scan.is_found)
        return result;
    /* It may have been removed since it was found. */
    result = fs_folder_look(folder, leaf, &facts, error);
    if (result != 0)
        return result;
    return FAIL(error, FABSYNC_EEXIST,
                "the file system takes %.100s%.100s for another name in that folder, such as one "
                "that differs only in case; rename one of them",
                folder->shown, leaf);
}
