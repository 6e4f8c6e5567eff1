/* Walks a served path for the names that match. */
#include "files/server/served_path.h"

#include "base/address.h"
#include "base/text.h"
#include "files/server/origins.h"

#include <stdlib.h>
#include <string.h>

struct walk {
    const struct served_path *served;
    const struct name_search *search;
    struct error *error;
    int result;         /* a failure that ends the whole walk */
    struct error fault; /* a failure that affects only one name */
    size_t folders;
    size_t names;
    size_t offered;  /* names so far, without the left-out ones; a folder with any is listed */
    uint64_t origin; /* the served path's */
    bool has_mounts;
    size_t links; /* how many of the parts of `name` may be links */
    char name[NAME_LIMIT + LEAF_LIMIT + 2];
    char printable[NAME_LIMIT + 1];
};

struct level {
    struct walk *walk;
    const struct level *parent;
    struct folder folder;
    struct facts facts;
    size_t depth;
    size_t prefix_length;
    bool is_empty;
    uint64_t origin;
};

static bool has_extra(const struct walk *walk, unsigned extra)
{
    return (walk->search->listing->extras & extra) != 0;
}

static void add(struct walk *walk, const char *name, const char *fault, struct entry_stamp stamp)
{
    walk->offered += (stamp.flags & ENTRY_LEFT_OUT) == 0;
    if (walk->result == 0)
        walk->result = fs_listing_add(walk->search->listing, name, fault, &stamp, walk->error);
}

/* The origin of `walk->name`. */
static uint64_t find_origin(struct walk *walk)
{
    if (!walk->has_mounts)
        return walk->origin;
    char buffer[NAME_LIMIT + 1];
    char *path = fs_text_join(walk->served->path, fs_name_on_disk(walk->name, buffer), "");
    if (path == NULL) {
        walk->result = FAIL_NO_MEMORY(walk->error);
        return 0;
    }
    char *target = NULL;
    struct error ignored;
    bool is_resolved = walk->links > 0 && fs_path_resolve(path, &target, &ignored) == 0;
    uint64_t origin =
        fs_origin_of_path(walk->search->mounts, walk->served, is_resolved ? target : path);
    free(target);
    free(path);
    return origin;
}

/* A folder has no size or time, as in release 1.0. */
static void add_folder(struct walk *walk, const struct facts *facts, uint64_t origin,
                       uint32_t flags)
{
    struct entry_stamp stamp = fs_stamp_of(facts);
    stamp.flags = (stamp.flags & ENTRY_MODELESS) | ENTRY_DETAILED | ENTRY_FOLDER | flags;
    stamp.size = 0;
    stamp.modified_ns = 0;
    stamp.origin = origin;
    add(walk, walk->name, NULL, stamp);
}

static void add_fault(struct walk *walk, const char *fault)
{
    bool is_valid =
        strlen(walk->name) <= NAME_LIMIT && fs_text_is_valid(walk->name, strlen(walk->name));
    fs_text_copy(walk->printable, sizeof walk->printable, walk->name);
    add(walk, is_valid ? walk->name : walk->printable, fault, (struct entry_stamp){0});
}

/* A file that is gone since its folder was read is not at fault. */
static void add_fault_unless_gone(struct walk *walk, int result)
{
    if (result != 0 && result != FABSYNC_ENOENT)
        add_fault(walk, walk->fault.text);
}

/* A file that cannot be opened is listed all the same, and says why when it is read. */
static void add_file(struct walk *walk, const struct folder *folder, const char *leaf,
                     struct facts facts)
{
    int result = 0;
    if (walk->search->tests_locks) {
        struct file file;
        result = fs_folder_open_file(folder, leaf, USE_READ, &file, &walk->fault);
        if (result == 0)
            result = fs_file_share(&file, false, &walk->fault);
        /* Its writer may have finished since it was looked at. */
        if (result == 0)
            result = fs_file_facts(&file, &facts, &walk->fault);
        fs_file_close(&file);
    }
    struct entry_stamp stamp = fs_stamp_of(&facts);
    /* A dry run opens only the files that are marked so, to learn why they cannot be read. */
    bool is_busy = result == FABSYNC_EBUSY || (result != 0 && has_extra(walk, LISTING_LEFT_OUT));
    stamp.flags |= is_busy ? FABSYNC_ENTRY_BUSY : 0;
    stamp.flags |= facts.kind == KIND_LINK ? ENTRY_LINK : 0;
    stamp.flags |= walk->search->mounts != NULL ? ENTRY_DETAILED : 0;
    stamp.origin = find_origin(walk);
    add(walk, walk->name, NULL, stamp);
}

static void add_link(struct walk *walk, const struct folder *folder, const char *leaf,
                     const struct facts *facts)
{
    char *target = walk->printable;
    int result =
        fs_folder_read_symbolic_link(folder, leaf, target, sizeof walk->printable, &walk->fault);
    if (result == 0 && (*target == '\0' || !fs_text_is_valid(target, strlen(target))))
        result = FAIL(&walk->fault, FABSYNC_EIO, "its target is not valid UTF-8; rename that");
    add_fault_unless_gone(walk, result);
    if (result != 0)
        return;
    struct entry_stamp stamp = fs_stamp_of(facts);
    stamp.flags = ENTRY_LINK | (walk->search->mounts != NULL ? ENTRY_DETAILED : 0U);
    stamp.size = 0;
    stamp.origin = find_origin(walk);
    add(walk, walk->name, target, stamp);
}

static void add_left_out(struct walk *walk, uint32_t flags)
{
    if (!has_extra(walk, LISTING_LEFT_OUT) ||
        !fs_pattern_matches(walk->search->pattern, walk->name))
        return;
    bool is_valid = fs_name_check(walk->name, strlen(walk->name), &walk->fault) == 0;
    fs_text_copy(walk->printable, sizeof walk->printable, walk->name);
    add(walk, is_valid ? walk->name : walk->printable, NULL,
        (struct entry_stamp){.flags = ENTRY_LEFT_OUT | flags});
}

static int on_entry(void *context, const char *leaf);

/* Takes over the level's folder. */
static int read_level(struct level *level)
{
    struct walk *walk = level->walk;
    level->prefix_length = strlen(walk->name);
    level->is_empty = true;
    int result = fs_folder_read(&level->folder, on_entry, level, &walk->fault);
    fs_folder_close(&level->folder);
    walk->name[level->prefix_length] = '\0';
    return result;
}

static bool is_a_loop(const struct level *level, const struct facts *facts)
{
    for (; level != NULL; level = level->parent)
        if (level->facts.identity == facts->identity && level->facts.device == facts->device)
            return true;
    return false;
}

static void enter(const struct level *parent, const struct folder *folder, const char *leaf,
                  const struct facts *facts)
{
    struct walk *walk = parent->walk;
    struct level level = {walk, parent, .facts = *facts, .depth = parent->depth + 1};
    if (level.depth > SEARCH_DEPTH_LIMIT) {
        add_fault(walk, "it lies in too many folders");
        return;
    }
    /* Links can multiply a few folders without end. */
    if (++walk->folders > LISTING_ENTRY_LIMIT) {
        walk->result =
            FAIL(walk->error, FABSYNC_ETOOBIG,
                 "there are more than %d folders; give a narrower pattern", LISTING_ENTRY_LIMIT);
        return;
    }
    level.origin = find_origin(walk);
    size_t offered = walk->offered;
    int result = fs_folder_enter(folder, leaf, &level.folder, &walk->fault);
    if (result == 0)
        result = read_level(&level);
    if (walk->result != 0)
        return;
    add_fault_unless_gone(walk, result);
    if (result != 0)
        return;
    bool is_empty = level.is_empty && walk->search->wants_empty_folders;
    uint32_t flags =
        (is_empty ? ENTRY_EMPTY_FOLDER : 0U) | (level.origin != parent->origin ? ENTRY_MOUNT : 0U);
    if (walk->search->mounts != NULL && (flags != 0 || walk->offered > offered))
        add_folder(walk, facts, level.origin, flags);
    else if (is_empty && fs_pattern_matches(walk->search->pattern, walk->name))
        add(walk, walk->name, NULL, (struct entry_stamp){.flags = ENTRY_EMPTY_FOLDER});
}

static void consider(const struct level *level, const struct folder *folder, const char *leaf,
                     const struct facts *facts)
{
    struct walk *walk = level->walk;
    struct pattern *pattern = walk->search->pattern;
    bool is_wanted = facts->kind == KIND_FOLDER
                         ? fs_pattern_enters(pattern, walk->name)
                         : facts->kind != KIND_OTHER && fs_pattern_matches(pattern, walk->name);
    if (facts->kind == KIND_OTHER)
        add_left_out(walk, 0);
    if (!is_wanted)
        return;
    if (fs_name_check(walk->name, strlen(walk->name), &walk->fault) != 0)
        add_fault(walk, walk->fault.text);
    else if (facts->kind == KIND_LINK && has_extra(walk, LISTING_LINKS))
        add_link(walk, folder, leaf, facts);
    else if (facts->kind != KIND_FOLDER)
        add_file(walk, folder, leaf, *facts);
    else
        enter(level, folder, leaf, facts);
}

/* Finds `walk->name` in a served folder, and follows no link. So the place may be a link. */
static int find_literally(struct walk *walk, struct place *place)
{
    *place = (struct place){0};
    if (fs_name_fault(walk->name, fs_file_system.has_windows_names) != NULL)
        return FABSYNC_ENOENT;
    return fs_place_find_literally(walk->served->path, walk->name, place, &walk->fault);
}

/* A served path that is one file is followed in any case, since the user named it. */
static int find(struct walk *walk, struct place *place)
{
    return has_extra(walk, LISTING_LINKS) && walk->served->name == NULL
               ? find_literally(walk, place)
               : fs_served_path_find(walk->served, walk->name, place, &walk->fault);
}

/* While a folder is read, only its links are looked up. */
static bool is_a_link(const struct level *level)
{
    if (level->folder.shown != NULL)
        return true;
    struct walk *walk = level->walk;
    struct place place;
    if (walk->served->name != NULL || find_literally(walk, &place) != 0)
        return false;
    fs_folder_close(&place.folder);
    return place.facts.kind == KIND_LINK;
}

static void look_up(const struct level *level)
{
    struct walk *walk = level->walk;
    struct place place;
    int result = find(walk, &place);
    bool is_absent = result == FABSYNC_ENOENT || (result == 0 && is_a_loop(level, &place.facts));
    if (is_absent && has_extra(walk, LISTING_LEFT_OUT) && is_a_link(level))
        add_left_out(walk, ENTRY_LINK);
    if (result == 0) {
        bool may_have_followed = !has_extra(walk, LISTING_LINKS) || walk->served->name != NULL;
        walk->links += may_have_followed;
        if (!is_absent)
            consider(level, &place.folder, place.leaf, &place.facts);
        walk->links -= may_have_followed;
        fs_folder_close(&place.folder);
    }
    add_fault_unless_gone(walk, result);
}

static int on_entry(void *context, const char *leaf)
{
    struct level *level = context;
    struct walk *walk = level->walk;
    bool was_empty = level->is_empty;
    size_t offered = walk->offered;
    level->is_empty = false;
    char *end = walk->name + level->prefix_length;
    if (level->prefix_length > 0)
        *end++ = '/';
    if (!has_extra(walk, LISTING_MAPPED_NAMES) || !fs_name_from_windows(leaf, end, LEAF_LIMIT)) {
        size_t length = MIN(strlen(leaf), LEAF_LIMIT);
        memcpy(end, leaf, length);
        end[length] = '\0';
    }
    if (atomic_load(walk->search->abandoned))
        return walk->result = FAIL(walk->error, FABSYNC_ECLOSED, "the reader has left");
    if (walk->search->name_limit != 0 && ++walk->names > walk->search->name_limit)
        return walk->result = FAIL(walk->error, FABSYNC_ETOOBIG, "there are too many names");
    /* A mirror makes a folder even if all that is in it is excluded. */
    walk->offered += fs_pattern_excludes(walk->search->pattern, walk->name, true);
    bool is_literal = walk->search->is_literal;
    if ((!is_literal && fs_is_partial_leaf(leaf)) ||
        (!fs_pattern_matches(walk->search->pattern, walk->name) &&
         !fs_pattern_enters(walk->search->pattern, walk->name)))
        return 0;
    struct facts facts;
    int result = fs_folder_look(&level->folder, leaf, &facts, &walk->fault);
    bool follows =
        result == 0 && facts.kind == KIND_LINK && !is_literal && !has_extra(walk, LISTING_LINKS);
    if (result != 0)
        add_fault_unless_gone(walk, result);
    else if (follows)
        look_up(level);
    else
        consider(level, &level->folder, leaf, &facts);
    /* A folder of links that lead out is mirrored as an empty one. */
    if (follows && walk->offered == offered)
        level->is_empty = was_empty;
    return walk->result;
}

/* Adds the folders above a name that is looked up directly. Leaves the last one's origin in
 * `level`. */
static void add_parents(struct level *level)
{
    struct walk *walk = level->walk;
    walk->links++;
    bool is_folder = true;
    for (char *slash = walk->name; is_folder && (slash = strchr(slash, '/')) != NULL;
         *slash++ = '/') {
        *slash = '\0';
        struct place place = {0};
        is_folder = fs_name_check(walk->name, strlen(walk->name), &walk->fault) == 0 &&
                    find(walk, &place) == 0 && place.facts.kind == KIND_FOLDER;
        fs_folder_close(&place.folder);
        if (!is_folder)
            continue;
        uint64_t origin = find_origin(walk);
        add_folder(walk, &place.facts, origin, origin != level->origin ? ENTRY_MOUNT : 0U);
        level->origin = origin;
    }
    walk->links--;
}

int fs_served_path_search(const struct served_path *served, const char *name,
                          const struct name_search *search, struct error *error)
{
    name = name != NULL ? name : served->name;
    if (served->name != NULL &&
        (strcmp(name, served->name) != 0 || !fs_pattern_matches(search->pattern, name)))
        return 0;
    struct walk walk = {served, search, error};
    if (search->mounts != NULL)
        walk.origin = fs_origin_of_served_path(search->mounts, served, &walk.has_mounts);
    struct level root = {&walk, .origin = walk.origin};
    if (served->name == NULL && fs_served_folder_facts(served, &root.facts, error) != 0)
        return FABSYNC_EIO;
    if (name != NULL) {
        memcpy(walk.name, name, MIN(strlen(name), NAME_LIMIT + 1));
        if (search->mounts != NULL)
            add_parents(&root);
        look_up(&root);
        return walk.result;
    }
    int result = fs_folder_open(&root.folder, served->path, "", &walk.fault);
    if (result == 0)
        result = read_level(&root);
    return walk.result != 0 || result == 0 ? walk.result
                                           : FAIL(error, FABSYNC_EIO, "%s", walk.fault.text);
}
