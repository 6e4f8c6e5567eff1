/* Tells a client how a server's datasets and their replicas are doing. */
#include "runtime/desk.h"

#include "files/pattern.h"
#include "files/roster.h"
#include "runtime/dataset_status.h"

static bool write_row(struct writer *page, const char *name, uint64_t flags,
                      const fabsync_status *status)
{
    bool is_too_slow = (status->flags & FABSYNC_STATUS_TOO_SLOW) != 0;
    const struct roster_row row = {
        .flags = flags | (is_too_slow ? ROW_TOO_SLOW : 0U),
        .state = (uint64_t)status->state,
        .since_ns = (uint64_t)MAX(status->since_ns, 0),
        .epoch = status->epoch,
        .version = status->version,
        .size = status->size,
        .lag = status->lag,
        .copy_done = status->copy_done,
        .copy_total = status->copy_total,
        .wire_bytes = status->wire_bytes,
        .bytes_per_second = status->bytes_per_second,
        .name = name,
        .provider = status->provider,
        .error_text = status->error_text,
    };
    return fs_roster_write(page, &row);
}

/* Under one hold of the lock, so that the lags are from the version that is shown. */
static bool write_dataset(struct writer *page, fabsync_dataset *dataset)
{
    fs_lock(&dataset->lock);
    fabsync_status status = fs_status_of_dataset(dataset);
    bool fits = write_row(page, dataset->name, dataset->is_of_file ? ROW_FILE : 0, &status);
    FOR_EACH_SESSION (session, &dataset->publisher) {
        status = fs_status_of_session(dataset, session);
        fits = fits && write_row(page, status.peer,
                                 ROW_REPLICA | (session->counts ? 0U : ROW_UNCOUNTED), &status);
    }
    fs_unlock(&dataset->lock);
    return fits;
}

int fs_desk_status(struct desk *desk, const struct frame *ask, struct reply *reply,
                   struct error *error)
{
    fabsync_server *server = desk->server;
    struct pattern *pattern;
    int result = fs_pattern_make((const char *)ask->tail.at, &pattern, error);
    if (result != 0)
        return result;
    bool fits = true;
    fs_lock(&server->lock);
    for (fabsync_dataset *each = server->datasets; each != NULL && fits; each = each->next)
        if (fs_pattern_matches(pattern, each->name))
            fits = write_dataset(&reply->body, each);
    fs_unlock(&server->lock);
    fs_pattern_free(pattern);
    reply->number = fs_news_followers(&server->served.news);
    return fits ? 0
                : FAIL(error, FABSYNC_ETOOBIG,
                       "the status of these datasets is longer than %zu MiB; ask for fewer, as in "
                       "HOST:PORT/PATTERN",
                       ANSWER_LIMIT / MIB);
}
