/* Making the fabric connections of a run. */
#include "peer/connections.h"

#include "fabric/adapter.h"

#include <assert.h>
#include <inttypes.h>
#include <openssl/crypto.h>

/* The dialling end sends the first with its connection request, and gets the second back. */
struct tokens {
    struct token request;
    struct token response;
};

static bool is_same(const struct token *a, const struct token *b)
{
    return CRYPTO_memcmp(a, b, sizeof *a) == 0;
}

int run_listening_address(const struct run *run, const struct provider *provider,
                          struct address *address, struct error *error)
{
    if (run->is_peer && strcmp(run->provider, "auto") != 0) {
        struct selection allowed;
        int result = fs_provider_select(run->provider, &allowed, error);
        if (result != 0)
            return result;
        if (allowed.first != provider)
            return FAIL(error, FABSYNC_EPROVIDER, "it was started with --provider %s, and not %s",
                        run->provider, provider->name);
    }
    *address = run->here;
    address->port = run->bound.port;
    struct adapters adapters;
    fs_adapters_under(provider, address, &adapters);
    if (!provider->rdma || adapters.count > 0)
        return 0;
    fs_adapters_under(provider, &run->bound, &adapters);
    /* A client's own peer was given no --listen, so an adapter that has only IPv6 will do. */
    if (adapters.count == 0 && run->is_own)
        fs_adapters_under(provider, &(struct address){"::", run->bound.port}, &adapters);
    for (size_t i = 0; i < adapters.count; i++) {
        if (!address_is_loopback(&adapters.addresses[i])) {
            *address = adapters.addresses[i];
            return 0;
        }
    }
    return FAIL(error, FABSYNC_EPROVIDER,
                "no %s adapter has the address %s; give the peer's --listen the address of one",
                provider->name, run->here.host);
}

static int prepare(const struct connection_plan *plan, struct connections *connections,
                   const struct provider **provider, struct error *error)
{
    assert(plan->count <= CONNECTION_LIMIT);
    *connections = (struct connections){0};
    struct selection selection;
    int result = fs_provider_select(plan->provider, &selection, error);
    if (result == 0)
        result = fs_wakeup_open(&connections->wakeup, error);
    connections->has_wakeup = result == 0;
    *provider = selection.first;
    return result;
}

static int start_endpoint(struct connections *connections, const struct token *token,
                          struct error *error)
{
    struct endpoint *endpoint;
    int result = fs_endpoint_open(connections->fabric, &endpoint, error);
    if (result != 0)
        return result;
    connections->endpoints[connections->count++] = endpoint;
    fs_endpoint_set_own_token(endpoint, token);
    return fs_endpoint_start(endpoint, error);
}

/* Makes progress. If there is none to make, sleeps up to the deadline, or INTERRUPT_TICK. */
static void make_progress(struct connections *connections, int64_t deadline)
{
    if (fs_fabric_progress(connections->fabric))
        return;
    int64_t tick = fs_now() + INTERRUPT_TICK;
    fs_fabric_wait(&connections->fabric, 1, &connections->wakeup, MIN(deadline, tick));
    fs_fabric_progress(connections->fabric);
}

/* One step of a wait for a connection. A message meanwhile means that the other end failed. */
static int wait_a_step(struct run *run, struct connections *connections, int64_t deadline,
                       struct error *error)
{
    if (fs_now() >= deadline)
        return FAIL(error, FABSYNC_ECONNECTION,
                    "no %s connection to %s came about within %" PRId64
                    " ms, though the control channel works; open that port in the firewall (fix it "
                    "with fabsync peer --data-port), or run fabsync diag interop",
                    fs_fabric_provider(connections->fabric)->name,
                    fs_address_text(&connections->address).text, run->timeout / MILLISECOND);
    make_progress(connections, deadline);
    return channel_check(run->channel, error);
}

static int await_newest(struct run *run, struct connections *connections, int64_t deadline,
                        struct error *error)
{
    const struct endpoint *endpoint = connections->endpoints[connections->count - 1];
    int result = 0;
    while (result == 0 && fs_endpoint_state(endpoint) == ENDPOINT_CONNECTING)
        result = wait_a_step(run, connections, deadline, error);
    if (result != 0 || fs_endpoint_state(endpoint) == ENDPOINT_CONNECTED)
        return result;
    *error = *fs_endpoint_error(endpoint);
    return error->code;
}

/* Each end sends its result exactly once, and receives the other's unless that came as an error. */
static int exchange_results(struct run *run, unsigned errors_before, int result,
                            struct error *error)
{
    struct error later;
    bool has_other_failed = channel_errors_received(run->channel) != errors_before;
    cJSON *message =
        result == 0 || has_other_failed ? message_new("settled") : message_of_error(error);
    int exchanged = channel_send(run->channel, message, &later);
    if (exchanged == 0 && !has_other_failed && result != FABSYNC_ECLOSED)
        exchanged =
            channel_expect(run->channel, "settled", fs_now() + 2 * run->timeout, NULL, &later);
    if (result == 0 && exchanged != 0)
        *error = later;
    return result != 0 ? result : exchanged;
}

static void configure_fabric(struct fabric *fabric, const struct connection_plan *plan)
{
    fs_fabric_shape(fabric, plan->depth);
    if (plan->spins)
        fs_fabric_spin(fabric);
}

static int listen_and_offer(struct run *run, const struct connection_plan *plan,
                            struct connections *connections, struct tokens *tokens,
                            struct error *error)
{
    const struct provider *provider;
    int result = prepare(plan, connections, &provider, error);
    if (result != 0)
        return result;
    result = run_listening_address(run, provider, &connections->address, error);
    if (result != 0)
        return result;
    result = fs_fabric_listen(provider, &connections->address, &connections->fabric, error);
    if (result != 0)
        return result;
    result = run_secret(tokens, plan->count * sizeof *tokens, error);
    if (result != 0)
        return result;
    configure_fabric(connections->fabric, plan);
    connections->address = *fs_fabric_address(connections->fabric);
    cJSON *offer = message_new("listening");
    run_put_address(run, &offer, &connections->address);
    message_put_bytes(&offer, "tokens", tokens, plan->count * sizeof *tokens);
    return channel_send(run->channel, offer, error);
}

static int accept_next(struct run *run, struct connections *connections,
                       const struct tokens *tokens, struct error *error)
{
    int64_t deadline = fs_now() + run->timeout;
    struct fabric *fabric = connections->fabric;
    while (!fs_fabric_has_request(fabric) ||
           !is_same(fs_fabric_request_token(fabric), &tokens->request)) {
        if (fs_fabric_has_request(fabric))
            fs_fabric_reject(fabric);
        if (!fs_fabric_has_request(fabric) && wait_a_step(run, connections, deadline, error) != 0)
            return error->code;
    }
    int result = start_endpoint(connections, &tokens->response, error);
    return result != 0 ? result : await_newest(run, connections, deadline, error);
}

int connections_accept(struct run *run, const struct connection_plan *plan,
                       struct connections *connections, struct error *error)
{
    struct tokens tokens[CONNECTION_LIMIT];
    unsigned errors_before = channel_errors_received(run->channel);
    int result = listen_and_offer(run, plan, connections, tokens, error);
    for (size_t i = 0; result == 0 && i < plan->count; i++)
        result = accept_next(run, connections, &tokens[i], error);
    return exchange_results(run, errors_before, result, error);
}

static int take_offer(struct run *run, const struct connection_plan *plan,
                      struct connections *connections, struct tokens *tokens, struct error *error)
{
    const struct provider *provider;
    struct error own;
    int prepared = prepare(plan, connections, &provider, &own);
    cJSON *offer;
    int result = run_expect(run, "listening", &offer, error);
    if (result != 0)
        return result;
    struct fields fields = {offer, error};
    run_field_address(run, &fields, prepared != 0 || provider->rdma, &connections->address);
    field_bytes(&fields, "tokens", tokens, plan->count * sizeof *tokens);
    cJSON_Delete(offer);
    if (prepared != 0)
        *error = own;
    if (prepared != 0 || fields.result != 0)
        return error->code;
    result = fs_fabric_open_towards(provider, &connections->address, &connections->fabric, error);
    if (result == 0)
        configure_fabric(connections->fabric, plan);
    return result;
}

static int dial_next(struct run *run, struct connections *connections, const struct tokens *tokens,
                     struct error *error)
{
    int result = start_endpoint(connections, &tokens->request, error);
    if (result != 0)
        return result;
    result = await_newest(run, connections, fs_now() + run->timeout, error);
    if (result != 0)
        return result;
    if (!is_same(fs_endpoint_token(connections->endpoints[connections->count - 1]),
                 &tokens->response))
        return FAIL(error, FABSYNC_EPROTOCOL,
                    "what answers at %s is not the other end of this run; check that no "
                    "other host has that address",
                    fs_address_text(&connections->address).text);
    return 0;
}

int connections_dial(struct run *run, const struct connection_plan *plan,
                     struct connections *connections, struct error *error)
{
    struct tokens tokens[CONNECTION_LIMIT];
    unsigned errors_before = channel_errors_received(run->channel);
    int result = take_offer(run, plan, connections, tokens, error);
    for (size_t i = 0; result == 0 && i < plan->count; i++)
        result = dial_next(run, connections, &tokens[i], error);
    return exchange_results(run, errors_before, result, error);
}

void connections_end(struct connections *connections)
{
    while (connections->count > 0)
        fs_endpoint_close(connections->endpoints[--connections->count]);
}

void connections_close(struct connections *connections)
{
    connections_end(connections);
    if (connections->fabric != NULL)
        fs_fabric_close(connections->fabric);
    if (connections->has_wakeup)
        fs_wakeup_close(&connections->wakeup);
    connections->fabric = NULL;
    connections->has_wakeup = false;
}
