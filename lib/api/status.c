/* Parts that the status of a replica and of a dataset share. */
#include "api/status.h"

#include "api/call.h"
#include "base/sized.h"
#include "base/text.h"

#define RATE_INTERVAL (250 * MILLISECOND)

int64_t fs_wall_time_of(int64_t time)
{
    return (fs_wall_clock_ms() - (fs_now() - time) / MILLISECOND) * MILLISECOND;
}

void fs_meter_set(struct meter *meter, uint64_t total, int64_t now)
{
    meter->total = total;
    int64_t elapsed = now - meter->marked_at;
    if (elapsed < RATE_INTERVAL)
        return;
    meter->rate = (uint64_t)((double)(total - meter->marked_total) * SECOND / (double)elapsed);
    meter->marked_total = total;
    meter->marked_at = now;
}

void fs_phase_set(struct phase *phase, int32_t state)
{
    if (phase->state != state)
        *phase = (struct phase){state, fs_wall_clock_ms() * MILLISECOND};
}

void fs_status_set_error(fabsync_status *status, const struct error *error)
{
    status->error = error->code;
    fs_text_copy(status->error_text, sizeof status->error_text,
                 error->code != 0 ? error->text : "");
}

fabsync_status fs_status_of_path(const struct path_status *path)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    status.state = path->phase.state;
    status.since_ns = path->phase.since_ns;
    status.wire_bytes = path->meter.total;
    status.bytes_per_second = status.state == FABSYNC_STATE_LIVE ? path->meter.rate : 0;
    fs_status_set_error(&status, &path->error);
    fs_text_copy(status.provider, sizeof status.provider,
                 path->provider != NULL ? path->provider : "");
    fs_text_copy(status.peer, sizeof status.peer, path->peer.text);
    return status;
}

bool fs_status_narrow_to_only_path(size_t index, fabsync_status *status)
{
    struct path_status path = {{status->state, status->since_ns},
                               {status->wire_bytes, status->bytes_per_second},
                               status->provider};
    if (status->state == FABSYNC_STATE_SYNCING || status->state == FABSYNC_STATE_BEHIND)
        path.phase.state = FABSYNC_STATE_LIVE;
    if (path.phase.state != FABSYNC_STATE_LIVE)
        fs_error_set(&path.error, status->error, "%s", status->error_text);
    fs_text_copy(path.peer.text, sizeof path.peer.text, status->peer);
    *status = fs_status_of_path(&path);
    return index == 0;
}

int fs_status_hand_over(const fabsync_status *status, fabsync_status *callers)
{
    return sized_give(status, sizeof *status, callers, "FABSYNC_STATUS_INIT", fs_last_error());
}
