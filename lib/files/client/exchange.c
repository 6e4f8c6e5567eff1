/* The client's state machine for a file session. */
#include "files/client/exchange.h"

#include "os/os.h"

/* For a shorter buffer, copying from the ring costs less than registering a window. */
#define SHORTEST_WINDOW (128 * KIB)

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared */
#define FOR_EACH_IN_FLIGHT(each, exchange)                                                         \
    for (struct in_flight *each = (exchange)->in_flight;                                           \
         each < (exchange)->in_flight + IN_FLIGHT_LIMIT; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void finish(struct exchange *exchange, struct file_request *request,
                   const struct error *failure)
{
    if (request == NULL)
        return;
    if (failure != NULL)
        request->error = *failure;
    request->is_done = true;
    exchange->finished++;
    exchange->woken |= request->waiter;
}

static bool revoke_window(struct exchange *exchange, struct in_flight *entry)
{
    bool had_one = entry->window != NULL;
    if (had_one)
        exchange->granter.revoke(exchange->granter.context, entry->window);
    entry->window = NULL;
    return had_one;
}

void fs_exchange_open(struct exchange *exchange, const struct exchange_setup *setup)
{
    exchange->state = EXCHANGE_NEW;
    exchange->granter = setup->granter;
    exchange->needs_fences = setup->needs_fences;
    exchange->ring = setup->ring;
    exchange->orphan_count = 0;
}

void fs_exchange_close(struct exchange *exchange, const struct error *why)
{
    FOR_EACH_IN_FLIGHT (entry, exchange) {
        revoke_window(exchange, entry);
        finish(exchange, entry->request, why);
        *entry = (struct in_flight){0};
    }
    fs_receive_ring_close(&exchange->ring);
    exchange->state = EXCHANGE_CLOSED;
}

void fs_exchange_fail_queue(struct exchange *exchange, const struct error *why)
{
    for (; exchange->queue != NULL; exchange->queue = exchange->queue->next)
        finish(exchange, exchange->queue, why);
}

void fs_exchange_submit(struct exchange *exchange, struct file_request *request)
{
    assert(request->frame.tail.left <= REQUEST_TAIL_LIMIT);
    request->frame.type = FRAME_FILE_REQUEST;
    request->next = NULL;
    request->is_done = false;
    request->waiter = 0;
    request->length = 0;
    request->response = (struct response_fields){0};
    request->error.code = 0;
    struct file_request **at = &exchange->queue;
    while (*at != NULL)
        at = &(*at)->next;
    *at = request;
}

bool fs_exchange_withdraw(struct exchange *exchange, struct file_request *request)
{
    FOR_EACH_IN_FLIGHT (entry, exchange) {
        if (entry->request != request)
            continue;
        if (entry->window != NULL || entry->state != IN_FLIGHT_REQUEST)
            return false;
        entry->request = NULL;
    }
    struct file_request **at = &exchange->queue;
    while (*at != NULL && *at != request)
        at = &(*at)->next;
    if (*at != NULL)
        *at = request->next;
    return true;
}

void fs_exchange_orphan(struct exchange *exchange, uint64_t handle)
{
    if (exchange->orphan_count < COUNT_OF(exchange->orphans))
        exchange->orphans[exchange->orphan_count++] = handle;
}

bool fs_exchange_is_idle(const struct exchange *exchange)
{
    for (size_t i = 0; i < IN_FLIGHT_LIMIT; i++)
        if (exchange->in_flight[i].state != IN_FLIGHT_UNUSED)
            return false;
    return exchange->state == EXCHANGE_ACCEPTED;
}

/* ---- Sending ---- */

static bool has_room(const struct writer *message, size_t tail)
{
    return REQUEST_FIELDS_SIZE + tail <= message->left;
}

static void send_request(struct exchange *exchange, struct in_flight *entry, struct writer *message)
{
    const struct granter *granter = &exchange->granter;
    struct file_request *request = entry->request = exchange->queue;
    exchange->queue = request->next;
    request->frame.request.id = entry->id;
    struct frame frame = request->frame;
    struct grant grant = {0};
    if (request->is_direct && request->capacity >= SHORTEST_WINDOW)
        entry->window =
            granter->grant(granter->context, request->buffer, request->capacity, &grant);
    if (entry->window != NULL) {
        frame.request.flags |= REQUEST_WINDOW;
        frame.request.address = grant.address;
        frame.request.key = grant.key;
    }
    fs_frame_write(message, &frame);
}

/* Uses the entry for its own fence, else to close an orphan, else for the oldest queued request.
 * Ids are random, so that no response can be sent before its request. */
static int send_next(struct exchange *exchange, struct in_flight *entry, struct writer *message,
                     struct error *error)
{
    bool fences = entry->state == IN_FLIGHT_FENCE_DUE;
    bool has_request =
        exchange->queue != NULL && has_room(message, exchange->queue->frame.tail.left);
    if (!fences &&
        (entry->state != IN_FLIGHT_UNUSED || (exchange->orphan_count == 0 && !has_request)))
        return 0;
    int result = fs_random(&entry->id, error);
    if (result != 0)
        return result;
    entry->state = fences ? IN_FLIGHT_FENCE : IN_FLIGHT_REQUEST;
    if (fences)
        SEND_FRAME(message, FRAME_FILE_REQUEST, .request = {entry->id, VERB_FENCE});
    else if (exchange->orphan_count > 0)
        SEND_FRAME(message, FRAME_FILE_REQUEST,
                   .request = {entry->id, VERB_CLOSE,
                               .handle = exchange->orphans[--exchange->orphan_count]});
    else
        send_request(exchange, entry, message);
    return 0;
}

int fs_exchange_output(struct exchange *exchange, struct writer *message, struct error *error)
{
    if (exchange->state == EXCHANGE_NEW) {
        SEND_FRAME(message, FRAME_FILES_OPEN,
                   .files_open = {fs_receive_ring_fields(&exchange->ring)});
        exchange->state = EXCHANGE_OPENING;
    }
    if (exchange->state != EXCHANGE_ACCEPTED)
        return 0;
    fs_receive_ring_give_back(&exchange->ring, message);
    FOR_EACH_IN_FLIGHT (entry, exchange) {
        int result = has_room(message, 0) ? send_next(exchange, entry, message, error) : 0;
        if (result != 0)
            return result;
    }
    return 0;
}

/* ---- Receiving ---- */

static int on_accept(struct exchange *exchange, const struct frame *frame, struct error *error)
{
    int result = fs_receive_ring_check_probe(&exchange->ring, frame->accept.epoch, error);
    if (result != 0)
        return result;
    exchange->state = EXCHANGE_ACCEPTED;
    return 0;
}

/* Finds the bytes that a FILE_DATA announces. For a window it gives only their length. */
static int find_data(struct exchange *exchange, const struct in_flight *entry,
                     const struct frame *frame, struct reader *bytes, struct error *error)
{
    uint64_t delivery = frame->file_data.delivery;
    *bytes = (struct reader){frame->tail.at, frame->file_data.length};
    if (delivery == DELIVERY_INLINE && bytes->left == frame->tail.left)
        return 0;
    bool is_in_ring = delivery == DELIVERY_RING || delivery == DELIVERY_COMPRESSED;
    if (!is_in_ring && (delivery != DELIVERY_WINDOW || entry->window == NULL))
        return fs_frame_reject(frame, "it does not fit the request", error);
    if (is_in_ring && fs_receive_ring_take(&exchange->ring, frame, bytes->left, bytes, error) != 0)
        return error->code;
    exchange->rma_bytes += bytes->left;
    return delivery == DELIVERY_COMPRESSED
               ? fs_receive_ring_expand(&exchange->ring, frame, bytes, error)
               : 0;
}

static int on_data(struct exchange *exchange, struct in_flight *entry, const struct frame *frame,
                   struct error *error)
{
    if (entry->state != IN_FLIGHT_REQUEST)
        return fs_frame_reject(frame, "it does not fit the request", error);
    struct file_request *request = entry->request;
    struct reader bytes;
    int result = find_data(exchange, entry, frame, &bytes, error);
    if (result != 0 || request == NULL)
        return result;
    if (!range_fits(request->length, bytes.left, request->capacity))
        return fs_frame_reject(frame, "it does not fit the request", error);
    if (frame->file_data.delivery != DELIVERY_WINDOW && bytes.left > 0)
        memcpy(request->buffer + request->length, bytes.at, bytes.left);
    request->length += bytes.left;
    return 0;
}

static void on_response(struct exchange *exchange, struct in_flight *entry,
                        const struct frame *frame)
{
    struct file_request *request = entry->request;
    if (request == NULL && (frame->response.flags & RESPONSE_HANDLE) != 0)
        fs_exchange_orphan(exchange, entry->id);
    if (request != NULL && entry->state == IN_FLIGHT_REQUEST) {
        request->response = frame->response;
        result_of(frame->response.failure, frame->tail, &request->error);
    }
    if (revoke_window(exchange, entry) && exchange->needs_fences) {
        entry->state = IN_FLIGHT_FENCE_DUE;
        return;
    }
    finish(exchange, request, NULL);
    *entry = (struct in_flight){0};
}

int fs_exchange_receive(struct exchange *exchange, const struct frame *frame, struct error *error)
{
    if (frame->type == FRAME_ACCEPT && exchange->state == EXCHANGE_OPENING)
        return on_accept(exchange, frame, error);
    FOR_EACH_IN_FLIGHT (entry, exchange) {
        if (entry->state != IN_FLIGHT_REQUEST && entry->state != IN_FLIGHT_FENCE)
            continue;
        if (frame->type == FRAME_FILE_DATA && frame->file_data.id == entry->id)
            return on_data(exchange, entry, frame, error);
        if (frame->type == FRAME_FILE_RESPONSE && frame->response.id == entry->id) {
            on_response(exchange, entry, frame);
            return 0;
        }
    }
    return fs_frame_reject(frame, "it was not asked for", error);
}
