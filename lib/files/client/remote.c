/* A remote's thread, and how other threads make requests through it. */
#include "files/client/remote.h"

#include "base/sized.h"
#include "base/text.h"
#include "files/protocol/zeros.h"

#include <stdlib.h>

/* The connection is ended if an abandoned request keeps its window for this long. */
#define WINDOW_GRACE SECOND
#define CLOSING_TIME SECOND
/* One that the server reads, one on the wire, and one that the client stores. */
#define CHUNKS_FOR_EACH_PATH 3

static const struct error stopped = {FABSYNC_ECLOSED, "the connection was stopped"};

static void wake(fabsync_remote *remote, uint32_t waiters)
{
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        if ((waiters >> i & 1) != 0)
            fs_condition_broadcast(&remote->changed[i]);
}

static void begin(void *context)
{
    fabsync_remote *remote = context;
    struct outbound *outbound = &remote->outbound;
    struct exchange_setup setup = {fs_outbound_granter(outbound),
                                   .ring = fs_outbound_ring(outbound)};
    fs_lock(&remote->lock);
    remote->provider =
        fs_outbound_provider(outbound, remote->provider_reason, sizeof remote->provider_reason);
    setup.needs_fences = !remote->provider->rdma && !outbound->bounces;
    fs_exchange_open(&remote->exchange, &setup);
    remote->must_disconnect = false;
    remote->features = outbound->features;
    fs_unlock(&remote->lock);
}

/* With the lock held. */
static void update_meter(fabsync_remote *remote, int64_t now)
{
    fs_meter_set(&remote->meter, fs_outbound_bytes(&remote->outbound) + remote->exchange.rma_bytes,
                 now);
}

static int receive(void *context, struct reader *message, int64_t now, struct error *error)
{
    fabsync_remote *remote = context;
    struct exchange *exchange = &remote->exchange;
    fs_lock(&remote->lock);
    struct frame frame;
    int result = 0;
    while (result == 0 && (result = fs_frame_take(message, &frame, error)) > 0)
        result = fs_exchange_receive(exchange, &frame, error);
    bool is_accepted = exchange->state == EXCHANGE_ACCEPTED;
    if (is_accepted && remote->phase.state != FABSYNC_STATE_LIVE) {
        remote->error.code = 0;
        remote->lost_at = 0;
        fs_phase_set(&remote->phase, FABSYNC_STATE_LIVE);
    }
    update_meter(remote, now);
    remote->in_flight = exchange->granter.in_flight(exchange->granter.context);
    uint32_t woken = exchange->woken;
    exchange->woken = 0;
    fs_unlock(&remote->lock);
    if (is_accepted)
        fs_outbound_note_accepted(&remote->outbound);
    wake(remote, woken);
    return result;
}

static int compose(void *context, struct writer *message, int64_t now, struct error *error)
{
    fabsync_remote *remote = context;
    int result = 0;
    fs_lock(&remote->lock);
    if (remote->must_disconnect)
        result = FAIL(error, FABSYNC_ECONNECTION, "a read that ran out of time had to be cut off");
    else if (message != NULL)
        result = fs_exchange_output(&remote->exchange, message, error);
    update_meter(remote, now);
    fs_unlock(&remote->lock);
    return result;
}

/* With the lock held. A server's orderly stop is reported as a lost connection. */
static const struct error *set_error(fabsync_remote *remote, const struct error *why)
{
    if (atomic_load(&remote->stopped))
        return &stopped;
    fs_error_set(&remote->error, why->code == FABSYNC_ECLOSED ? FABSYNC_ECONNECTION : why->code,
                 "%s: %s", remote->server.text, why->text);
    return &remote->error;
}

static enum attempt_outcome end(void *context, const struct error *why)
{
    fabsync_remote *remote = context;
    fs_lock(&remote->lock);
    bool had_worked = remote->exchange.state == EXCHANGE_ACCEPTED;
    const struct error *failure = set_error(remote, why);
    fs_exchange_close(&remote->exchange, failure);
    remote->is_loss_reported = had_worked;
    /* After an orderly end, such as a move to RDMA, the queue goes to the next connection. */
    if (had_worked && why->code != FABSYNC_ECLOSED)
        fs_exchange_fail_queue(&remote->exchange, failure);
    if (had_worked) {
        fs_phase_set(&remote->phase, FABSYNC_STATE_DISCONNECTED);
        remote->lost_at = fs_now();
    }
    remote->meter.rate = 0;
    wake(remote, ALL_WAITERS);
    fs_unlock(&remote->lock);
    if (had_worked)
        return ATTEMPT_WORKED;
    return error_is_lasting(why->code) ? ATTEMPT_REFUSED : ATTEMPT_PROBING;
}

static void fail_queue(void *context, const struct error *why)
{
    fabsync_remote *remote = context;
    fs_lock(&remote->lock);
    /* A request that was made after the loss had been reported waits for the next attempt. */
    if (!remote->is_loss_reported)
        fs_exchange_fail_queue(&remote->exchange, set_error(remote, why));
    remote->is_loss_reported = false;
    wake(remote, ALL_WAITERS);
    fs_unlock(&remote->lock);
}

static bool may_reconnect(void *context)
{
    fabsync_remote *remote = context;
    fs_lock(&remote->lock);
    bool may = fs_exchange_is_idle(&remote->exchange) && atomic_load(&remote->handles) == 0;
    fs_unlock(&remote->lock);
    return may;
}

static const struct outbound_handler handler = {
    .peer_prefix = "",
    .begin = begin,
    .receive = receive,
    .compose = compose,
    .end = end,
    .round_failed = fail_queue,
    .may_reconnect = may_reconnect,
};

static void run(void *argument)
{
    fabsync_remote *remote = argument;
    while (!atomic_load(&remote->stopped)) {
        int64_t deadline = NEVER;
        if (!fs_outbound_step(&remote->outbound, fs_now(), &deadline))
            fs_outbound_wait(&remote->outbound, NULL, deadline);
    }
    fs_outbound_close(&remote->outbound);
}

/* ---- Requests ---- */

void fs_remote_submit(fabsync_remote *remote, struct file_request *request)
{
    fs_lock(&remote->lock);
    fs_exchange_submit(&remote->exchange, request);
    fs_unlock(&remote->lock);
    fs_wakeup_raise(&remote->wakeup);
}

/* With the lock held. */
static void wait_for(fabsync_remote *remote, struct file_request *request, int64_t deadline)
{
    unsigned index = remote->waits++ % WAITER_COUNT;
    request->waiter = 1U << index;
    fs_condition_wait(&remote->changed[index], &remote->lock, deadline);
}

static void withdraw(fabsync_remote *remote, struct file_request *request)
{
    int64_t grace_ends = fs_now() + WINDOW_GRACE;
    while (!request->is_done && !fs_exchange_withdraw(&remote->exchange, request)) {
        if (fs_now() >= grace_ends) {
            remote->must_disconnect = true;
            grace_ends = NEVER;
            fs_wakeup_raise(&remote->wakeup);
        }
        wait_for(remote, request, grace_ends);
    }
}

static int fail_waiting(const fabsync_remote *remote, struct error *error)
{
    if (atomic_load(&remote->stopped))
        return FAIL(error, FABSYNC_ECLOSED, "%s", stopped.text);
    if (remote->exchange.state == EXCHANGE_ACCEPTED)
        return FAIL(error, FABSYNC_ETIMEDOUT, "%s has not answered in time", remote->server.text);
    return FAIL(error, FABSYNC_ETIMEDOUT, "still connecting to %s",
                remote->error.code != 0 ? remote->error.text : remote->server.text);
}

static int unpack(struct file_request *request, struct error *error)
{
    if ((request->response.flags & RESPONSE_PACKED) == 0)
        return 0;
    request->response.flags -= RESPONSE_PACKED;
    if (!fs_zeros_unpack(request->buffer, &request->length, request->capacity))
        return FAIL(error, FABSYNC_EPROTOCOL, "the server sent a malformed list of zeros");
    return 0;
}

int fs_remote_await(fabsync_remote *remote, struct file_request *request, int64_t deadline,
                    struct error *error)
{
    fs_lock(&remote->lock);
    while (!request->is_done && !atomic_load(&remote->stopped) && fs_now() < deadline)
        wait_for(remote, request, deadline);
    int result = request->is_done ? request->error.code : fail_waiting(remote, error);
    if (!request->is_done)
        withdraw(remote, request);
    else if (result != 0)
        *error = request->error;
    fs_unlock(&remote->lock);
    return result != 0 ? result : unpack(request, error);
}

int fs_remote_request(fabsync_remote *remote, struct file_request *request, int64_t deadline,
                      struct error *error)
{
    fs_remote_submit(remote, request);
    return fs_remote_await(remote, request, deadline, error);
}

int fs_remote_await_connection(fabsync_remote *remote, int64_t deadline, struct error *error)
{
    struct file_request fence = {.frame.request.verb = VERB_FENCE};
    return fs_remote_request(remote, &fence, deadline, error);
}

/* A handle does not outlive its connection. */
void fs_remote_begin_close(fabsync_remote *remote, uint64_t handle, struct file_request *request)
{
    *request = (struct file_request){.frame.request = {.verb = VERB_CLOSE, .handle = handle}};
    fs_lock(&remote->lock);
    bool is_connected = remote->exchange.state == EXCHANGE_ACCEPTED;
    fs_unlock(&remote->lock);
    if (is_connected)
        fs_remote_submit(remote, request);
    else
        request->is_done = true;
}

/* It waits, so that a lease has ended on return. */
void fs_remote_finish_close(fabsync_remote *remote, struct file_request *request)
{
    struct error ignored;
    if (fs_remote_await(remote, request, fs_now() + CLOSING_TIME, &ignored) == 0)
        return;
    fs_lock(&remote->lock);
    fs_exchange_orphan(&remote->exchange, request->frame.request.handle);
    fs_unlock(&remote->lock);
    fs_wakeup_raise(&remote->wakeup);
}

void fs_remote_close_handle(fabsync_remote *remote, uint64_t handle)
{
    struct file_request request;
    fs_remote_begin_close(remote, handle, &request);
    fs_remote_finish_close(remote, &request);
}

bool fs_remote_is_done(fabsync_remote *remote, const struct file_request *request)
{
    fs_lock(&remote->lock);
    bool is_done = request->is_done;
    fs_unlock(&remote->lock);
    return is_done;
}

bool fs_remote_has_feature(fabsync_remote *remote, uint64_t feature)
{
    fs_lock(&remote->lock);
    bool has_it = (remote->features & feature) != 0;
    fs_unlock(&remote->lock);
    return has_it;
}

int64_t fs_remote_lost_at(fabsync_remote *remote)
{
    fs_lock(&remote->lock);
    int64_t lost_at = remote->lost_at;
    fs_unlock(&remote->lock);
    return lost_at;
}

size_t fs_remote_depth(fabsync_remote *remote)
{
    fs_lock(&remote->lock);
    uint64_t in_flight = remote->in_flight;
    fs_unlock(&remote->lock);
    size_t paths = 0;
    fabsync_status path = FABSYNC_STATUS_INIT;
    for (size_t i = 0; fs_outbound_path_status(&remote->outbound, i, &path); i++)
        paths += path.state == FABSYNC_STATE_LIVE;
    return MIN(MAX(in_flight / CHUNK_SIZE, paths * CHUNKS_FOR_EACH_PATH), IN_FLIGHT_LIMIT);
}

int fs_remote_pause(fabsync_remote *remote, int64_t until, struct error *error)
{
    fs_lock(&remote->lock);
    while (!atomic_load(&remote->stopped) && fs_now() < until)
        fs_condition_wait(&remote->changed[0], &remote->lock, until);
    int result = atomic_load(&remote->stopped) ? fail_waiting(remote, error) : 0;
    fs_unlock(&remote->lock);
    return result;
}

/* ---- The public calls ---- */

static bool copy_text(const char *text, const char **copy)
{
    return text == NULL || (*copy = fs_text_duplicate(text)) != NULL;
}

static int copy_options(fabsync_options *copy, const fabsync_options *options, struct error *error)
{
    fabsync_options given = FABSYNC_OPTIONS_INIT;
    int result = sized_take(&given, sizeof given, options, "FABSYNC_OPTIONS_INIT", error);
    if (result != 0)
        return result;
    *copy = (fabsync_options){
        .struct_size = sizeof *copy,
        .max_size = given.max_size,
        .peer_timeout_ms = given.peer_timeout_ms,
        .flags = given.flags & (FABSYNC_CLEAR_BULK | FABSYNC_COMPRESS),
        .max_delete = given.max_delete,
    };
    char *key_file = NULL;
    if (given.key_file != NULL && fs_path_absolute(given.key_file, &key_file, error) != 0)
        return error->code;
    copy->key_file = key_file;
    if (!copy_text(given.key, &copy->key) || !copy_text(given.bind, &copy->bind) ||
        !copy_text(given.provider, &copy->provider) || !copy_text(given.paths, &copy->paths))
        return FAIL_NO_MEMORY(error);
    return 0;
}

static void free_options(const fabsync_options *copy)
{
    const char *texts[] = {copy->key_file, copy->key, copy->bind, copy->provider, copy->paths};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *text = (char *)(uintptr_t)texts[i];
        if (text != NULL)
            fs_wipe(text, strlen(text));
        free(text);
    }
}

static int start(fabsync_remote *remote, const struct address *server,
                 const fabsync_options *options, struct error *error)
{
    if (fs_settings_make(options, &remote->settings, error) != 0 ||
        copy_options(&remote->options, options, error) != 0 ||
        fs_wakeup_open(&remote->wakeup, error) != 0)
        return error->code;
    remote->server = fs_address_text(server);
    remote->provider = remote->settings.selection.first;
    remote->lost_at = remote->meter.marked_at = fs_now();
    fs_phase_set(&remote->phase, FABSYNC_STATE_CONNECTING);
    fs_outbound_init(&remote->outbound, &remote->settings, server, &remote->wakeup, &handler,
                     remote);
    if (fs_outbound_use_paths(&remote->outbound, error) == 0 &&
        fs_thread_start(&remote->thread, "fabsync-remote", run, remote, error) == 0)
        return 0;
    fs_outbound_free(&remote->outbound);
    fs_wakeup_close(&remote->wakeup);
    return error->code;
}

static void destroy(fabsync_remote *remote)
{
    fs_settings_free(&remote->settings);
    free_options(&remote->options);
    for (size_t i = 0; i < WAITER_COUNT; i++)
        fs_condition_destroy(&remote->changed[i]);
    fs_mutex_destroy(&remote->lock);
    free(remote);
}

int fabsync_connect(const char *address, const fabsync_options *options, fabsync_remote **remote)
{
    if (address == NULL || remote == NULL)
        return FAIL_NULL_ARGUMENT();
    *remote = NULL;
    struct address server;
    int result = fs_address_parse(address, strlen(address), &server, fs_last_error());
    if (result != 0)
        return result;
    if (server.port == 0)
        return FAIL_CALL(FABSYNC_EINVAL,
                         "port 0 is only for listening; give the port that the server reports");
    fabsync_remote *created = calloc(1, sizeof *created);
    if (created == NULL)
        return FAIL_NO_MEMORY(fs_last_error());
    fs_mutex_init(&created->lock);
    for (size_t i = 0; i < WAITER_COUNT; i++)
        fs_condition_init(&created->changed[i]);
    struct error error;
    result = start(created, &server, options, &error);
    if (result != 0) {
        destroy(created);
        return fs_report(result, &error);
    }
    *remote = created;
    return 0;
}

void fabsync_remote_stop(fabsync_remote *remote)
{
    if (remote == NULL || settings_are_inherited(&remote->settings))
        return;
    fs_lock(&remote->lock);
    atomic_store(&remote->stopped, true);
    wake(remote, ALL_WAITERS);
    fs_wakeup_raise(&remote->wakeup);
    fs_unlock(&remote->lock);
}

void fabsync_remote_close(fabsync_remote *remote)
{
    if (remote == NULL || settings_are_inherited(&remote->settings))
        return;
    fabsync_remote_stop(remote);
    fs_thread_join(&remote->thread);
    fs_outbound_free(&remote->outbound);
    fs_wakeup_close(&remote->wakeup);
    destroy(remote);
}

int fabsync_remote_status(fabsync_remote *remote, fabsync_status *status)
{
    if (remote == NULL || status == NULL)
        return FAIL_NULL_ARGUMENT();
    if (settings_are_inherited(&remote->settings))
        return FAIL_INHERITED();
    fabsync_status own = FABSYNC_STATUS_INIT;
    fs_lock(&remote->lock);
    own.state = atomic_load(&remote->stopped) ? FABSYNC_STATE_STOPPED : remote->phase.state;
    own.since_ns = remote->phase.since_ns;
    own.wire_bytes = remote->meter.total + remote->subscribed_bytes;
    own.bytes_per_second = remote->meter.rate;
    fs_status_set_error(&own, &remote->error);
    fs_text_copy(own.provider, sizeof own.provider, remote->provider->name);
    fs_text_copy(own.provider_reason, sizeof own.provider_reason, remote->provider_reason);
    fs_text_copy(own.peer, sizeof own.peer, remote->server.text);
    fs_unlock(&remote->lock);
    return fs_status_hand_over(&own, status);
}

int fabsync_remote_path_status(fabsync_remote *remote, unsigned index, fabsync_status *status)
{
    if (remote == NULL || status == NULL)
        return FAIL_NULL_ARGUMENT();
    fabsync_status own = FABSYNC_STATUS_INIT;
    int result = fabsync_remote_status(remote, &own);
    if (result != 0)
        return result;
    return fs_outbound_path_status(&remote->outbound, index, &own)
               ? fs_status_hand_over(&own, status)
               : FAIL_NO_PATH(index);
}
