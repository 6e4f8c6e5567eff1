/* From a listing to what a fetch has to do: which names are due, and which files must go. */
#include "runtime/fetch.h"

#include "files/share.h"

#include <stdlib.h>

static bool is_taken(const struct fetch *fetch, const struct entry *entry)
{
    const struct destination_folder *destination = &fetch->destination;
    /* Into one file goes one name, even if that becomes a folder. */
    if (destination->leaf != NULL && (strcmp(entry->name, fetch->filter.given.pattern) != 0 ||
                                      (entry->stamp.flags & ENTRY_EMPTY_FOLDER) != 0))
        return false;
    return (entry->stamp.flags & ENTRY_GONE) == 0 && fs_filter_takes(&fetch->filter, entry);
}

/* What DEST is depends on what the pattern turns out to mean. */
static int open_destination(struct fetch *fetch, const struct listing *listing, struct error *error)
{
    const struct entry *only = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listing->count && count < 2; i++) {
        if (is_taken(fetch, &listing->entries[i])) {
            only = &listing->entries[i];
            count++;
        }
    }
    if (count == 0)
        return 0;
    bool may_be_file = count == 1 && strcmp(only->name, fetch->filter.given.pattern) == 0 &&
                       (only->stamp.flags & ENTRY_EMPTY_FOLDER) == 0;
    return fs_destination_open(&fetch->destination, fetch->path, may_be_file, error);
}

/* ---- Removing ---- */

static void remove_here(struct fetch *fetch, const char *name, const char *local, bool prunes)
{
    struct error error;
    int result = fs_destination_remove(&fetch->destination, local, prunes, &error);
    if (result != FABSYNC_ENOENT)
        fs_fetch_tell(fetch, result == 0 ? FABSYNC_PROGRESS_REMOVED : FABSYNC_PROGRESS_FAILED, name,
                      0, result == 0 ? NULL : &error);
}

/* The first entry whose name is not before the first `length` bytes of `name`, or NULL. */
static const struct entry *first_from(const struct listing *listing, const char *name,
                                      size_t length)
{
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(listing->entries[middle].name, name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing->count ? &listing->entries[low] : NULL;
}

/* What the server could not read may well be there. */
static bool may_be_listed(const struct listing *listing, const char *name)
{
    for (size_t length = 0; name[length] != '\0';) {
        length += 1 + strcspn(name + length + 1, "/");
        const struct entry *entry = first_from(listing, name, length);
        if (entry != NULL && strncmp(entry->name, name, length) == 0 &&
            entry->name[length] == '\0' && (entry->fault != NULL || name[length] == '\0'))
            return true;
    }
    return false;
}

static int list_here(struct fetch *fetch, struct listing *here, struct error *error)
{
    struct search search = {.pattern = fetch->filter.pattern,
                            .wants_empty_folders = true,
                            .is_literal = true,
                            .abandoned = &fetch->remote->stopped,
                            .listing = here};
    struct share *share;
    int result = fs_share_make(fetch->destination.path, &share, error);
    if (result != 0)
        return result;
    result = fs_share_search(share, NULL, &search, error);
    free(share);
    return result;
}

static bool deletes_in_folder(const struct fetch *fetch)
{
    return fetch_has(fetch, FABSYNC_FETCH_DELETE) && fetch->destination.path != NULL &&
           fetch->destination.leaf == NULL;
}

static bool is_partial(const struct entry *entry)
{
    return fs_is_partial_leaf(entry->name + folder_length(entry->name));
}

static int prune(struct fetch *fetch, const struct listing *listing, struct error *error)
{
    struct listing here = {0};
    int result = list_here(fetch, &here, error);
    for (size_t i = 0; result == 0 && i < here.count; i++) {
        const struct entry *entry = &here.entries[i];
        if (entry->fault == NULL && !is_partial(entry) && fs_filter_takes(&fetch->filter, entry) &&
            !may_be_listed(listing, entry->name))
            remove_here(fetch, entry->name, entry->name, true);
    }
    fs_listing_free(&here);
    return result;
}

static void remove_if_unclaimed(const struct destination_folder *destination, const char *name)
{
    struct error ignored;
    struct folder folder;
    struct partial partial;
    size_t length = folder_length(name);
    if (fs_destination_enter(destination, name, length, false, false, &folder, &ignored) == 0 &&
        fs_folder_claim(&folder, name + length, NULL, &partial.file, &partial.facts, &ignored) ==
            0) {
        fs_folder_remove(&folder, name + length, &ignored);
        fs_file_close(&partial.file);
    }
    fs_folder_close(&folder);
}

void fs_fetch_sweep(struct fetch *fetch)
{
    struct listing here = {0};
    struct error ignored;
    if (deletes_in_folder(fetch) && list_here(fetch, &here, &ignored) == 0)
        for (size_t i = 0; i < here.count; i++)
            if (is_partial(&here.entries[i]))
                remove_if_unclaimed(&fetch->destination, here.entries[i].name);
    fs_listing_free(&here);
}

/* ---- Items ---- */

static struct item *make_item(const struct entry *entry)
{
    size_t name_size = strlen(entry->name) + 1;
    size_t fault_size = entry->fault != NULL ? strlen(entry->fault) + 1 : 0;
    struct item *item = calloc(1, sizeof *item + name_size + fault_size);
    if (item == NULL)
        return NULL;
    memcpy(item->name, entry->name, name_size);
    if (entry->fault != NULL)
        item->fault = memcpy(item->name + name_size, entry->fault, fault_size);
    item->listed = entry->stamp;
    return item;
}

/* Frees `known`, or returns it. */
static struct item *update(struct item *known, const struct entry *entry, bool has_only_changes)
{
    if (known == NULL || (known->fault != NULL) != (entry->fault != NULL)) {
        free(known);
        return make_item(entry);
    }
    /* A full listing is also the time to see that the file is still here, and to try anew. */
    bool is_due = !is_same_version(&known->listed, &entry->stamp) ||
                  (!has_only_changes && known->due_at == NEVER);
    known->listed = entry->stamp;
    if (is_due && known->changes == 0)
        known->due_at = 0;
    return known;
}

static void forget(struct fetch *fetch, struct item *item, bool is_gone)
{
    struct error ignored;
    const char *local = fs_destination_name(&fetch->destination, item->name, &ignored);
    if (is_gone && local != NULL && fetch_has(fetch, FABSYNC_FETCH_DELETE))
        remove_here(fetch, item->name, local, false);
    free(item);
}

/* Both are sorted. Out of memory it leaves names out, which the next listing brings back. */
static int merge(struct fetch *fetch, const struct listing *listing, bool has_only_changes,
                 struct error *error)
{
    struct item **merged = calloc(fetch->count + listing->count + 1, sizeof(struct item *));
    if (merged == NULL)
        return FAIL_NO_MEMORY(error);
    int result = 0;
    size_t count = 0;
    for (size_t old = 0, i = 0; old < fetch->count || i < listing->count;) {
        int order = old == fetch->count ? 1
                    : i == listing->count
                        ? -1
                        : strcmp(fetch->items[old]->name, listing->entries[i].name);
        struct item *known = order <= 0 ? fetch->items[old++] : NULL;
        const struct entry *entry = order >= 0 ? &listing->entries[i++] : NULL;
        if (entry == NULL && has_only_changes) {
            merged[count++] = known;
        } else if (entry != NULL && is_taken(fetch, entry)) {
            merged[count] = update(known, entry, has_only_changes);
            result = merged[count] != NULL ? result : FAIL_NO_MEMORY(error);
            count += merged[count] != NULL;
        } else if (known != NULL) {
            /* After a full listing, a folder is pruned as a whole. */
            forget(fetch, known,
                   entry != NULL ? (entry->stamp.flags & ENTRY_GONE) != 0
                                 : fetch->destination.leaf != NULL);
        }
    }
    free(fetch->items);
    fetch->items = merged;
    fetch->count = count;
    return result;
}

int fs_fetch_plan(struct fetch *fetch, const struct listing *listing, bool has_only_changes,
                  struct error *error)
{
    if (has_only_changes && listing->count == 0)
        return 0;
    int result = fetch->destination.path == NULL ? open_destination(fetch, listing, error) : 0;
    if (result == 0)
        result = merge(fetch, listing, has_only_changes, error);
    if (result == 0 && fetch->count > LISTING_ENTRY_LIMIT)
        result = FAIL(error, FABSYNC_ETOOBIG, "more than %d names match; give a narrower pattern",
                      LISTING_ENTRY_LIMIT);
    if (result == 0 && !has_only_changes && deletes_in_folder(fetch))
        result = prune(fetch, listing, error);
    return result;
}
