/* Joins a connection to its file session. The server's threads take requests and send
 * responses, and the thread pool does all that could wait on a disk. */
#include "files/server/file_service.h"

#include "fabric/endpoint.h"
#include "files/protocol/zeros.h"
#include "files/server/activity.h"
#include "files/server/file_session.h"
#include "wire/compression.h"

#include <stdlib.h>

/* Requests of one connection that have a buffer: those being worked on, and those being sent. */
#define BUFFER_LIMIT 4
/* Shorter pieces are not worth registering, and may have to be padded. */
#define SHORTEST_BORROWED (32 * KIB)
#define RESPONSE_FRAMES_ROOM (CONTROL_ROOM + sizeof(struct error))

struct request {
    struct job job;
    struct file_connection *connection;
    struct frame frame;
    uint8_t *memory;
    uint8_t *buffer; /* within the memory */
    struct response response;
    struct error error;
    size_t length;
    size_t sent;
    uint64_t borrowed_until; /* the link has its buffer until it has returned this many writes */
    uint8_t tail[];
};

struct file_connection {
    struct file_session session;
    struct job closing;     /* drops the inbound connection's use, on a worker */
    struct trigger trigger; /* fired when a request is done */

    /* Under the session's lock. */
    struct job_queue done;
    size_t users; /* the inbound connection, and each request that the pool has */

    /* Under the inbound connection's lock. */
    struct remote_ring ring;
    bool compresses;
    struct compressor compressor;
    bool is_accepted;
    struct job_queue received;   /* waiting for a buffer */
    struct job_queue responding; /* done, and waiting for the link */
    struct job_queue sent;       /* the link may still write from their buffers */
    size_t sent_count;
    size_t in_flight;
    size_t buffers_in_use;
    bool has_bond;
    uint64_t borrowed; /* writes from those buffers */
    uint64_t returned; /* how many of the writes are done */
};

static struct request *request_of(struct job *job)
{
    return CONTAINER_OF(job, struct request, job);
}

static void free_requests(struct job_queue *queue)
{
    for (struct job *job; (job = job_queue_take(queue)) != NULL;) {
        free(request_of(job)->memory);
        free(request_of(job));
    }
}

/* Drops one user, and passes its request, if any, back to the server's threads. The last user frees
 * the connection and closes its files. */
static void release(struct file_connection *connection, struct request *request)
{
    struct scheduler *scheduler = server_scheduler(connection->session.files->server);
    if (request != NULL) {
        fs_lock(&connection->session.lock);
        job_queue_add(&connection->done, &request->job);
        fs_unlock(&connection->session.lock);
        /* Without the lock, which the thread that this wakes needs first. */
        fs_trigger_fire(scheduler, &connection->trigger);
    }
    fs_lock(&connection->session.lock);
    bool is_last = --connection->users == 0;
    fs_unlock(&connection->session.lock);
    if (!is_last)
        return;
    fs_trigger_close(scheduler, &connection->trigger);
    free_requests(&connection->done);
    fs_file_session_free(&connection->session);
    free(connection);
}

static void run_request(struct job *job)
{
    struct request *request = request_of(job);
    struct file_session *session = &request->connection->session;
    request->buffer = aligned_for_reading(request->memory);
    request->response.body = (struct writer){request->buffer, RESPONSE_SIZE_LIMIT};
    if (atomic_load(&session->abandoned) ||
        fs_file_session_respond(session, &request->frame, &request->response, &request->error) ==
            0) {
        request->error = (struct error){0};
        request->length = RESPONSE_SIZE_LIMIT - request->response.body.left;
        if (session->has_delta && fs_zeros_pack(request->buffer, &request->length))
            request->response.flags |= RESPONSE_PACKED;
    }
    release(request->connection, request);
}

static void run_closing(struct job *job)
{
    release(CONTAINER_OF(job, struct file_connection, closing), NULL);
}

static int begin(struct inbound *inbound, const struct frame *opening, int64_t now,
                 struct error *error)
{
    (void)now;
    struct remote_ring ring;
    int result =
        fs_remote_ring_open(&ring, opening, opening->files_open.ring, SMALLEST_SIZE_LIMIT, error);
    if (result != 0)
        return result;
    struct file_connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL)
        return FAIL_NO_MEMORY(error);
    fs_file_session_init(&connection->session, server_context(inbound->server, &fs_file_service));
    connection->session.has_delta = inbound_has_feature(inbound, FEATURE_FILE_DELTA);
    connection->session.is_monitored = inbound_has_feature(inbound, FEATURE_MONITORING);
    connection->session.maps_names =
        fs_file_system.has_windows_names && inbound_has_feature(inbound, FEATURE_MIRRORING);
    connection->closing.run = run_closing;
    connection->users = 1;
    connection->ring = ring;
    connection->has_bond = inbound->bond != NULL;
    connection->compresses = inbound_has_feature(inbound, FEATURE_COMPRESS);
    fs_inbound_listen(inbound, &connection->trigger);
    inbound->service_state = connection;
    fs_log(&inbound->server->settings, FABSYNC_LOG_INFO, "%s connected over %s", inbound->peer.text,
           inbound->provider->name);
    return 0;
}

static void end(struct inbound *inbound, const struct error *why)
{
    struct file_connection *connection = inbound->service_state;
    fs_log(&inbound->server->settings,
           why->code == FABSYNC_ECLOSED ? FABSYNC_LOG_INFO : FABSYNC_LOG_WARNING, "%s left: %s",
           inbound->peer.text, why->text);
    atomic_store(&connection->session.abandoned, true);
    free_requests(&connection->received);
    free_requests(&connection->responding);
    free_requests(&connection->sent);
    struct error ignored;
    if (fs_thread_pool_submit(&connection->session.files->pool, &connection->closing, &ignored) !=
        0)
        release(connection, NULL);
}

static int on_frame(struct file_connection *connection, const struct frame *frame,
                    struct error *error)
{
    if (frame->type == FRAME_SLOTS_FREED &&
        fs_remote_ring_give_back(&connection->ring, frame->slots_freed.slots))
        return 0;
    if (frame->type != FRAME_FILE_REQUEST || connection->in_flight == IN_FLIGHT_LIMIT)
        return fs_frame_reject(frame, "it was not due", error);
    struct request *request = calloc(1, sizeof *request + frame->tail.left + 1);
    if (request == NULL)
        return FAIL_NO_MEMORY(error);
    request->job.run = run_request;
    request->connection = connection;
    request->frame = *frame;
    request->frame.tail.at = memcpy(request->tail, frame->tail.at, frame->tail.left);
    connection->in_flight++;
    job_queue_add(frame->request.verb == VERB_FENCE ? &connection->responding
                                                    : &connection->received,
                  &request->job);
    return 0;
}

static int receive(struct inbound *inbound, struct reader *message, int64_t now,
                   struct error *error)
{
    (void)now;
    struct frame frame;
    int result = 0;
    while (result == 0 && (result = fs_frame_take(message, &frame, error)) > 0)
        result = on_frame(inbound->service_state, &frame, error);
    return result;
}

/* NULL if there is no memory. */
static uint8_t *take_buffer(struct file_server *files)
{
    fs_lock(&files->buffer_lock);
    uint8_t *memory =
        files->free_buffer_count > 0 ? files->free_buffers[--files->free_buffer_count] : NULL;
    fs_unlock(&files->buffer_lock);
    return memory != NULL ? memory : malloc(RESPONSE_SIZE_LIMIT + CACHE_LINE);
}

static void retire(struct file_server *files, struct request *request)
{
    request->connection->buffers_in_use -= request->memory != NULL;
    fs_lock(&files->buffer_lock);
    bool is_kept = request->memory != NULL && files->free_buffer_count < FREE_BUFFER_LIMIT;
    if (is_kept)
        files->free_buffers[files->free_buffer_count++] = request->memory;
    fs_unlock(&files->buffer_lock);
    if (!is_kept)
        free(request->memory);
    free(request);
}

/* With several paths, a buffer stays until the client has confirmed its bytes. */
static size_t buffer_limit(const struct file_connection *connection)
{
    return BUFFER_LIMIT + (connection->has_bond ? MIN(connection->sent_count, IN_FLIGHT_LIMIT) : 0);
}

static int start_requests(struct file_connection *connection, struct error *error)
{
    struct file_server *files = connection->session.files;
    while (connection->received.first != NULL &&
           connection->buffers_in_use < buffer_limit(connection)) {
        struct request *request = request_of(job_queue_take(&connection->received));
        request->memory = take_buffer(files);
        fs_lock(&connection->session.lock);
        connection->users++;
        fs_unlock(&connection->session.lock);
        int result = request->memory != NULL
                         ? fs_thread_pool_submit(&files->pool, &request->job, error)
                         : FAIL_NO_MEMORY(error);
        if (result != 0) {
            release(connection, request);
            return result;
        }
        connection->buffers_in_use++;
    }
    return 0;
}

static void collect(struct file_connection *connection, const char *client, size_t written)
{
    connection->returned += written;
    while (connection->sent.first != NULL &&
           request_of(connection->sent.first)->borrowed_until <= connection->returned) {
        retire(connection->session.files, request_of(job_queue_take(&connection->sent)));
        connection->sent_count--;
    }
    fs_lock(&connection->session.lock);
    struct job_queue done = connection->done;
    connection->done = (struct job_queue){0};
    fs_unlock(&connection->session.lock);
    for (struct job *job; (job = job_queue_take(&done)) != NULL;) {
        const struct request *request = request_of(job);
        fs_activity_note(connection->session.files, client, &request->frame, &request->response,
                         &request->error);
        job_queue_add(&connection->responding, job);
    }
}

/* Adds the next piece to the message, if there is room for it. */
static void send_piece(struct request *request, struct output *output)
{
    struct file_connection *connection = request->connection;
    struct writer *message = &output->message;
    const struct frame *frame = &request->frame;
    struct reader rest = {request->buffer + request->sent, request->length - request->sent};
    if (rest.left + RESPONSE_FRAMES_ROOM <= message->left) {
        SEND_FRAME(message, FRAME_FILE_DATA,
                   .file_data = {frame->request.id, DELIVERY_INLINE, rest.left}, .tail = rest);
        request->sent = request->length;
        return;
    }
    bool has_window = (frame->request.flags & REQUEST_WINDOW) != 0;
    if (!has_window && connection->ring.free == 0)
        return;
    size_t length = MIN(rest.left, MIN(output->slot_size, connection->ring.slot_size));
    struct grant target =
        has_window ? (struct grant){frame->request.address + request->sent, frame->request.key}
                   : fs_remote_ring_take(&connection->ring);
    size_t compressed =
        connection->compresses && !has_window
            ? fs_compress(&connection->compressor, (struct reader){rest.at, length}, output->slot)
            : 0;
    if (compressed > 0) {
        output->write = (struct rma_write){output->slot, compressed, 0, target};
    } else if (length >= SHORTEST_BORROWED) {
        output->write = (struct rma_write){rest.at, length, rest.left, target};
        request->borrowed_until = ++connection->borrowed;
    } else {
        output->write =
            (struct rma_write){memcpy(output->slot, rest.at, length), length, 0, target};
    }
    uint64_t delivery = has_window       ? DELIVERY_WINDOW
                        : compressed > 0 ? DELIVERY_COMPRESSED
                                         : DELIVERY_RING;
    SEND_FRAME(message, FRAME_FILE_DATA,
               .file_data = {frame->request.id, delivery, compressed > 0 ? compressed : length});
    request->sent += length;
}

/* Returns whether the oldest response is now complete. */
static bool send_response(struct file_connection *connection, struct output *output)
{
    struct request *request = request_of(connection->responding.first);
    if (request->sent < request->length)
        send_piece(request, output);
    if (request->sent < request->length)
        return false;
    const struct response *response = &request->response;
    SEND_FRAME(&output->message, FRAME_FILE_RESPONSE,
               .response = {request->frame.request.id, failure_of(request->error.code),
                            response->flags, response->number, response->digest.low,
                            response->digest.high},
               .tail = fs_bytes_of(request->error.text));
    connection->in_flight--;
    connection->sent_count++;
    job_queue_add(&connection->sent, job_queue_take(&connection->responding));
    return true;
}

/* Short responses share a message. */
static void send_responses(struct file_connection *connection, struct output *output)
{
    while (send_response(connection, output) && connection->responding.first != NULL) {
        const struct request *next = request_of(connection->responding.first);
        if (next->length + RESPONSE_FRAMES_ROOM > output->message.left)
            return;
    }
}

/* The RMA probe writes the server's id into the peer's ring. */
static void send_accept(struct file_connection *connection, struct output *output)
{
    uint64_t id = connection->session.files->server->id;
    fs_output_write_probe(output, &connection->ring, id);
    SEND_FRAME(&output->message, FRAME_ACCEPT, .accept = {id});
    connection->is_accepted = true;
}

static int send_next(struct inbound *inbound, struct opportunity *opportunity, struct error *error)
{
    struct file_connection *connection = inbound->service_state;
    collect(connection, inbound->peer.text, opportunity->written);
    fs_warning_queue_log(&connection->session.files->warnings, &inbound->server->settings);
    int result = start_requests(connection, error);
    if (result != 0 || opportunity->output == NULL)
        return result;
    if (!connection->is_accepted)
        send_accept(connection, opportunity->output);
    else if (connection->responding.first != NULL)
        send_responses(connection, opportunity->output);
    return 0;
}

/* Only an idle watcher may be made to reconnect. A request that is already on the wire would be
 * lost, and other clients do not repeat theirs. */
static bool may_reconnect(struct inbound *inbound)
{
    struct file_connection *connection = inbound->service_state;
    if (connection->in_flight > 0)
        return false;
    fs_lock(&connection->session.lock);
    bool may = connection->session.is_watching && connection->session.handles.count == 0;
    fs_unlock(&connection->session.lock);
    return may;
}

const struct service fs_file_service = {FRAME_FILES_OPEN, begin, receive,
                                        send_next,        end,   may_reconnect};
