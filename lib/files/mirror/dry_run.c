/* A dry run sees the destination as it is, less the copies that it would have removed. */
#include "files/mirror/dry_run.h"

#include "base/address.h"
#include "files/mirror/download/download.h"
#include "files/mirror/folders.h"
#include "files/server/served_path.h"

/* An entry would not be removed. It stops the reading of its folder. */
#define STAYS 1

struct clearing {
    const struct fetch *fetch;
    char name[NAME_LIMIT + 1];
};

struct level {
    struct clearing *clearing;
    const struct folder *folder;
    size_t prefix_length; /* of the folder's name, with its slash */
    size_t depth;
    const char *only; /* unless it is NULL, only leaves that are this in some case count */
    bool has_removals;
};

static bool are_equal_but_for_case(const char *a, const char *b)
{
    for (; *a != '\0' && *b != '\0'; a++, b++) {
        int lower = *a | ('a' - 'A');
        if (*a != *b && (lower < 'a' || lower > 'z' || lower != (*b | ('a' - 'A'))))
            return false;
    }
    return *a == *b;
}

static int check_leaf(void *context, const char *leaf);

static bool would_be_emptied(struct level level)
{
    struct error ignored;
    return fs_folder_read(level.folder, check_leaf, &level, &ignored) == 0 && level.has_removals;
}

static int check_leaf(void *context, const char *leaf)
{
    struct level *level = context;
    const struct fetch *fetch = level->clearing->fetch;
    char *name = level->clearing->name;
    if (level->only != NULL && !are_equal_but_for_case(leaf, level->only))
        return 0;
    /* It leaves room for a slash. */
    size_t room = NAME_LIMIT - MIN(level->prefix_length, NAME_LIMIT);
    if (strlen(leaf) >= room)
        return STAYS;
    char *end = name + level->prefix_length;
    if (!fetch->destination.maps_names || !fs_name_from_windows(leaf, end, room))
        memcpy(end, leaf, strlen(leaf) + 1);
    size_t length = strlen(name);
    level->has_removals = true;
    if (fs_is_partial_leaf(leaf) || fs_listing_find(&fetch->would_remove, name, length) != NULL)
        return 0;
    struct folder folder;
    struct error ignored;
    name[length] = '/';
    /* The search for copies goes no deeper, so nothing below is removed. */
    bool is_removed =
        level->depth < SEARCH_DEPTH_LIMIT &&
        fs_folder_enter(level->folder, leaf, &folder, &ignored) == 0 &&
        would_be_emptied((struct level){level->clearing, &folder, length + 1, level->depth + 1});
    fs_folder_close(&folder);
    return is_removed ? 0 : STAYS;
}

bool fs_dry_run_would_clear(const struct fetch *fetch, const struct folder *folder,
                            const char *name, size_t length)
{
    if (!fetch_has(fetch, FABSYNC_FETCH_DELETE) || fetch->destination.leaf != NULL)
        return false;
    size_t prefix_length = parent_length(name, length);
    struct leaf leaf = fs_destination_leaf(&fetch->destination, name + prefix_length);
    struct clearing clearing = {fetch};
    memcpy(clearing.name, name, prefix_length);
    struct level level = {&clearing, folder, prefix_length, .only = leaf.text};
    struct facts facts;
    struct error ignored;
    if (fs_destination_look(&fetch->destination, folder, leaf.text, NULL, &facts, &ignored) == 0)
        return check_leaf(&level, leaf.text) == 0;
    return would_be_emptied(level);
}

/* Steps from `folder` into its part of the name from `at` up to `end`. */
static int step(const struct fetch *fetch, const char *name, size_t at, size_t end,
                struct folder *folder, struct error *error)
{
    struct leaf leaf = fs_destination_leaf(&fetch->destination, name + at);
    struct folder parent = *folder;
    struct facts facts;
    *folder = (struct folder){0};
    int result = fs_destination_look(&fetch->destination, &parent, leaf.text, NULL, &facts, error);
    if (result == 0 && facts.kind == KIND_FOLDER)
        result = fs_folder_enter(&parent, leaf.text, folder, error);
    else if (result != FABSYNC_ENOENT && fs_dry_run_would_clear(fetch, &parent, name, end))
        result = FABSYNC_ENOENT;
    else if (result == 0)
        result = fs_fail_not_a_folder(&parent, leaf.text, error);
    fs_folder_close(&parent);
    return result;
}

int fs_dry_run_enter(const struct fetch *fetch, const char *name, size_t length,
                     struct folder *folder, struct error *error)
{
    int result = fs_destination_enter(&fetch->destination, name, 0, NULL, folder, error);
    for (size_t at = 0, end; result == 0 && at < length; at = end + 1) {
        end = at + strcspn(name + at, "/");
        result = step(fetch, name, at, end, folder, error);
    }
    if (result == 0 || result == FABSYNC_ENOENT)
        return result;
    return FAIL(error, FABSYNC_EIO, "cannot write %.200s: %s", name, error->text);
}

static bool has_partial_bytes(const struct worker *worker, const struct task *task)
{
    struct facts facts;
    struct error ignored;
    return fs_folder_look(&worker->folder, fs_partial_leaf(task->leaf).text, &facts, &ignored) ==
               0 &&
           facts.size > 0;
}

/* A download keeps an old copy that has the right bytes, unless it is built from another file or
 * has a link in the basis folder. */
static bool may_keep_old(const struct worker *worker, const struct task *task, bool is_small)
{
    const struct item *item = task->item;
    return task->has_old && task->old.size == item->listed.size && item->basis == NULL &&
           item->copy_as_basis == NULL && (is_small || !has_partial_bytes(worker, task));
}

void fs_dry_run_predict(struct worker *worker, struct task *task, bool is_small)
{
    const struct fetch *fetch = worker->fetch;
    const struct entry_stamp *listed = &task->item->listed;
    bool compares = may_keep_old(worker, task, is_small);
    bool may_fail = (listed->flags & FABSYNC_ENTRY_BUSY) != 0 ||
                    listed->size > fetch->remote->settings.max_size;
    struct error error;
    int result = compares || may_fail ? fs_fetch_examine(worker, task, compares, &error)
                                      : FABSYNC_PROGRESS_SAVED;
    /* It does not wait for a writer, whose file is about to differ. */
    if (result == FABSYNC_ECHANGED ||
        (result == FABSYNC_EBUSY && !fetch_has(fetch, FABSYNC_OPEN_SKIP_BUSY)))
        result = FABSYNC_PROGRESS_SAVED;
    if (result > 0)
        fs_task_record_saved(worker, task, listed);
    fs_task_finish(worker, task, result, &error);
}
