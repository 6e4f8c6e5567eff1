/* A fabric: its listener and its queue of connection events. */
#include "fabric/internal.h"

#include "os/os.h"
#include "os/poll_set.h"
#include "os/provider_sockets.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_QUEUE_SIZE 256
#define EVENT_INTERVAL MILLISECOND /* for a thread that does not sleep */
#define PARKING_INTERVAL MILLISECOND
#define CONNECTION_DATA_LIMIT 256
#define CLOSING_ROUNDS 16

static int open_event_queue(struct fabric *fabric)
{
    struct fi_eq_attr attributes = {.size = EVENT_QUEUE_SIZE,
                                    .wait_obj = fs_wait_object(fabric->provider)};
    if (fi_eq_open(fabric->fid, &attributes, &fabric->eq, NULL) == 0) {
        fabric->eq_fd = fs_wait_descriptor(&fabric->eq->fid);
        return 0;
    }
    fabric->eq = NULL;
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_eq_open(fabric->fid, &attributes, &fabric->eq, NULL);
}

/* For a provider whose fabrics must never be closed: the process has one, which threads share. */
static int open_lasting_fid(struct fabric *fabric)
{
    static _Atomic(struct fid_fabric *) lasting[PROVIDER_LIMIT];
    size_t index = (size_t)(fabric->provider - fs_provider_at(0));
    fabric->fid = atomic_load(&lasting[index]);
    if (fabric->fid != NULL)
        return 0;
    int result = fs_libfabric.fabric(fabric->info->fabric_attr, &fabric->fid, NULL);
    if (result == 0)
        atomic_store(&lasting[index], fabric->fid);
    return result;
}

static int open_fabric(struct fabric *fabric, bool listening, const struct address *from,
                       struct error *error)
{
    struct fi_info *info;
    int result = fs_adapter_find(fabric->provider, &fabric->address, listening, from, &info, error);
    if (result != 0)
        return result;
    fabric->info = info;
    result = fabric->provider->close_stops_all
                 ? open_lasting_fid(fabric)
                 : fs_libfabric.fabric(fabric->info->fabric_attr, &fabric->fid, NULL);
    if (result != 0)
        return fs_libfabric_fail(error, "fi_fabric", result);
    result = open_event_queue(fabric);
    return result == 0 ? 0 : fs_libfabric_fail(error, "fi_eq_open", result);
}

/* Returns libfabric's own result. */
static int open_listener(struct fabric *fabric)
{
    int result = fi_passive_ep(fabric->fid, fabric->info, &fabric->listener, NULL);
    if (result != 0)
        return result;
    result = fi_pep_bind(fabric->listener, &fabric->eq->fid, 0);
    if (result != 0)
        return result;
    return fi_listen(fabric->listener);
}

static int start_listening(struct fabric *fabric, struct error *error)
{
    int result = open_listener(fabric);
    if (result == -FI_EADDRINUSE)
        return FAIL(error, FABSYNC_EADDRINUSE, PORT_IN_USE_TEXT);
    if (result != 0)
        return fs_libfabric_fail(error, "fi_listen", result);

    struct address bound;
    result = fs_local_address(&fabric->listener->fid, &bound);
    if (result != 0)
        return fs_libfabric_fail(error, "fi_getname", result);
    fabric->address.port = bound.port;
    if (!fabric->provider->rdma)
        fs_sockets_tag_listener(&bound);
    return 0;
}

static struct fabric *allocate(const struct provider *provider, const struct address *address,
                               bool listening)
{
    struct fabric *fabric = calloc(1, sizeof *fabric);
    if (fabric == NULL)
        return NULL;
    fabric->provider = provider;
    fabric->address = *address;
    fabric->eq_fd = fabric->poll_set = -1;
    fabric->shares_domains = listening;
    fabric->last_active = fs_now();
    return fabric;
}

static int create(const struct provider *provider, const struct address *address, bool listening,
                  const struct address *from, struct fabric **created, struct error *error)
{
    struct fabric *fabric = allocate(provider, address, listening);
    if (fabric == NULL)
        return FAIL_NO_MEMORY(error);
    int result = open_fabric(fabric, listening, from, error);
    if (result == 0 && listening)
        result = start_listening(fabric, error);
    if (result != 0) {
        fs_fabric_close(fabric);
        return result;
    }
    *created = fabric;
    return 0;
}

static bool can_listen_at_a_free_port(const struct provider *provider, struct address address)
{
    struct fabric *fabric;
    struct error ignored;
    address.port = 0;
    if (create(provider, &address, true, NULL, &fabric, &ignored) != 0)
        return false;
    fs_fabric_close(fabric);
    return true;
}

int fs_fabric_listen(const struct provider *provider, const struct address *address,
                     struct fabric **fabric, struct error *error)
{
    /* Providers on sockets do not say why a bind failed, or silently share the port. */
    int result = provider->rdma ? 0 : fs_address_check_bind(address, error);
    if (result == 0)
        result = create(provider, address, true, NULL, fabric, error);
    /* On NetworkDirect, libfabric calls a busy port an unspecified error. */
    if (result == FABSYNC_ESYSTEM && OS_HAS_NETWORKDIRECT && provider->rdma && address->port != 0 &&
        can_listen_at_a_free_port(provider, *address))
        return FAIL(error, FABSYNC_EADDRINUSE, PORT_IN_USE_TEXT);
    return result;
}

int fs_fabric_open_towards(const struct provider *provider, const struct address *address,
                           struct fabric **fabric, struct error *error)
{
    return create(provider, address, false, NULL, fabric, error);
}

int fs_fabric_open_between(const struct provider *provider, const struct address *from,
                           const struct address *address, struct fabric **fabric,
                           struct error *error)
{
    return create(provider, address, false, from, fabric, error);
}

int fs_fabric_open_beside(struct fabric *listener, struct fabric **opened, struct error *error)
{
    struct fabric *fabric = allocate(listener->provider, &listener->address, true);
    if (fabric == NULL)
        return FAIL_NO_MEMORY(error);
    fabric->parent = listener;
    fabric->fid = listener->fid;
    fabric->listener = listener->listener;
    fs_fabric_poll_before_sleep(fabric, listener->spins);
    int result = open_event_queue(fabric);
    if (result != 0) {
        fs_fabric_close(fabric);
        return fs_libfabric_fail(error, "fi_eq_open", result);
    }
    *opened = fabric;
    return 0;
}

const struct fabric *fs_fabric_listener(const struct fabric *fabric)
{
    return fabric->parent != NULL ? fabric->parent : fabric;
}

void fs_fabric_shape(struct fabric *fabric, size_t depth)
{
    fabric->shares_domains = false;
    fabric->depth = depth;
}

void fs_fabric_spin(struct fabric *fabric)
{
    fabric->spins = true;
}

void fs_fabric_poll_before_sleep(struct fabric *fabric, bool is_endless)
{
    fabric->polls_before_sleep = true;
    fabric->spins = fabric->spin.is_endless = is_endless;
}

static void close_listener(struct fabric *fabric)
{
    struct address bound;
    if (!fabric->provider->rdma && fs_local_address(&fabric->listener->fid, &bound) == 0)
        fs_sockets_stop_listener(&bound);
    fi_close(&fabric->listener->fid);
}

static bool read_event(struct fabric *fabric);

static void reject_all(struct fabric *fabric)
{
    while (fabric->request_count > 0)
        fs_fabric_reject(fabric);
}

/* Their clients would otherwise wait for their timeouts. Reading events may accept further ones. */
static void end_unread_requests(struct fabric *fabric)
{
    struct address bound;
    if (fs_local_address(&fabric->listener->fid, &bound) != 0)
        return;
    for (int round = 0; round < CLOSING_ROUNDS && fs_sockets_drop_unanswered(&bound, 0); round++) {
        for (int left = REQUEST_LIMIT; left > 0 && read_event(fabric);)
            left--;
        reject_all(fabric);
    }
}

void fs_fabric_close(struct fabric *fabric)
{
    reject_all(fabric);
    if (fabric->listener != NULL && fabric->parent == NULL &&
        fabric->provider->leaks_unread_requests)
        end_unread_requests(fabric);
    fs_fabric_close_idle_domains(fabric);
    if (fabric->poll_set >= 0)
        fs_poll_set_close(fabric->poll_set);
    fs_hash_table_free(&fabric->endpoints);
    /* Nothing may come between these two: tcp crashes if it reads a request once the listener is
     * closed, and on Windows it reads until the event queue is closed. */
    if (fabric->listener != NULL && fabric->parent == NULL)
        close_listener(fabric);
    if (fabric->eq != NULL)
        fi_close(&fabric->eq->fid);
    if (fabric->fid != NULL && fabric->parent == NULL && !fabric->provider->close_stops_all)
        fi_close(&fabric->fid->fid);
    if (fabric->info != NULL)
        fs_libfabric.freeinfo(fabric->info);
    free(fabric);
}

const struct provider *fs_fabric_provider(const struct fabric *fabric)
{
    return fabric->provider;
}

const struct address *fs_fabric_address(const struct fabric *fabric)
{
    return &fabric->address;
}

int fs_fabric_check_listener(const struct fabric *fabric, struct error *error)
{
    if (fabric->listener_loss == 0)
        return 0;
    return FAIL(error, FABSYNC_ECONNECTION, "%s",
                fabric->listener_loss == FI_ENODEV
                    ? "the RDMA device was removed"
                    : "the address has moved to another port, as when a bond fails over");
}

bool fs_fabric_outlives_devices(const struct fabric *fabric)
{
    return fabric->provider->rdma && address_is_wildcard(&fabric->address);
}

bool fs_fabric_has_request(const struct fabric *fabric)
{
    return fabric->request_count > 0;
}

const struct token *fs_fabric_request_token(const struct fabric *fabric)
{
    return &fabric->requests[0].token;
}

struct request fs_fabric_take_request(struct fabric *fabric)
{
    fabric = fabric->parent != NULL ? fabric->parent : fabric;
    struct request request = fabric->requests[0];
    fabric->request_count--;
    for (size_t i = 0; i < fabric->request_count; i++)
        fabric->requests[i] = fabric->requests[i + 1];
    return request;
}

static void reject(struct fabric *fabric, struct fi_info *request)
{
    fi_reject(fabric->listener, request->handle, NULL, 0);
    fs_libfabric.freeinfo(request);
}

void fs_fabric_reject(struct fabric *fabric)
{
    reject(fabric, fs_fabric_take_request(fabric).info);
}

void fs_fabric_ignore_requests(struct fabric *fabric, bool ignores)
{
    fabric->ignores_requests = ignores;
}

/* An event can outlive its endpoint, so `fid` is compared and never followed. The endpoint's domain
 * is woken, so that its last completions are collected along with the event. */
static struct endpoint *endpoint_of_event(struct fabric *fabric, const struct fid *fid)
{
    FOR_EACH_WITH_HASH (node, &fabric->endpoints, hash_of_fid(fid)) {
        struct endpoint *endpoint = CONTAINER_OF(node, struct endpoint, by_fid);
        if (&endpoint->fid->fid == fid) {
            domain_wake(fabric, endpoint->domain);
            return endpoint;
        }
    }
    return NULL;
}

/* A request, even one that failed, may have used up the call to fi_listen(). */
static void note_request(struct fabric *fabric)
{
    fabric->must_listen = fabric->provider->listens_once;
}

static bool read_failure(struct fabric *fabric)
{
    struct fi_eq_err_entry failure = {0};
    if (fi_eq_readerr(fabric->eq, &failure, 0) < 0)
        return false;
    if (fabric->listener != NULL && failure.fid == &fabric->listener->fid) {
        int code = abs(failure.err);
        note_request(fabric);
        if (fabric->provider->rdma && (code == FI_ENODEV || code == FI_EADDRNOTAVAIL))
            fabric->listener_loss = code;
    }
    struct endpoint *endpoint = endpoint_of_event(fabric, failure.fid);
    if (endpoint != NULL)
        fs_endpoint_on_lost(endpoint, failure.err != 0 ? abs(failure.err) : FI_EOTHER);
    return true;
}

/* verbs calls rdma_connect() inside fi_eq_read(). If that fails, as on Soft-iWARP when nothing
 * listens, 1.17 only returns the error: it makes no event and names no endpoint. */
static bool fail_dial(struct fabric *fabric, int code)
{
    struct endpoint *endpoint = fabric->last_dialled;
    if (!fabric->provider->rdma || endpoint == NULL || endpoint->state != ENDPOINT_CONNECTING)
        return false;
    fs_endpoint_on_lost(endpoint, code);
    return endpoint->state == ENDPOINT_LOST;
}

static bool read_event(struct fabric *fabric)
{
    if (fabric->must_listen)
        fabric->must_listen = fi_listen(fabric->listener) != 0;
    uint32_t type;
    union {
        struct fi_eq_cm_entry entry;
        uint8_t room[sizeof(struct fi_eq_cm_entry) + CONNECTION_DATA_LIMIT];
    } event;
    ssize_t result = fi_eq_read(fabric->eq, &type, &event, sizeof event, 0);
    if (result == -FI_EAVAIL)
        return read_failure(fabric);
    if (result < 0)
        return result != -FI_EAGAIN && fail_dial(fabric, (int)-result);
    /* A stock libfabric.dll returns 0, and no event, if its signal comes after the event was read.
     */
    if ((size_t)result < sizeof event.entry)
        return false;

    struct token token = {0};
    if ((size_t)result >= sizeof event.entry + sizeof token)
        memcpy(&token, event.room + sizeof event.entry, sizeof token);
    if (type == FI_CONNREQ)
        note_request(fabric);
    struct endpoint *endpoint = endpoint_of_event(fabric, event.entry.fid);
    if (type == FI_CONNREQ && fabric->request_count < REQUEST_LIMIT)
        fabric->requests[fabric->request_count++] = (struct request){event.entry.info, token};
    else if (type == FI_CONNREQ)
        reject(fabric, event.entry.info);
    else if (type == FI_CONNECTED && endpoint != NULL)
        fs_endpoint_on_connected(endpoint, token);
    else if (type == FI_SHUTDOWN && endpoint != NULL)
        fs_endpoint_on_lost(endpoint, 0);
    return true;
}

static bool collect_completions(struct fabric *fabric, bool drains)
{
    bool active = fs_domains_progress(fabric, drains);
    for (size_t left = fabric->backlog.count; left > 0; left--) {
        struct endpoint *endpoint = CONTAINER_OF(fabric->backlog.first, struct endpoint, backlog);
        list_remove(&endpoint->backlog);
        fs_endpoint_issue(endpoint);
    }
    fabric->active |= active;
    return active;
}

bool fs_fabric_progress(struct fabric *fabric)
{
    bool active = false;
    for (size_t i = 0; i < EVENT_QUEUE_SIZE && read_event(fabric); i++)
        active = true;
    fabric->active |= active;
    /* After the events, so that a peer's last messages have been collected when its loss is seen.
     */
    return collect_completions(fabric, true) || active;
}

bool fs_fabric_poll(struct fabric *fabric)
{
    return collect_completions(fabric, false);
}

void fs_fabric_turn(struct fabric *fabric, int64_t now)
{
    if (OS_HAS_EPOLL && now >= fabric->parking_due) {
        fs_domains_park(fabric);
        fabric->parking_due = now + PARKING_INTERVAL;
    }
    if (now >= fabric->events_due) {
        fs_fabric_progress(fabric);
        fabric->events_due = now + EVENT_INTERVAL;
    } else if (!fabric->was_polled) {
        fs_fabric_poll(fabric);
    }
    fabric->was_polled = false;
}

void *fs_fabric_take_ready(struct fabric *fabric)
{
    struct endpoint *endpoint = LIST_ITEM(fabric->ready.first, struct endpoint, ready);
    if (endpoint == NULL)
        return NULL;
    list_remove(&endpoint->ready);
    return endpoint->owner;
}
