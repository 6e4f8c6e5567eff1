/* Keeps a mirror up to date: polls for changes, lists everything now and then, and reconnects. */
#include "files/mirror/follow.h"

#include "files/mirror/plan.h"
#include "files/mirror/progress.h"
#include "files/mirror/remove.h"
#include "files/mirror/renames.h"
#include "files/mirror/workers.h"

/* The server's system reports no writes through a mapping, a hard link or another host. So all
 * files are listed at this interval, or less often if listing would take over a hundredth of the
 * time. */
#define RESCAN_INTERVAL (10 * SECOND)
#define RESCAN_SHARE 100
/* With FABSYNC_FETCH_COMPARE all files are compared as often, for at most a tenth of the time. */
#define COMPARE_SHARE 10

struct follow_state {
    struct list_request request;
    bool is_connected; /* the last listing succeeded */
    bool had_destination;
    int64_t due_at;       /* of the earliest item */
    int64_t rescan_at;    /* when to list everything again */
    int64_t listing_time; /* how long the last full listing took */
    int64_t compare_at;   /* when to compare everything again */
};

static bool has_destination(const struct fetch *fetch)
{
    struct facts facts;
    struct error ignored;
    return fs_path_facts(fetch->absolute_path, &facts, &ignored) == 0;
}

static void forget_saved_versions(const struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->count; i++)
        fetch->items[i]->saved.version = 0;
}

/* Uses the quicker of the last two listings, so that one slow one does not delay the next. */
static void schedule_rescan(struct follow_state *state, int64_t took)
{
    state->rescan_at =
        fs_now() + MAX(RESCAN_INTERVAL, RESCAN_SHARE * MIN(took, state->listing_time));
    state->listing_time = took;
}

static int follow_once(struct fetch *fetch, struct follow_state *state, int64_t deadline,
                       struct error *error)
{
    struct list_request *request = &state->request;
    int64_t began = fs_now();
    bool compares = fetch_has(fetch, FABSYNC_FETCH_COMPARE) && began >= state->compare_at;
    bool has_lost_destination = state->had_destination && !has_destination(fetch);
    state->had_destination &= !has_lost_destination;
    if (has_lost_destination || compares || began >= state->rescan_at)
        request->number = 0;
    uint64_t number = request->number;
    /* The deadline limits only the wait for a connection, and not the listing itself. */
    int result =
        state->is_connected ? 0 : fs_remote_await_connection(fetch->remote, deadline, error);
    if (result != 0)
        return result;
    int64_t connected_at = fs_now();
    result = fs_fetch_plan(fetch, request, error);
    state->is_connected = result == 0;
    if (result != 0)
        return result;
    int64_t now = fs_now();
    if (!request->has_only_changes)
        schedule_rescan(state, now - connected_at);
    if (request->has_only_changes && request->number == number && now < state->due_at)
        return 0;
    if (compares)
        forget_saved_versions(fetch);
    state->had_destination = state->had_destination || has_destination(fetch);
    result = fs_fetch_run_workers(fetch, error);
    fs_renames_end(fetch);
    if (compares)
        state->compare_at =
            fs_now() + MAX(RESCAN_INTERVAL, (COMPARE_SHARE - 1) * (fs_now() - connected_at));
    state->due_at = fs_fetch_next_due(fetch);
    if (result != 0)
        return result;
    fs_fetch_remove_stale_partials(fetch);
    fs_fetch_report(fetch, FABSYNC_PROGRESS_CAUGHT_UP, NULL, 0, NULL);
    fetch->progress = (fabsync_progress){0};
    return 0;
}

int fs_fetch_follow(struct fetch *fetch, int patience_ms, struct error *error)
{
    struct follow_state state = {{fetch->filter.given.pattern, REQUEST_FOLDERS | REQUEST_FOLLOW}};
    struct error logged = {0};
    for (int64_t deadline = fs_deadline(patience_ms);;) {
        fetch->fatal.code = 0;
        int result = follow_once(fetch, &state, deadline, error);
        bool is_transient = result == FABSYNC_ECONNECTION || result == FABSYNC_EADDRESS ||
                            (result == FABSYNC_EIO && fetch->fatal.code == 0);
        if (result != 0 && !is_transient)
            return result;
        if (state.is_connected)
            deadline = fs_deadline(patience_ms);
        else if (fs_now() >= deadline)
            return FAIL(error, FABSYNC_ETIMEDOUT, "still waiting for %s", error->text);
        if (result != 0 && strcmp(logged.text, error->text) != 0)
            fs_log(&fetch->remote->settings, FABSYNC_LOG_WARNING, "%s", error->text);
        logged = result != 0 ? *error : (struct error){0};
        if (result != 0)
            state = (struct follow_state){{state.request.pattern, state.request.flags},
                                          .compare_at = state.compare_at};
        result = fs_remote_pause(fetch->remote, fs_now() + RETRY_INTERVAL, error);
        if (result != 0)
            return result;
    }
}
