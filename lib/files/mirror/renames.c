/* Matches due files with copies under other names, in a table that is sorted by size and time. */
#include "files/mirror/renames.h"

#include "base/text.h"
#include "files/mirror/attributes.h"
#include "files/mirror/copies.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The search looks at this many names of the destination, and at more for each item. So a small
 * fetch into a huge folder stays quick. */
#define SEARCH_NAMES 10000
#define SEARCH_NAMES_PER_ITEM 4

struct basis_key {
    uint64_t size;
    int64_t ticks; /* the modification time, as finely as every system stores it */
    const char *name;
};

/* A copy that does not match the source of its own name. */
struct rename_basis {
    struct basis_key key; /* borrows its name, and is valid only during the search */
    char *name;           /* NULL unless an item uses it */
    struct item *owner;   /* the item that will replace it, or NULL */
    bool is_linked;       /* in the basis folder, under its index in the table */
    /* The items that have yet to release it. The owner is one, because removing the link changes
     * the copy's version, which the owner's download would take for another program's write. */
    atomic_size_t users;
};

static struct basis_key key_of(uint64_t size, int64_t modified_ns, const char *name)
{
    return (struct basis_key){size, modified_ns / WINDOWS_TICK, name};
}

static bool have_one_size_and_time(const struct basis_key *a, const struct basis_key *b)
{
    return a->size == b->size && a->ticks == b->ticks;
}

/* ---- The table ---- */

static size_t common_suffix(const char *a, const char *b)
{
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    size_t common = 0;
    while (common < MIN(a_length, b_length) && a[a_length - 1 - common] == b[b_length - 1 - common])
        common++;
    return common;
}

static int byte_before_suffix(const char *name, size_t suffix)
{
    size_t length = strlen(name);
    return suffix < length ? (uint8_t)name[length - 1 - suffix] : 0;
}

/* Names are compared from their ends, so that those that end alike are neighbours. */
static int compare_keys(const struct basis_key *a, const struct basis_key *b)
{
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    if (a->ticks != b->ticks)
        return a->ticks < b->ticks ? -1 : 1;
    size_t common = common_suffix(a->name, b->name);
    return byte_before_suffix(a->name, common) - byte_before_suffix(b->name, common);
}

static int compare_bases(const void *a, const void *b)
{
    return compare_keys(&((const struct rename_basis *)a)->key,
                        &((const struct rename_basis *)b)->key);
}

/* Of the copies with the key's size and time, the one whose name ends most like the key's. That
 * pairs the files of a renamed folder, even if they all have one size and time. */
static struct rename_basis *find_basis(const struct renames *renames, struct basis_key key)
{
    size_t low = 0;
    for (size_t high = renames->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(&renames->bases[middle].key, &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct rename_basis *best = NULL;
    for (size_t i = low > 0 ? low - 1 : 0; i <= low && i < renames->count; i++) {
        struct rename_basis *basis = &renames->bases[i];
        if (have_one_size_and_time(&basis->key, &key) &&
            (best == NULL ||
             common_suffix(basis->key.name, key.name) > common_suffix(best->key.name, key.name)))
            best = basis;
    }
    return best;
}

/* The key of an up-to-date copy of the item, and that of one that was appended to. */
static struct basis_key exact_key(const struct item *item)
{
    return key_of(item->listed.size, item->listed.modified_ns, item->name);
}

static struct basis_key backdated_key(const struct item *item)
{
    struct basis_key key = exact_key(item);
    key.ticks -= UNVERIFIED_BACKDATING / WINDOWS_TICK;
    return key;
}

static bool matches_item(const struct basis_key *key, const struct item *item)
{
    struct basis_key exact = exact_key(item);
    struct basis_key backdated = backdated_key(item);
    return have_one_size_and_time(key, &exact) || have_one_size_and_time(key, &backdated);
}

static bool may_be_basis(const struct fetch *fetch, const struct entry *copy)
{
    return copy->stamp.size > 0 && fs_filter_takes(&fetch->filter, copy) &&
           !stamp_is_link(&copy->stamp) &&
           fs_destination_fault(&fetch->destination, copy->name) == NULL;
}

/* Sets `has_copy` for each item whose own copy matches it, and puts other copies in the table. */
static void fill_table(struct fetch *fetch, const struct listing *copies, bool *has_copy)
{
    struct renames *renames = &fetch->renames;
    for (size_t i = 0; i < copies->count; i++) {
        const struct entry *copy = &copies->entries[i];
        struct basis_key key = key_of(copy->stamp.size, copy->stamp.modified_ns, copy->name);
        struct item **owner = fs_fetch_find_item(fetch, copy->name);
        if (owner != NULL && matches_item(&key, *owner))
            has_copy[owner - fetch->items] = true;
        else if (may_be_basis(fetch, copy))
            renames->bases[renames->count++] =
                (struct rename_basis){key, .owner = owner != NULL ? *owner : NULL};
    }
    qsort(renames->bases, renames->count, sizeof *renames->bases, compare_bases);
}

/* ---- Giving items their bases ---- */

static bool enter_parent(const struct fetch *fetch, const char *name, struct folder *parent,
                         struct leaf *leaf)
{
    struct error ignored;
    return fs_destination_enter_parent(&fetch->destination, name, parent, leaf, &ignored) == 0;
}

static void assign_basis(const struct renames *renames, struct item *item)
{
    if (item->due_at == NEVER || (item->listed.flags & FABSYNC_ENTRY_DATASET) != 0)
        return;
    struct rename_basis *basis = find_basis(renames, exact_key(item));
    if (basis == NULL)
        basis = find_basis(renames, backdated_key(item));
    if (basis == NULL)
        return;
    if (basis->name == NULL && (basis->name = fs_text_duplicate(basis->key.name)) == NULL)
        return;
    item->basis = basis;
    basis->users++;
    /* The basis lasts only until the next listing, so a throttled item must not wait. */
    item->due_at = 0;
}

static bool needs_link(const struct fetch *fetch, const struct rename_basis *basis)
{
    return basis->users > 0 && (basis->owner != NULL || fetch_has(fetch, FABSYNC_FETCH_DELETE));
}

static void link_basis(const struct fetch *fetch, size_t index)
{
    struct rename_basis *basis = &fetch->renames.bases[index];
    struct folder parent;
    struct leaf leaf;
    basis->is_linked = enter_parent(fetch, basis->name, &parent, &leaf) && !fetch_is_dry(fetch) &&
                       fs_basis_folder_link(&fetch->renames.folder, index, &parent, leaf.text);
    fs_folder_close(&parent);
    if ((basis->is_linked || fetch_is_dry(fetch)) && basis->owner != NULL) {
        basis->owner->copy_as_basis = basis;
        basis->users++;
    }
}

/* Links the bases that may be removed or replaced before they are read. */
static void link_bases(struct fetch *fetch)
{
    struct renames *renames = &fetch->renames;
    for (size_t i = 0; i < renames->count; i++) {
        if (!needs_link(fetch, &renames->bases[i]))
            continue;
        if (renames->folder.folder.shown == NULL && !fetch_is_dry(fetch) &&
            !fs_basis_folder_make(&renames->folder, &fetch->destination))
            return;
        link_basis(fetch, i);
    }
}

static void match(struct fetch *fetch, const struct listing *copies)
{
    struct renames *renames = &fetch->renames;
    if (copies->count == 0)
        return;
    renames->bases = malloc(copies->count * sizeof *renames->bases);
    if (renames->bases == NULL)
        return;
    bool *has_copy = calloc(fetch->count, sizeof *has_copy);
    if (has_copy == NULL)
        return;
    fill_table(fetch, copies, has_copy);
    for (size_t i = 0; i < fetch->count; i++)
        if (!has_copy[i])
            assign_basis(renames, fetch->items[i]);
    free(has_copy);
    link_bases(fetch);
}

/* ---- Finding the copies ---- */

static void add_copy(const struct fetch *fetch, const char *name, struct listing *copies)
{
    if (fs_destination_fault(&fetch->destination, name) != NULL)
        return;
    struct folder parent;
    struct facts facts;
    struct error ignored;
    struct leaf leaf;
    if (enter_parent(fetch, name, &parent, &leaf) &&
        fs_folder_look(&parent, leaf.text, &facts, &ignored) == 0 && facts.kind == KIND_FILE) {
        struct entry_stamp stamp = fs_stamp_of(&facts);
        fs_listing_add(copies, name, NULL, &stamp, &ignored);
    }
    fs_folder_close(&parent);
}

/* A rename changes both of its names, so no other copy needs a look. */
static void match_changes(struct fetch *fetch, const struct listing *changes)
{
    struct listing copies = {0};
    for (size_t i = 0; i < changes->count; i++)
        if (!stamp_is_folder(&changes->entries[i].stamp))
            add_copy(fetch, changes->entries[i].name, &copies);
    match(fetch, &copies);
    fs_listing_free(&copies);
}

void fs_renames_begin(struct fetch *fetch, const struct listing *listing, bool has_only_changes)
{
    if (fetch->destination.path == NULL || fetch->destination.leaf != NULL)
        return;
    if (!has_only_changes && !fetch_is_dry(fetch))
        fs_basis_folder_remove_stale(&fetch->destination);
    if (fetch->count == 0)
        return;
    if (!has_only_changes)
        fetch->renames.needs_search = true;
    else if (listing->count > 1)
        match_changes(fetch, listing);
}

void fs_renames_search_in(struct fetch *fetch, const struct listing *copies)
{
    if (fetch->renames.needs_search)
        match(fetch, copies);
    fetch->renames.needs_search = false;
}

void fs_renames_search(struct fetch *fetch)
{
    if (!fetch->renames.needs_search)
        return;
    struct listing copies = {0};
    struct error ignored;
    /* A listing that was cut short is still of use. */
    fs_fetch_list_copies(fetch, SEARCH_NAMES + SEARCH_NAMES_PER_ITEM * fetch->count, &copies,
                         &ignored);
    fs_renames_search_in(fetch, &copies);
    fs_listing_free(&copies);
}

void fs_renames_end(struct fetch *fetch)
{
    struct renames *renames = &fetch->renames;
    for (size_t i = 0; renames->count > 0 && i < fetch->count; i++)
        fetch->items[i]->basis = fetch->items[i]->copy_as_basis = NULL;
    for (size_t i = 0; i < renames->count; i++)
        free(renames->bases[i].name);
    free(renames->bases);
    fs_basis_folder_remove(&renames->folder, &fetch->destination);
    *renames = (struct renames){0};
}

/* ---- Using a basis ---- */

static size_t index_of(const struct fetch *fetch, const struct rename_basis *basis)
{
    return (size_t)(basis - fetch->renames.bases);
}

static bool open_basis(const struct fetch *fetch, const struct rename_basis *basis,
                       struct file *file)
{
    if (basis->is_linked)
        return fs_basis_folder_open(&fetch->renames.folder, index_of(fetch, basis), file);
    struct folder parent;
    struct error ignored;
    struct leaf leaf;
    bool is_open = enter_parent(fetch, basis->name, &parent, &leaf) &&
                   fs_folder_open_file(&parent, leaf.text, USE_READ, file, &ignored) == 0;
    fs_folder_close(&parent);
    return is_open;
}

/* A basis without a link may have been replaced since the search. */
static bool is_still_basis(const struct file *file, const struct item *item)
{
    struct facts facts;
    struct error ignored;
    if (fs_file_facts(file, &facts, &ignored) != 0 || facts.kind != KIND_FILE)
        return false;
    struct basis_key key = key_of(facts.size, facts.modified_ns, item->name);
    return matches_item(&key, item);
}

bool fs_renamed_open(const struct fetch *fetch, const struct item *item, struct file *file)
{
    if (item->basis == NULL || !open_basis(fetch, item->basis, file))
        return false;
    if (is_still_basis(file, item))
        return true;
    fs_file_close(file);
    return false;
}

static void release(const struct fetch *fetch, struct rename_basis *basis)
{
    if (basis != NULL && --basis->users == 0 && basis->is_linked)
        fs_basis_folder_unlink(&fetch->renames.folder, index_of(fetch, basis));
}

void fs_renames_release(const struct fetch *fetch, struct item *item)
{
    release(fetch, item->basis);
    release(fetch, item->copy_as_basis);
    item->basis = item->copy_as_basis = NULL;
}
