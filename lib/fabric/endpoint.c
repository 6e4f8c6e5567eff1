/* Opening, starting and closing an endpoint. */
#include "fabric/internal.h"

#include "os/os.h"

#include <stdlib.h>

static void learn_peer(struct endpoint *endpoint)
{
    const struct fi_info *info = endpoint->info;
    uint64_t name[16];
    size_t length = sizeof name;
    /* Not every provider puts the peer's address into a request. */
    if (!fs_address_from_sockaddr(info->dest_addr, info->dest_addrlen, &endpoint->peer) &&
        (fi_getpeer(endpoint->fid, name, &length) != 0 ||
         !fs_address_from_sockaddr(name, length, &endpoint->peer)))
        endpoint->peer = (struct address){.host = "unknown"};
}

/* Returns libfabric's own result. */
static int bind_and_enable(struct endpoint *endpoint)
{
    int result = fi_ep_bind(endpoint->fid, &endpoint->fabric->eq->fid, 0);
    if (result != 0)
        return result;
    result = fi_ep_bind(endpoint->fid, &endpoint->domain->cq->fid, FI_TRANSMIT | FI_RECV);
    if (result != 0)
        return result;
    return fi_enable(endpoint->fid);
}

static int create(struct endpoint *endpoint, struct error *error)
{
    struct fabric *fabric = endpoint->fabric;
    struct fi_info *info = endpoint->info;
    size_t receives = fabric->depth != 0 ? fabric->depth : RECEIVE_DEPTH;
    if (info->rx_attr->size < receives || info->tx_attr->size < MAX(fabric->depth, 2))
        return FAIL(error, FABSYNC_EPROVIDER,
                    "the queues of %s are too short: they hold %zu operations, and %zu are needed",
                    fabric->provider->name, MIN(info->rx_attr->size, info->tx_attr->size),
                    receives);
    if (info->ep_attr->max_msg_size < SMALLEST_SIZE_LIMIT)
        return FAIL(error, FABSYNC_EPROVIDER,
                    "the largest message of %s has %zu bytes: fabsync needs %zu",
                    fabric->provider->name, info->ep_attr->max_msg_size, SMALLEST_SIZE_LIMIT);
    /* Deeper queues would only pin more memory. */
    receives = info->rx_attr->size = MIN(info->rx_attr->size, receive_capacity(fabric));
    info->tx_attr->size = MIN(info->tx_attr->size, transmit_capacity(fabric));
    endpoint->receive = (struct queue){endpoint->operations, receives};
    endpoint->transmit = (struct queue){endpoint->operations + receives, info->tx_attr->size};

    int result = fs_domain_choose(fabric, info, &endpoint->domain, error);
    if (result != 0)
        return result;
    list_append(&endpoint->domain->endpoints, &endpoint->in_domain);
    result = fi_endpoint(endpoint->domain->fid, info, &endpoint->fid, NULL);
    if (result != 0) {
        endpoint->fid = NULL;
        return fs_fail_pinning(fabric->provider, "fi_endpoint", result, error);
    }
    fs_hash_table_add(&fabric->endpoints, &endpoint->by_fid, hash_of_fid(&endpoint->fid->fid));
    learn_peer(endpoint);
    result = bind_and_enable(endpoint);
    if (result != 0)
        return fs_fail_pinning(fabric->provider, "fi_enable", result, error);
    if (!fabric->provider->omits_lengths)
        return 0;
    return fs_region_open(endpoint, endpoint->operations,
                          operation_capacity(fabric) * sizeof(struct operation), ACCESS_BUFFER,
                          &endpoint->prefixes, NULL, error);
}

int fs_endpoint_open(struct fabric *fabric, struct endpoint **opened, struct error *error)
{
    struct endpoint *endpoint =
        calloc(1, sizeof *endpoint + operation_capacity(fabric) * sizeof(struct operation));
    if (endpoint == NULL) {
        if (fabric->listener != NULL)
            fs_fabric_reject(fabric);
        return FAIL_NO_MEMORY(error);
    }
    endpoint->fabric = fabric;
    struct request request =
        fabric->listener != NULL ? fs_fabric_take_request(fabric) : (struct request){fabric->info};
    endpoint->info = request.info;
    endpoint->token = request.token;
    int result = create(endpoint, error);
    if (result != 0) {
        fs_endpoint_close(endpoint);
        return result;
    }
    *opened = endpoint;
    return 0;
}

void fs_endpoint_drop_prefixes(struct endpoint *endpoint)
{
    fs_region_close(endpoint->prefixes);
    endpoint->prefixes = NULL;
}

void fs_endpoint_set_owner(struct endpoint *endpoint, void *owner)
{
    endpoint->owner = owner;
}

void fs_endpoint_set_own_token(struct endpoint *endpoint, const struct token *token)
{
    endpoint->own_token = *token;
    endpoint->has_own_token = true;
}

int fs_endpoint_start(struct endpoint *endpoint, struct error *error)
{
    const struct token *token = endpoint->has_own_token ? &endpoint->own_token : NULL;
    size_t size = token != NULL ? sizeof *token : 0;
    int result = endpoint->fabric->listener != NULL
                     ? fi_accept(endpoint->fid, token, size)
                     : fi_connect(endpoint->fid, endpoint->info->dest_addr, token, size);
    endpoint->was_started = result == 0;
    if (endpoint->fabric->listener == NULL)
        endpoint->fabric->last_dialled = endpoint;
    if (result != 0)
        fs_endpoint_on_lost(endpoint, -result);
    if (endpoint->state == ENDPOINT_LOST)
        *error = endpoint->error;
    return endpoint->error.code;
}

static bool has_unanswered_request(const struct endpoint *endpoint)
{
    uint32_t since = endpoint->fabric->provider->keeps_requests_since;
    if (endpoint->fabric->listener == NULL || endpoint->was_started)
        return false;
    return endpoint->fid == NULL || (since != 0 && fs_libfabric.version() >= since);
}

void fs_endpoint_close(struct endpoint *endpoint)
{
    struct fabric *fabric = endpoint->fabric;
    endpoint->state = ENDPOINT_LOST;
    if (fabric->last_dialled == endpoint)
        fabric->last_dialled = NULL;
    /* A child process may share the socket, and then closing alone would not tell the peer. */
    if (endpoint->fid != NULL && endpoint->was_connected && !fabric->provider->shutdown_is_unsafe)
        fi_shutdown(endpoint->fid, 0);
    if (endpoint->fid != NULL) {
        fs_hash_table_remove(&fabric->endpoints, &endpoint->by_fid);
        fi_close(&endpoint->fid->fid);
        domain_wake(fabric, endpoint->domain);
    }
    if (has_unanswered_request(endpoint))
        fi_reject(fabric->listener, endpoint->info->handle, NULL, 0);
    endpoint->fid = NULL;
    /* Cancelled operations are reported after the close, and point into this endpoint. */
    fs_fabric_progress(fabric);
    fs_region_close(endpoint->prefixes);

    list_remove(&endpoint->in_domain);
    list_remove(&endpoint->ready);
    list_remove(&endpoint->backlog);
    if (endpoint->info != fabric->info)
        fs_libfabric.freeinfo(endpoint->info);
    free(endpoint);
}

const struct address *fs_endpoint_peer(const struct endpoint *endpoint)
{
    return &endpoint->peer;
}

void fs_endpoint_local(const struct endpoint *endpoint, struct address *address)
{
    struct address local;
    if (fs_local_address(&endpoint->fid->fid, &local) == 0 && !address_is_wildcard(&local))
        *address = local;
}

const struct token *fs_endpoint_token(const struct endpoint *endpoint)
{
    return &endpoint->token;
}

size_t fs_endpoint_size_limit(const struct endpoint *endpoint)
{
    size_t limit = endpoint->info->ep_attr->max_msg_size;
    return endpoint->prefixes != NULL ? MIN(limit, UINT32_MAX) - LENGTH_PREFIX_SIZE : limit;
}
