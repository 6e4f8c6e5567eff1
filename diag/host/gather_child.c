/* Gathers a host's facts in a child process. Before each step the child sends all that it has. */
#include "diag/host/gather_child.h"

#include "diag/facts.h"
#include "diag/host/host.h"
#include "diag/host/loopback_test.h"
#include "fabric/adapter.h"
#include "os/os.h"
#include "peer/channel.h"

#include <stdio.h>

#define TESTS_OF_A_PROVIDER 8
#define REQUEST_TIME (60 * SECOND)

/* ---- The parent ---- */

static cJSON *request_for(const struct gather_plan *plan)
{
    cJSON *request = message_new("gather");
    message_put_text(&request, "provider", plan->provider != NULL ? plan->provider : "");
    message_put_text(&request, "peer", plan->peer != NULL ? plan->peer : "");
    message_put_flag(&request, "measures", plan->measures);
    message_put_number(&request, "patience", (uint64_t)plan->patience);
    return request;
}

/* Leaves the child's last message in `latest`. */
static int receive_facts(const struct gather_plan *plan, struct channel *channel, cJSON **latest,
                         struct error *error)
{
    int result = channel_send(channel, request_for(plan), error);
    while (result == 0 && (*latest == NULL || json_get(*latest, "next") != NULL)) {
        cJSON *message;
        int64_t patience = *latest == NULL ? REQUEST_TIME : plan->patience;
        result = channel_expect(channel, "facts", fs_now() + patience, &message, error);
        if (result == 0) {
            cJSON_Delete(*latest);
            *latest = message;
        }
    }
    if (result == FABSYNC_ETIMEDOUT)
        fs_error_set(error, result, "no answer in %g s", (double)plan->patience / (double)SECOND);
    return result;
}

int gather_in_child(const struct gather_plan *plan, cJSON **facts, struct error *error)
{
    struct channel *channel;
    int result = channel_to_child(plan->child, plan->interrupted, &channel, error);
    if (result != 0)
        return result;
    cJSON *latest = NULL;
    result = receive_facts(plan, channel, &latest, error);
    channel_close(channel);
    *facts = plan->interrupted() ? NULL : cJSON_DetachItemFromObject(latest, "facts");
    if (*facts != NULL && result != 0) {
        cJSON *unfinished = json_add_object(*facts, "unfinished");
        json_add_copy(unfinished, "step", json_get(latest, "next"));
        json_add_text(unfinished, "error", error->text);
    }
    cJSON_Delete(latest);
    if (*facts != NULL)
        return 0;
    return result != 0 ? result : FAIL_INTERRUPTED(error);
}

/* ---- The child ---- */

struct gathering {
    struct channel *channel;
    cJSON *facts;
    const char *provider;
    const char *peer;
    struct loopback_test test;
    struct error *error;
};

/* Sends all facts so far, and the name of the next step, which is NULL at the end. */
static int send_facts(const struct gathering *gathering, const char *next)
{
    cJSON *message = message_new("facts");
    json_add_text(message, "next", next);
    json_add_copy(message, "facts", gathering->facts);
    return channel_send(gathering->channel, message, gathering->error);
}

static int try_at(struct gathering *gathering, const struct provider *provider, const char *host)
{
    gathering->test.provider = provider;
    (void)snprintf(gathering->test.address.host, sizeof gathering->test.address.host, "%s", host);
    char step[128];
    (void)snprintf(step, sizeof step, "trying %s at %.64s", provider->name, host);
    int result = send_facts(gathering, step);
    if (result == 0)
        run_loopback_test(&gathering->test,
                          json_add_object(json_get(gathering->facts, "trials"), NULL));
    return result;
}

static bool is_to_be_tried(const struct gathering *gathering, const struct provider *provider)
{
    const struct provider *named = fs_provider_named(gathering->provider);
    if (named == NULL)
        return provider->automatic;
    return provider == named || (provider->rdma && named->rdma);
}

/* Where an RDMA provider is tried: once on each adapter. */
struct places {
    const struct provider *provider;
    const char *adapters[TESTS_OF_A_PROVIDER];
    const char *addresses[TESTS_OF_A_PROVIDER];
    size_t count;
};

static void add_place(struct places *places, const char *adapter, const char *host)
{
    struct address address = {0};
    (void)snprintf(address.host, sizeof address.host, "%s", host);
    if (places->count == TESTS_OF_A_PROVIDER || *host == '\0' || address_is_wildcard(&address) ||
        is_ipv6_link_local(host) ||
        (places->provider->has_no_loopback && address_is_loopback(&address)))
        return;
    for (size_t i = 0; i < places->count; i++)
        if (strcmp(places->adapters[i], adapter) == 0 || strcmp(places->addresses[i], host) == 0)
            return;
    places->adapters[places->count] = adapter;
    places->addresses[places->count++] = host;
}

/* A list of offers that is full may lack the port. Otherwise libfabric cannot use that port. */
static void add_port(struct places *places, const cJSON *offers, const struct port *port)
{
    const char *address = fact_text(port->address, "address");
    const cJSON *offer = fact_find(offers, "address", address);
    if (offer != NULL)
        add_place(places, fact_text(offer, "domain"), address);
    else if (cJSON_GetArraySize(offers) >= ADAPTER_LIMIT && !port->stands_by &&
             json_text_is(port->facts, "state", "ACTIVE"))
        add_place(places, port->device_name, address);
}

/* The port towards the peer comes first, and then those that somebody has given an address. */
static void find_places(const cJSON *facts, const cJSON *offers, struct places *places)
{
    struct host host;
    host_open(&host, facts, NULL, false);
    if (host.route_port != NULL)
        add_port(places, offers, host.route_port);
    for (size_t i = 0; i < host.port_count; i++)
        if (is_configured(host.ports[i].nic))
            add_port(places, offers, &host.ports[i]);
    JSON_EACH (offer, offers)
        add_place(places, fact_text(offer, "domain"), fact_text(offer, "address"));
    for (size_t i = 0; i < host.port_count; i++)
        add_port(places, offers, &host.ports[i]);
}

static int try_provider(struct gathering *gathering, const struct provider *provider)
{
    const cJSON *known = fact_find(json_get(gathering->facts, "providers"), "name", provider->name);
    const cJSON *offers = json_get(known, "offers");
    if (json_first(offers) == NULL || !is_to_be_tried(gathering, provider))
        return 0;
    if (!provider->rdma)
        return try_at(gathering, provider, "127.0.0.1");
    struct places places = {provider};
    find_places(gathering->facts, offers, &places);
    int result = 0;
    for (size_t i = 0; i < places.count && result == 0; i++)
        result = try_at(gathering, provider, places.addresses[i]);
    return result;
}

static int gather(struct gathering *gathering)
{
    cJSON *facts = gathering->facts;
    json_add_integer(facts, "version", FACTS_VERSION);
    if (*gathering->peer != '\0')
        json_add(facts, "route", facts_route(gathering->peer));
    for (const struct gathering_step *step = gathering_steps; step->name != NULL; step++) {
        int result = send_facts(gathering, step->name);
        if (result != 0)
            return result;
        step->gather(facts);
    }
    json_add_array(facts, "trials");
    /* In reverse order, so that tcp has been tested before an RDMA driver can hang. */
    for (size_t i = PROVIDER_LIMIT; i-- > 0;) {
        int result = try_provider(gathering, fs_provider_at(i));
        if (result != 0)
            return result;
    }
    int result = send_facts(gathering, "reading the counters");
    if (result != 0)
        return result;
    json_add_copy(facts, "counters_before", json_get(facts, "counters"));
    json_add(facts, "counters", facts_counters());
    return send_facts(gathering, NULL);
}

int gather_for_parent(interrupted_fn *interrupted, struct error *error)
{
    struct gathering gathering = {.facts = cJSON_CreateObject(), .error = error};
    cJSON *request = NULL;
    int result = channel_to_parent(interrupted, &gathering.channel, error);
    if (result != 0)
        goto done;
    result = channel_expect(gathering.channel, "gather", fs_now() + REQUEST_TIME, &request, error);
    if (result != 0)
        goto done;
    struct fields fields = {request, error, 0};
    gathering.provider = field_text(&fields, "provider", 16);
    gathering.peer = field_text(&fields, "peer", sizeof gathering.test.address.host);
    gathering.test.measures = field_flag(&fields, "measures");
    /* Half the parent's timeout, so that a test that times out can still report why. */
    gathering.test.patience = (int64_t)field_number(&fields, "patience", 0, INT64_MAX) / 2;
    result = fields.result != 0 ? fields.result : gather(&gathering);
done:
    cJSON_Delete(request);
    cJSON_Delete(gathering.facts);
    channel_close(gathering.channel);
    return result;
}
