/* One connection through librdmacm, without a need for its headers. Its interface is fixed for
 * good. libfabric would hide the steps and the reason for a rejection, and add private data. */
#include "system/rdma_connect.h"

#include "base/text.h"
#include "os/resolve.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>

#define PORT_SPACE_TCP 0x0106
#define QUEUE_PAIR_RELIABLE 2
#define MOST_RETRIES 7
#define REASON_NO_LISTENER 8

/* Of enum rdma_cm_event_type. */
enum {
    EVENT_ADDRESS_RESOLVED = 0,
    EVENT_ROUTE_RESOLVED = 2,
    EVENT_UNREACHABLE = 7,
    EVENT_REJECTED = 8,
    EVENT_ESTABLISHED = 9
};

/* These mirror struct rdma_conn_param and ibv_qp_init_attr, and the starts of rdma_event_channel,
 * rdma_cm_event, ibv_context and rdma_cm_id. */
struct parameters {
    const void *private_data;
    uint8_t private_length, responder_resources, initiator_depth, flow_control;
    uint8_t retries, not_ready_retries, has_shared_queue;
    uint32_t queue_pair;
};

struct queue_pair_attributes {
    void *context, *send_queue, *receive_queue, *shared_queue;
    uint32_t sends, receives, send_pieces, receive_pieces, inline_bytes;
    int type, signals_all;
};

struct event_channel {
    int fd;
};

struct event {
    void *id, *listener;
    int type, status;
    struct parameters parameters;
};

struct verbs_context {
    void *device;
};

struct connection_id {
    struct verbs_context *verbs;
};

struct manager {
    struct event_channel *(*rdma_create_event_channel)(void);
    void (*rdma_destroy_event_channel)(struct event_channel *);
    int (*rdma_create_id)(struct event_channel *, struct connection_id **, void *, int);
    int (*rdma_destroy_id)(struct connection_id *);
    int (*rdma_resolve_addr)(struct connection_id *, struct sockaddr *, struct sockaddr *, int);
    int (*rdma_resolve_route)(struct connection_id *, int);
    int (*rdma_create_qp)(struct connection_id *, void *, struct queue_pair_attributes *);
    void (*rdma_destroy_qp)(struct connection_id *);
    int (*rdma_connect)(struct connection_id *, struct parameters *);
    int (*rdma_disconnect)(struct connection_id *);
    int (*rdma_get_cm_event)(struct event_channel *, struct event **);
    int (*rdma_ack_cm_event)(struct event *);
    const char *(*rdma_event_str)(int);
    const char *(*ibv_get_device_name)(void *);
};

struct attempt {
    struct manager calls;
    struct event_channel *channel;
    struct connection_id *id;
    int64_t patience;
    interrupted_fn *interrupted;
    struct connect_outcome *outcome;
};

#define FIND(calls, library, name) LOAD_FUNCTION((calls)->name, library, #name)

static bool load(struct manager *calls)
{
    void *library = dlopen("librdmacm.so.1", RTLD_NOW | RTLD_LOCAL);
    return library != NULL && FIND(calls, library, rdma_create_event_channel) &&
           FIND(calls, library, rdma_destroy_event_channel) &&
           FIND(calls, library, rdma_create_id) && FIND(calls, library, rdma_destroy_id) &&
           FIND(calls, library, rdma_resolve_addr) && FIND(calls, library, rdma_resolve_route) &&
           FIND(calls, library, rdma_create_qp) && FIND(calls, library, rdma_destroy_qp) &&
           FIND(calls, library, rdma_connect) && FIND(calls, library, rdma_disconnect) &&
           FIND(calls, library, rdma_get_cm_event) && FIND(calls, library, rdma_ack_cm_event) &&
           FIND(calls, library, rdma_event_str) && FIND(calls, library, ibv_get_device_name);
}

/* Records an errno value. Always false. */
static bool fail(struct connect_outcome *outcome, int number)
{
    outcome->end = number == ENODEV                                ? CONNECT_NO_ADAPTER
                   : number == ETIMEDOUT || number == EHOSTUNREACH ? CONNECT_NO_ANSWER
                                                                   : CONNECT_FAILED;
    fs_text_copy(outcome->error, sizeof outcome->error, strerror(number));
    return false;
}

static void keep_private_data(const struct parameters *parameters, struct connect_outcome *outcome)
{
    const uint8_t *bytes = parameters->private_data;
    size_t length = bytes != NULL ? parameters->private_length : 0;
    while (length > 0 && bytes[length - 1] == 0)
        length--;
    if (length > 0)
        memcpy(outcome->private_data, bytes, length);
    outcome->private_length = length;
}

/* InfiniBand and RoCE give a reason. iWARP gives an errno value, which drivers choose as they like,
 * so only private data proves that a listener answered. */
static void record_rejection(int status, struct connect_outcome *outcome)
{
    if (status > 0) {
        outcome->reject_reason = status;
        outcome->end = status == REASON_NO_LISTENER ? CONNECT_NO_LISTENER : CONNECT_REJECTED;
        return;
    }
    fail(outcome, -status);
    outcome->end = outcome->private_length > 0 ? CONNECT_REJECTED : CONNECT_REFUSED;
}

static void record_event(const struct attempt *attempt, const struct event *event)
{
    struct connect_outcome *outcome = attempt->outcome;
    if (event->type == EVENT_REJECTED) {
        record_rejection(event->status, outcome);
    } else if (event->status < 0) {
        fail(outcome, -event->status);
    } else {
        outcome->end = event->type == EVENT_UNREACHABLE ? CONNECT_NO_ANSWER : CONNECT_FAILED;
        fs_text_copy(outcome->error, sizeof outcome->error,
                     attempt->calls.rdma_event_str(event->type));
    }
}

/* Waits for the end of a step, whose call gave `result`. True if it is the wanted event. */
static bool await(const struct attempt *attempt, int result, int wanted)
{
    struct connect_outcome *outcome = attempt->outcome;
    if (result != 0)
        return fail(outcome, errno);
    int64_t deadline = fs_now() + attempt->patience;
    struct pollfd watch = {attempt->channel->fd, POLLIN};
    while (poll(&watch, 1, INTERRUPT_TICK / MILLISECOND) <= 0) {
        if (attempt->interrupted()) {
            outcome->end = CONNECT_INTERRUPTED;
            return false;
        }
        if (fs_now() >= deadline)
            return fail(outcome, ETIMEDOUT);
    }
    struct event *event;
    if (attempt->calls.rdma_get_cm_event(attempt->channel, &event) != 0)
        return fail(outcome, errno);
    bool is_wanted = event->type == wanted;
    if (outcome->step == CONNECT_REQUEST)
        keep_private_data(&event->parameters, outcome);
    if (!is_wanted)
        record_event(attempt, event);
    attempt->calls.rdma_ack_cm_event(event);
    return is_wanted;
}

static void request(const struct attempt *attempt)
{
    const struct manager *calls = &attempt->calls;
    struct connect_outcome *outcome = attempt->outcome;
    struct queue_pair_attributes attributes = {.sends = 1,
                                               .receives = 1,
                                               .send_pieces = 1,
                                               .receive_pieces = 1,
                                               .type = QUEUE_PAIR_RELIABLE};
    outcome->step = CONNECT_RESOURCES;
    if (calls->rdma_create_qp(attempt->id, NULL, &attributes) != 0) {
        fail(outcome, errno);
        return;
    }
    struct parameters parameters = {.responder_resources = 1,
                                    .initiator_depth = 1,
                                    .retries = MOST_RETRIES,
                                    .not_ready_retries = MOST_RETRIES};
    outcome->step = CONNECT_REQUEST;
    int result = calls->rdma_connect(attempt->id, &parameters);
    /* Soft-iWARP makes its TCP connection within the call. */
    if (result != 0 && errno == ECONNREFUSED) {
        outcome->end = CONNECT_NO_LISTENER;
    } else if (await(attempt, result, EVENT_ESTABLISHED)) {
        outcome->end = CONNECT_ACCEPTED;
        calls->rdma_disconnect(attempt->id);
    }
    calls->rdma_destroy_qp(attempt->id);
}

static void resolve_and_request(const struct attempt *attempt, struct sockaddr *destination)
{
    const struct manager *calls = &attempt->calls;
    struct connect_outcome *outcome = attempt->outcome;
    int milliseconds = (int)MIN(attempt->patience / MILLISECOND, INT32_MAX);
    outcome->step = CONNECT_ADDRESS;
    if (!await(attempt, calls->rdma_resolve_addr(attempt->id, NULL, destination, milliseconds),
               EVENT_ADDRESS_RESOLVED))
        return;
    if (attempt->id->verbs != NULL)
        fs_text_copy(outcome->device, sizeof outcome->device,
                     calls->ibv_get_device_name(attempt->id->verbs->device));
    outcome->step = CONNECT_ROUTE;
    if (await(attempt, calls->rdma_resolve_route(attempt->id, milliseconds), EVENT_ROUTE_RESOLVED))
        request(attempt);
    else if (outcome->end == CONNECT_NO_ADAPTER)
        outcome->step = CONNECT_ADDRESS; /* loopback resolves, to an adapter that lacks it */
}

static void open_and_try(struct attempt *attempt, struct sockaddr *destination)
{
    const struct manager *calls = &attempt->calls;
    attempt->channel = calls->rdma_create_event_channel();
    if (attempt->channel == NULL) {
        fail(attempt->outcome, errno);
        return;
    }
    if (calls->rdma_create_id(attempt->channel, &attempt->id, NULL, PORT_SPACE_TCP) == 0) {
        resolve_and_request(attempt, destination);
        calls->rdma_destroy_id(attempt->id);
    } else {
        fail(attempt->outcome, errno);
    }
    calls->rdma_destroy_event_channel(attempt->channel);
}

void rdma_try_connect(const struct address *address, int64_t patience, interrupted_fn *interrupted,
                      struct connect_outcome *outcome)
{
    struct attempt attempt = {.patience = patience, .interrupted = interrupted, .outcome = outcome};
    struct addrinfo *list;
    struct error error;
    *outcome = (struct connect_outcome){CONNECT_START, CONNECT_FAILED};
    if (!load(&attempt.calls)) {
        const char *reason = dlerror();
        fs_text_copy(outcome->error, sizeof outcome->error,
                     reason != NULL ? reason : "librdmacm is damaged");
        return;
    }
    if (fs_look_up(address, AI_NUMERICHOST, &list, &error) != 0) {
        outcome->step = CONNECT_ADDRESS;
        fs_text_copy(outcome->error, sizeof outcome->error, error.text);
        return;
    }
    open_and_try(&attempt, list->ai_addr);
    freeaddrinfo(list);
}
