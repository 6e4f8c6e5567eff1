/* Handles the requests that describe this host, and decides where the worker may listen and
 * connect. */
#include "diag/pair/worker/worker.h"

#include "base/text.h"
#include "diag/facts.h"
#include "diag/pair/representation.h"
#include "fabric/adapter.h"

#define PORT_TRIES 16
#define FIRST_OPEN_PORT 1024

static void give_tree(struct response *response, cJSON *tree)
{
    response->tree = tree;
    if (tree == NULL)
        response_fail(response, FAULT_REFUSED, "out of memory");
}

static int parse_host(const char *host, struct address *address, struct error *error)
{
    struct resolved resolved;
    *address = (struct address){0};
    fs_text_copy(address->host, sizeof address->host, host);
    return fs_resolve(address, false, &resolved, error);
}

static int select_allowed(const struct run *run, const char *name, const struct provider **provider,
                          struct error *error)
{
    struct selection asked;
    struct selection allowed;
    int result = fs_provider_select(name, &asked, error);
    *provider = asked.first;
    if (result != 0 || strcmp(run->provider, "auto") == 0)
        return result;
    result = fs_provider_select(run->provider, &allowed, error);
    if (result == 0 && allowed.first != asked.first)
        return FAIL(error, FABSYNC_EPROVIDER, "it was started with --provider %s", run->provider);
    return result;
}

/* The addresses of the adapters that this end may use. */
static cJSON *list_adapters(const struct run *run, const struct provider *provider)
{
    cJSON *list = cJSON_CreateArray();
    const struct address own[] = {run->here, {.host = "0.0.0.0"}, {.host = "::"}};
    const struct address allowed[] = {run->here, run->bound};
    for (size_t i = 0; i < (run->is_own ? COUNT_OF(own) : COUNT_OF(allowed)); i++) {
        struct adapters adapters;
        fs_adapters_under(provider, run->is_own ? &own[i] : &allowed[i], &adapters);
        for (size_t j = 0; j < adapters.count; j++)
            if (fact_find(list, NULL, adapters.addresses[j].host) == NULL)
                json_add_text(list, NULL, adapters.addresses[j].host);
    }
    return list;
}

void handle_gather(struct worker *worker, const struct request *request, struct response *response)
{
    const struct run *run = worker->run;
    cJSON *facts = facts_gather();
    json_add(facts, "route", facts_route(run->is_own ? request->host : run->there.host));
    json_add(facts, "representation", representation_here());
    give_tree(response, facts);
}

void handle_offer(struct worker *worker, const struct request *request, struct response *response)
{
    const struct provider *provider;
    struct error error;
    if (!succeeded(select_allowed(worker->run, request->provider, &provider, &error), &error,
                   response))
        return;
    give_tree(response, cJSON_CreateObject());
    json_add_text(response->tree, "provider", provider->name);
    json_add_bool(response->tree, "has_meter", true);
    json_add(response->tree, "adapters", list_adapters(worker->run, provider));
}

/* The client names the address where there is a choice. Behind NAT it does not know the peer's. */
static int find_place(const struct run *run, const struct request *request,
                      const struct address *usual, struct place *place, struct error *error)
{
    int result = select_allowed(run, request->provider, &place->provider, error);
    if (result != 0)
        return result;
    place->address = *usual;
    if (run->is_own || place->provider->rdma)
        result = parse_host(request->host, &place->address, error);
    place->address.port = (uint16_t)request->port;
    return result;
}

void handle_describe(struct worker *worker, const struct request *request,
                     struct response *response)
{
    struct place place;
    struct error error;
    if (succeeded(find_place(worker->run, request, &worker->run->here, &place, &error), &error,
                  response))
        give_tree(response, describe_host(place.provider->name, place.address.host));
}

void handle_count(struct worker *worker, const struct request *request, struct response *response)
{
    (void)worker;
    (void)request;
    give_tree(response, facts_counters());
}

/* With a NULL `host`, any adapter will do. */
static int require_adapter(const struct run *run, const struct provider *provider, const char *host,
                           struct error *error)
{
    if (run->is_own || !provider->rdma)
        return 0;
    cJSON *adapters = list_adapters(run, provider);
    bool found = (host != NULL ? fact_find(adapters, NULL, host) : json_first(adapters)) != NULL;
    cJSON_Delete(adapters);
    if (!found)
        return FAIL(error, FABSYNC_EADDRESS,
                    "its --listen does not cover that %s adapter; give it the adapter's address",
                    provider->name);
    return 0;
}

int place_to_dial(const struct run *run, const struct request *request, struct place *place,
                  struct error *error)
{
    int result = find_place(run, request, &run->there, place, error);
    return result != 0 ? result : require_adapter(run, place->provider, NULL, error);
}

int listen_at_free_port(struct worker *worker, const struct request *request,
                        int (*open)(struct worker *, const struct request *, const struct place *,
                                    struct error *),
                        struct error *error)
{
    const struct run *run = worker->run;
    struct place place;
    int result = find_place(run, request, &run->here, &place, error);
    if (result != 0)
        return result;
    result = require_adapter(run, place.provider, place.address.host, error);
    if (result != 0)
        return result;
    uint16_t *port = &place.address.port;
    *port = run->bound.port != 0 ? run->bound.port : *port;
    *port = (request->options & SWAP_PORT) != 0 ? __builtin_bswap16(*port) : *port;
    if (*port != 0 && *port < FIRST_OPEN_PORT && *port != run->bound.port)
        return FAIL(error, FABSYNC_EADDRESS, "port %u is one of the system's; use %d or above",
                    *port, FIRST_OPEN_PORT);
    bool is_exact = *port == 0 || run->bound.port != 0 || (request->options & EXACT_PORT) != 0;
    for (size_t tries = is_exact ? 1 : PORT_TRIES;; ++*port) {
        result = open(worker, request, &place, error);
        if (result != FABSYNC_EADDRINUSE || --tries == 0 || *port == UINT16_MAX)
            return result;
    }
}
