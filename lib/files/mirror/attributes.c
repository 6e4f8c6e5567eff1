/* The time, mode and label of a copy.
 *
 * The quick check takes a copy with its source's size and time to be up to date. So a copy that
 * might not be is backdated, which makes the next fetch compare its bytes. */
#include "files/mirror/attributes.h"

#define CLOCK_SKEW_LIMIT_MS (24 * 3600 * 1000)

static int64_t earlier(int64_t time_ns, int64_t by)
{
    return MAX(time_ns, INT64_MIN + by) - by;
}

/* For a source that was just written, the next write could get a time that a coarse file system
 * rounds to the same. */
static bool was_just_written(const struct entry_stamp *stamp)
{
    return (stamp->flags & FABSYNC_ENTRY_RECENT) != 0 &&
           stamp->modified_ns / MILLISECOND > fs_wall_clock_ms() - CLOCK_SKEW_LIMIT_MS;
}

static int set_time(struct task *task, const struct file *file, const struct entry_stamp *stamp,
                    bool is_verified, struct error *error)
{
    int64_t time_ns = earlier(stamp->modified_ns, is_verified ? 0 : UNVERIFIED_BACKDATING);
    task->is_unverified = !is_verified;
    int result = fs_file_set_modified(file, time_ns, error);
    if (result != 0 || (is_verified && !was_just_written(stamp)))
        return result;
    struct facts facts;
    result = fs_file_facts(file, &facts, error);
    if (result != 0 || facts.modified_ns / WINDOWS_TICK == time_ns / WINDOWS_TICK ||
        (is_verified && facts.modified_ns % SECOND != 0))
        return result;
    task->is_unverified = true;
    return fs_file_set_modified(file, earlier(time_ns, 2 * COARSEST_TICK), error);
}

/* The origin comes from the listing, since the stamp of an opened file has none. */
static struct label label_for(const struct task *task, const struct entry_stamp *stamp)
{
    struct label label = fs_label_of(stamp);
    label.origin = task->item->listed.origin;
    return label;
}

static unsigned mode_for(const struct fetch *fetch, const struct task *task,
                         const struct facts *facts, const struct entry_stamp *stamp)
{
    if (task->has_old)
        return fs_mode_of_copy(task->old.mode, &task->label, stamp, fetch->umask);
    return fs_mode_of_copy(facts->mode, &(struct label){.has_mode = true}, stamp, fetch->umask);
}

static int set_mode_and_label(const struct fetch *fetch, const struct task *task,
                              const struct file *file, const struct facts *facts,
                              const struct entry_stamp *stamp, struct error *error)
{
    unsigned mode = mode_for(fetch, task, facts, stamp);
    int result = mode != (facts->mode & MODE_ALL) ? fs_file_set_mode(file, mode, error) : 0;
    struct label label = label_for(task, stamp);
    if (result == 0)
        fs_label_file(file, &label);
    return result;
}

int fs_copy_set_attributes(const struct fetch *fetch, struct task *task, const struct file *file,
                           const struct facts *facts, const struct entry_stamp *stamp,
                           bool is_verified, struct error *error)
{
    int result = set_mode_and_label(fetch, task, file, facts, stamp, error);
    return result != 0 ? result : set_time(task, file, stamp, is_verified, error);
}

bool fs_old_is_untouched(const struct task *task, const struct file *file)
{
    struct facts facts;
    struct error ignored;
    return fs_file_facts(file, &facts, &ignored) == 0 &&
           fs_stamp_of(&facts).version == fs_stamp_of(&task->old).version;
}

bool fs_old_update_attributes(struct worker *worker, struct task *task,
                              const struct entry_stamp *stamp, bool has_time)
{
    const struct fetch *fetch = worker->fetch;
    const struct facts *old = &task->old;
    struct label label = label_for(task, stamp);
    bool is_right = has_time && mode_for(fetch, task, old, stamp) == (old->mode & MODE_ALL);
    /* A file with several hard links is left alone, since one may lie outside the destination. */
    if (old->links != 1 || (is_right && !fs_label_is_outdated(&task->label, &label)))
        return is_right;
    if (fetch_is_dry(fetch))
        return true;
    struct file file;
    struct error error;
    bool is_done =
        fs_folder_open_file(&worker->folder, task->leaf, USE_ATTRIBUTES, &file, &error) == 0 &&
        fs_old_is_untouched(task, &file) &&
        (has_time ? set_mode_and_label(fetch, task, &file, old, stamp, &error)
                  : fs_copy_set_attributes(fetch, task, &file, old, stamp, true, &error)) == 0;
    fs_file_close(&file);
    return is_done || is_right;
}
