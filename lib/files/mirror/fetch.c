/* fabsync_fetch(): checks its arguments, and fetches once or follows. */
#include "files/mirror/fetch.h"

#include "files/mirror/bandwidth.h"
#include "files/mirror/follow.h"
#include "files/mirror/plan.h"
#include "files/mirror/remove.h"
#include "files/mirror/renames.h"
#include "files/mirror/workers.h"
#include "os/permissions.h"

#include <stdlib.h>

#define FETCH_FLAGS                                                                                \
    (FABSYNC_OPEN_SKIP_BUSY | FABSYNC_OPEN_LEASE | FABSYNC_FETCH_FOLLOW | FABSYNC_FETCH_DELETE |   \
     FABSYNC_FETCH_NO_FLUSH | FABSYNC_FETCH_COMPARE | FABSYNC_FETCH_APPEND |                       \
     FABSYNC_FETCH_DRY_RUN | FABSYNC_FETCH_LINKS)

static int fail_no_match(const struct fetch *fetch, struct error *error)
{
    const fabsync_filter *given = &fetch->filter.given;
    bool has_bounds =
        given->from != NULL || given->to != NULL || given->since_ns != 0 || given->until_ns != 0;
    return FAIL(error, FABSYNC_ENOENT,
                "%s has no file or dataset named \"%.200s\"%s%s; fabsync ls shows what there is",
                fetch->remote->server.text, *given->pattern != '\0' ? given->pattern : "**",
                has_bounds ? " within those bounds" : "",
                fetch_excludes(fetch) ? " that is not excluded" : "");
}

/* Lists once, and then runs the workers until no item is left to retry. */
static int fetch_once(struct fetch *fetch, struct error *error)
{
    struct list_request request = {fetch->filter.given.pattern, REQUEST_FOLDERS};
    int result = fs_fetch_plan(fetch, &request, error);
    if (result != 0)
        return result;
    if (fetch->count == 0)
        return fail_no_match(fetch, error);
    for (int64_t due_at; (due_at = fs_fetch_next_due(fetch)) != NEVER;) {
        result = fs_remote_pause(fetch->remote, due_at, error);
        if (result != 0)
            return result;
        result = fs_fetch_run_workers(fetch, error);
        if (result != 0)
            return result;
    }
    if (fetch->failures == 0)
        fs_fetch_remove_stale_partials(fetch);
    *error = fetch->first_failure;
    if (fetch->failures > 1)
        fs_error_set(error, error->code, "%zu files failed; the first: %s", fetch->failures,
                     error->text);
    return error->code;
}

static int run_fetch(struct fetch *fetch, const fabsync_filter *filter, int patience_ms,
                     struct error *error)
{
    bool follows = fetch_has(fetch, FABSYNC_FETCH_FOLLOW);
    fetch->lock_deadline = follows ? NEVER : fs_deadline(patience_ms);
    int result = fs_filter_make(filter, &fetch->filter, error);
    if (result != 0)
        return result;
    result = fs_path_absolute(fetch->path, &fetch->absolute_path, error);
    if (result != 0)
        return result;
    fs_bandwidth_begin(fetch);
    return follows ? fs_fetch_follow(fetch, patience_ms, error) : fetch_once(fetch, error);
}

static void free_fetch(struct fetch *fetch)
{
    fs_renames_end(fetch);
    for (size_t i = 0; i < fetch->count; i++)
        free(fetch->items[i]);
    free(fetch->items);
    free(fetch->absolute_path);
    fs_listing_free(&fetch->folders);
    fs_listing_free(&fetch->absent);
    fs_listing_free(&fetch->left_out);
    fs_listing_free(&fetch->would_remove);
    fs_spellings_free(&fetch->spellings);
    fs_origins_free(&fetch->origins);
    fs_destination_close(&fetch->destination);
    fs_filter_free(&fetch->filter);
    fs_mutex_destroy(&fetch->subscribing);
    fs_mutex_destroy(&fetch->renaming);
    fs_mutex_destroy(&fetch->lock);
}

int fabsync_fetch(fabsync_remote *remote, const fabsync_filter *filter, const char *destination,
                  unsigned flags, int patience_ms, fabsync_progress_fn *progress, void *context)
{
    if (remote == NULL || destination == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&remote->settings))
        return FAIL_INHERITED();
    if (*destination == '\0')
        return FAIL_CALL(FABSYNC_EINVAL, "the destination is empty; give a file or a folder");
    if ((flags & ~(unsigned)FETCH_FLAGS) != 0)
        return FAIL_CALL(FABSYNC_EINVAL, "a flag is set that this libfabsync does not know");
    if ((flags & FABSYNC_FETCH_DRY_RUN) != 0 && (flags & FABSYNC_FETCH_FOLLOW) != 0)
        return FAIL_CALL(FABSYNC_EINVAL, "a dry run cannot follow; leave out one of the two flags");
    struct fetch fetch = {.remote = remote,
                          .flags = flags,
                          .path = destination,
                          .umask = fs_umask(),
                          .callback = progress,
                          .context = context};
    fs_mutex_init(&fetch.lock);
    fs_mutex_init(&fetch.renaming);
    fs_mutex_init(&fetch.subscribing);
    fs_spellings_init(&fetch.spellings);
    struct error error;
    int result = run_fetch(&fetch, filter, patience_ms, &error);
    free_fetch(&fetch);
    return fs_report(result, &error);
}
