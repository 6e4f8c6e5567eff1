/* Removes the copies of what the server is known not to have. A name that is not listed is known to
 * be gone only while its origin, the folder, disk or server that it came from, is being served. */
#include "files/mirror/delete.h"

#include "base/address.h"
#include "base/text.h"
#include "files/mirror/copies.h"
#include "files/mirror/folders.h"
#include "files/mirror/label.h"
#include "files/mirror/progress.h"
#include "files/mirror/remove.h"
#include "files/mirror/renames.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is known of the source of a copy. Only SOURCE_GONE allows deleting it. */
enum source_state {
    SOURCE_LISTED,
    SOURCE_UNREADABLE, /* the server cannot read it, and the listing reports that */
    SOURCE_UNKNOWN,    /* the copy's label cannot be read */
    SOURCE_OFFLINE,    /* its origin is not being served now */
    SOURCE_GONE
};

struct deletion {
    struct fetch *fetch;
    const struct listing *listing;
    bool has_only_changes;
    bool lists_files;      /* and not just datasets */
    struct listing absent; /* replaces the fetch's at the end */
    struct listing gone;   /* the copies to delete */
    size_t offline_count;
    struct path_text first_offline;
    struct error read_error;     /* the first failure to read the destination */
    struct path_text unreadable; /* the name that it concerns */
};

static const char *local_name(const struct fetch *fetch, const char *name)
{
    return fetch->destination.leaf != NULL ? fetch->destination.leaf : name;
}

static bool is_listed(const struct listing *listing, const struct entry *copy)
{
    if (stamp_is_folder(&copy->stamp))
        return fs_lists_folder(listing, copy->name);
    const struct entry *entry = fs_listing_find(listing, copy->name, strlen(copy->name));
    return entry != NULL && !stamp_is_folder(&entry->stamp) &&
           (entry->stamp.flags & ENTRY_GONE) == 0;
}

/* Whether the server has, or may have, a source for the copy that is not listed under its name. */
static bool has_other_source(const struct deletion *deletion, const struct entry *copy)
{
    const struct fetch *fetch = deletion->fetch;
    if (stamp_is_link(&copy->stamp)) {
        const struct entry *entry =
            fs_listing_find(&fetch->left_out, copy->name, strlen(copy->name));
        bool may_be_unreported = fetch_has(fetch, FABSYNC_FETCH_LINKS) && !fetch->has_mirroring &&
                                 !fs_lists_folder(deletion->listing, copy->name);
        return (entry != NULL && stamp_is_link(&entry->stamp)) || may_be_unreported;
    }
    if (fs_fetch_copy_is_taken(fetch, copy->name))
        return true;
    /* A source name that already has mapped characters is copied as it is. */
    char mapped[NAME_LIMIT + 1];
    return fetch->destination.maps_names && fs_name_to_windows(copy->name, mapped, sizeof mapped) &&
           is_listed(deletion->listing, &(struct entry){mapped, .stamp = copy->stamp});
}

/* What a listing says of the folders above a name. `mount` and `empty` are the innermost such. */
struct parents {
    bool have_fault; /* or the name itself has one */
    const struct entry *mount;
    const struct entry *empty;
};

static struct parents parents_of(const struct listing *listing, const char *name)
{
    struct parents parents = {0};
    for (size_t length = 0; name[length] != '\0';) {
        length += 1 + strcspn(name + length + 1, "/");
        const struct entry *entry = fs_listing_find(listing, name, length);
        if (entry == NULL)
            continue;
        parents.have_fault |= entry->fault != NULL;
        if (name[length] != '\0' && (entry->stamp.flags & ENTRY_MOUNT) != 0)
            parents.mount = entry;
        if (name[length] != '\0' && (entry->stamp.flags & ENTRY_EMPTY_FOLDER) != 0)
            parents.empty = entry;
    }
    return parents;
}

static bool is_origin_online(const struct fetch *fetch, uint64_t origin,
                             const struct parents *parents)
{
    const struct entry *mount = parents->mount;
    bool is_covered = mount != NULL && mount->stamp.origin != origin &&
                      origins_have_one_served_path(mount->stamp.origin, origin);
    return fs_origins_have(&fetch->origins, origin) && !is_covered;
}

/* For a copy whose origin is unknown. An empty folder at the server may be a mount point without
 * its disk, and a listing without files may come from a server that is still starting. */
static bool is_gone_without_origin(const struct deletion *deletion, const struct entry *last,
                                   const struct label *label, const struct parents *parents)
{
    const struct fetch *fetch = deletion->fetch;
    if (deletion->has_only_changes)
        return true;
    bool would_have_label = label->state == ATTRIBUTE_MISSING && fetch->origins.are_known;
    if (fetch->count == 0 || (!deletion->lists_files && !would_have_label) ||
        (last != NULL && (last->stamp.flags & FABSYNC_ENTRY_DATASET) != 0))
        return false;
    if (parents->empty == NULL)
        return true;
    uint64_t origin = fs_label_read(&fetch->destination, parents->empty->name).origin;
    return origin != 0 && origin == parents->empty->stamp.origin;
}

/* A link can have no label, so its folder's stands in. */
static struct label label_of_copy(const struct fetch *fetch, const struct entry *copy)
{
    size_t length = folder_length(copy->name);
    if (!stamp_is_link(&copy->stamp) || length == 0 || fetch->destination.leaf != NULL)
        return fs_label_read(&fetch->destination, local_name(fetch, copy->name));
    char folder[NAME_LIMIT + 1];
    (void)snprintf(folder, sizeof folder, "%.*s", (int)length - 1, copy->name);
    return fs_label_read(&fetch->destination, folder);
}

/* `last` is the name as it was last listed, or NULL. */
static enum source_state find_source_state(const struct deletion *deletion,
                                           const struct entry *copy, const struct entry *last)
{
    const struct fetch *fetch = deletion->fetch;
    if (is_listed(deletion->listing, copy) || has_other_source(deletion, copy))
        return SOURCE_LISTED;
    struct parents parents = parents_of(deletion->listing, copy->name);
    if (parents.have_fault)
        return SOURCE_UNREADABLE;
    struct label label = label_of_copy(fetch, copy);
    uint64_t origin = last != NULL && last->stamp.origin != 0 ? last->stamp.origin : label.origin;
    if (origin == 0 && label.state == ATTRIBUTE_UNREADABLE)
        return SOURCE_UNKNOWN;
    bool is_gone = origin != 0 && fetch->origins.are_known
                       ? is_origin_online(fetch, origin, &parents)
                       : is_gone_without_origin(deletion, last, &label, &parents);
    return is_gone ? SOURCE_GONE : SOURCE_OFFLINE;
}

/* Only root may read lost+found, and no fetch puts anything there. */
static void record_unreadable(struct deletion *deletion, const char *name, const char *cause)
{
    if (deletion->read_error.code != 0 || strcmp(name, "lost+found") == 0)
        return;
    deletion->unreadable = fs_path_text(name);
    fs_error_set(&deletion->read_error, FABSYNC_EIO,
                 "cannot tell whether to remove %.100s%.100s: %.200s; make it readable, or remove "
                 "it yourself",
                 deletion->fetch->destination.shown, name, cause);
}

static int classify(struct deletion *deletion, const struct entry *copy, const struct entry *last,
                    struct error *error)
{
    enum source_state state = find_source_state(deletion, copy, last);
    if (state == SOURCE_LISTED)
        return 0;
    if (state == SOURCE_UNKNOWN)
        record_unreadable(deletion, copy->name, "its label cannot be read");
    if (state == SOURCE_OFFLINE && deletion->offline_count++ == 0)
        deletion->first_offline = fs_path_text(copy->name);
    int result = state == SOURCE_GONE
                     ? fs_listing_add(&deletion->gone, copy->name, NULL, &copy->stamp, error)
                     : 0;
    /* A name that is gone is remembered too, since max_delete may keep its copy. */
    if (result != 0 || last == NULL)
        return result;
    return fs_listing_add(&deletion->absent, last->name, NULL, &last->stamp, error);
}

/* ---- Finding the copies to delete ---- */

static int classify_destination(struct deletion *deletion, const struct listing *absent,
                                struct error *error)
{
    struct listing copies = {0};
    int result = fs_fetch_list_copies(deletion->fetch, 0, &copies, error);
    if (result == 0)
        fs_renames_search_in(deletion->fetch, &copies);
    for (size_t i = 0; result == 0 && i < copies.count; i++) {
        const struct entry *copy = &copies.entries[i];
        if (fs_basis_folder_has_name(copy->name) ||
            (entry_is_partial(copy) && fetch_is_dry(deletion->fetch)))
            continue;
        deletion->fetch->has_partials |= entry_is_partial(copy);
        if (entry_is_partial(copy))
            fs_remove_partial_in_the_way(deletion->fetch, deletion->listing, copy);
        else if (!fs_filter_takes(&deletion->fetch->filter, copy))
            continue;
        else if (copy->fault != NULL)
            record_unreadable(deletion, copy->name, copy->fault);
        else
            result = classify(deletion, copy,
                              fs_listing_find(absent, copy->name, strlen(copy->name)), error);
    }
    fs_listing_free(&copies);
    return result;
}

static bool has_copy(const struct fetch *fetch, const struct entry *entry)
{
    const struct destination_folder *destination = &fetch->destination;
    struct folder folder;
    struct leaf leaf;
    struct facts facts;
    struct error ignored;
    const char *name = fs_destination_name(destination, entry->name, &ignored);
    if (name == NULL ||
        fs_destination_enter_parent(destination, name, &folder, &leaf, &ignored) != 0)
        return false;
    int result = fs_destination_look(destination, &folder, leaf.text, NULL, &facts, &ignored);
    fs_folder_close(&folder);
    return result == 0 && (facts.kind == KIND_FOLDER) == stamp_is_folder(&entry->stamp);
}

static int classify_names(struct deletion *deletion, const struct listing *names,
                          struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < names->count; i++)
        if (has_copy(deletion->fetch, &names->entries[i]))
            result = classify(deletion, &names->entries[i], &names->entries[i], error);
    return result;
}

/* Names that `to` has already keep their stamps. */
static int add_names(struct listing *to, const struct listing *from, struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < from->count; i++)
        result = fs_listing_add(to, from->entries[i].name, NULL, &from->entries[i].stamp, error);
    fs_listing_sort(to);
    return result;
}

static int find_gone(struct deletion *deletion, struct listing *vanished, struct error *error)
{
    struct fetch *fetch = deletion->fetch;
    int result = deletion->has_only_changes ? classify_names(deletion, vanished, error)
                                            : add_names(vanished, &fetch->absent, error);
    if (result != 0)
        return result;
    if (deletion->has_only_changes)
        return add_names(&deletion->absent, &fetch->absent, error);
    return fetch->destination.leaf != NULL ? classify_names(deletion, vanished, error)
                                           : classify_destination(deletion, vanished, error);
}

/* ---- Refusing or deleting ---- */

static void report_refusal(struct deletion *deletion, int64_t limit)
{
    struct fetch *fetch = deletion->fetch;
    struct error refusal = {0};
    const char *name = deletion->first_offline.text;
    if (fetch->is_over_max_delete && deletion->gone.count > 0) {
        name = deletion->gone.entries[0].name;
        fs_error_set(&refusal, FABSYNC_ETOOBIG,
                     "nothing was removed: the server no longer has %.200s (%zu in all), and the "
                     "limit is %" PRId64 "; if that is right, raise max_delete (--max-delete)",
                     name, deletion->gone.count, MAX(limit, 0));
    } else if (deletion->read_error.code != 0) {
        name = deletion->unreadable.text;
        refusal = deletion->read_error;
    } else if (deletion->offline_count > 0) {
        fs_error_set(&refusal, FABSYNC_EIO,
                     "kept %.200s (%zu in all): the folder, disk or dataset that it came from is "
                     "not on offer now; mount or publish that again, or remove the copies yourself",
                     name, deletion->offline_count);
    } else if (deletion->has_only_changes) {
        return;
    }
    if (refusal.code != 0 && strcmp(refusal.text, fetch->last_delete_error.text) != 0)
        fs_fetch_report(fetch, FABSYNC_PROGRESS_FAILED, name, 0, &refusal);
    fetch->last_delete_error = refusal;
}

static void remove_gone(const struct deletion *deletion, const char *name)
{
    struct fetch *fetch = deletion->fetch;
    if (fetch_is_dry(fetch)) {
        fs_fetch_report(fetch, FABSYNC_PROGRESS_REMOVED, name, 0, NULL);
        return;
    }
    struct error error;
    int result = fs_remove_name(fetch, local_name(fetch, name), &error);
    if (result == 0 && !deletion->has_only_changes && fetch->destination.leaf == NULL)
        fs_remove_empty_parents(fetch, deletion->listing, name);
    if (result != FABSYNC_ENOENT)
        fs_fetch_report(fetch, result == 0 ? FABSYNC_PROGRESS_REMOVED : FABSYNC_PROGRESS_FAILED,
                        name, 0, result == 0 ? NULL : &error);
}

static void remove_all_gone(struct deletion *deletion)
{
    struct fetch *fetch = deletion->fetch;
    int64_t limit = fetch->remote->options.max_delete;
    bool was_over = fetch->is_over_max_delete && deletion->has_only_changes;
    fetch->is_over_max_delete =
        was_over || (limit != 0 && deletion->gone.count > (uint64_t)MAX(limit, 0));
    /* Only a full listing can count the copies that are waiting to be removed. */
    if (was_over)
        return;
    report_refusal(deletion, limit);
    for (size_t i = 0; !fetch->is_over_max_delete && i < deletion->gone.count; i++)
        remove_gone(deletion, deletion->gone.entries[i].name);
}

int fs_fetch_delete(struct fetch *fetch, const struct listing *listing, bool has_only_changes,
                    struct listing *vanished, struct error *error)
{
    if (!fetch_has(fetch, FABSYNC_FETCH_DELETE) || fetch->destination.path == NULL ||
        (has_only_changes && vanished->count == 0))
        return 0;
    struct deletion deletion = {fetch, listing, has_only_changes};
    for (size_t i = 0; i < fetch->count && !deletion.lists_files; i++)
        deletion.lists_files = (fetch->items[i]->listed.flags & FABSYNC_ENTRY_DATASET) == 0;
    int result = find_gone(&deletion, vanished, error);
    if (result == 0) {
        remove_all_gone(&deletion);
        fs_listing_free(&fetch->absent);
        fetch->absent = deletion.absent;
    } else {
        fs_listing_free(&deletion.absent);
    }
    if (fetch_is_dry(fetch) && !fetch->is_over_max_delete) {
        fs_listing_sort(&deletion.gone);
        fetch->would_remove = deletion.gone;
    } else {
        fs_listing_free(&deletion.gone);
    }
    fs_fetch_restore_read_only(fetch);
    return result;
}
