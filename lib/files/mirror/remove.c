/* Removes copies, the folders that they leave empty, and partial files that nobody will resume. */
#include "files/mirror/remove.h"

#include "base/text.h"
#include "files/mirror/copies.h"
#include "files/mirror/folders.h"

#include <stdio.h>
#include <stdlib.h>

/* A server of release 1.0 lists no folder that has something in it. */
bool fs_lists_folder(const struct listing *listing, const char *name)
{
    const struct entry *entry = fs_listing_find(listing, name, strlen(name));
    if (entry != NULL && stamp_is_folder(&entry->stamp))
        return true;
    char *prefix = fs_text_join(name, "/", "");
    if (prefix == NULL)
        return true;
    entry = fs_listing_seek(listing, prefix, strlen(prefix));
    bool has_content = entry != NULL && strncmp(entry->name, prefix, strlen(prefix)) == 0;
    free(prefix);
    return has_content;
}

int fs_remove_name(struct fetch *fetch, const char *name, struct error *error)
{
    struct folder folder;
    struct leaf leaf;
    int result = fs_destination_enter_parent(&fetch->destination, name, &folder, &leaf, error);
    if (result != 0)
        return result;
    fs_fetch_make_writable(fetch, &folder, name, folder_length(name));
    result = fs_folder_remove(&folder, leaf.text, error);
    fs_folder_close(&folder);
    return result;
}

void fs_remove_empty_parents(struct fetch *fetch, const struct listing *listing, const char *name)
{
    char *parent = fs_text_duplicate(name);
    struct error not_empty;
    for (char *slash; parent != NULL && (slash = strrchr(parent, '/')) != NULL;) {
        *slash = '\0';
        if (fs_lists_folder(listing, parent) || fs_remove_name(fetch, parent, &not_empty) != 0)
            break;
    }
    free(parent);
}

/* ---- Partial files ---- */

static void remove_if_unclaimed(struct fetch *fetch, const struct entry *partial)
{
    const char *name = partial->name;
    struct error ignored;
    /* A link is whole from the start, and cannot be claimed. */
    if (stamp_is_link(&partial->stamp)) {
        fs_remove_name(fetch, name, &ignored);
        return;
    }
    struct folder folder;
    struct file file;
    struct facts facts;
    size_t length = folder_length(name);
    if (fs_destination_enter(&fetch->destination, name, length, NULL, &folder, &ignored) == 0 &&
        fs_folder_claim(&folder, name + length, NULL, &file, &facts, &ignored) == 0) {
        fs_fetch_make_writable(fetch, &folder, name, length);
        fs_folder_remove(&folder, name + length, &ignored);
        fs_file_close(&file);
    }
    fs_folder_close(&folder);
}

/* If a folder has become a file, a partial file in it would block that file for good. */
void fs_remove_partial_in_the_way(struct fetch *fetch, const struct listing *listing,
                                  const struct entry *partial)
{
    const char *name = partial->name;
    for (const char *slash = name; (slash = strchr(slash + 1, '/')) != NULL;) {
        const struct entry *entry = fs_listing_find(listing, name, (size_t)(slash - name));
        if (entry != NULL && entry->fault == NULL && !stamp_is_folder(&entry->stamp)) {
            remove_if_unclaimed(fetch, partial);
            fs_remove_empty_parents(fetch, listing, name);
            return;
        }
    }
}

/* The names that the partial files of the items that are still due would have, sorted. */
static int list_resumable(const struct fetch *fetch, struct listing *resumable, struct error *error)
{
    for (size_t i = 0; i < fetch->count; i++) {
        const struct item *item = fetch->items[i];
        if (item->due_at == NEVER)
            continue;
        size_t length = folder_length(item->name);
        char name[NAME_LIMIT + sizeof(struct partial_leaf)];
        (void)snprintf(name, sizeof name, "%.*s%s", (int)length, item->name,
                       fs_partial_leaf(item->leaf).text);
        int result = fs_listing_add(resumable, name, NULL, &item->listed, error);
        if (result != 0)
            return result;
    }
    fs_listing_sort(resumable);
    return 0;
}

void fs_fetch_remove_stale_partials(struct fetch *fetch)
{
    if (!fetch->has_partials)
        return;
    fetch->has_partials = false;
    struct listing copies = {0};
    struct listing resumable = {0};
    struct error ignored;
    bool has_both = fs_fetch_list_copies(fetch, 0, &copies, &ignored) == 0 &&
                    list_resumable(fetch, &resumable, &ignored) == 0;
    for (size_t i = 0; has_both && i < copies.count; i++) {
        const char *name = copies.entries[i].name;
        if (!entry_is_partial(&copies.entries[i]) ||
            fs_listing_find(&resumable, name, strlen(name)) != NULL)
            continue;
        remove_if_unclaimed(fetch, &copies.entries[i]);
        if (fetch->origins.are_known && fetch->remote->options.max_delete >= 0)
            fs_remove_empty_parents(fetch, &fetch->folders, name);
    }
    fs_listing_free(&resumable);
    fs_listing_free(&copies);
    fs_fetch_restore_read_only(fetch);
}
