/* Derives a host's RDMA ports from its facts: which carries an interface's traffic, and what the
 * loopback tests have shown of each. */
#include "diag/host/host.h"

/* As in a bridge over a bond. */
#define MASTER_LIMIT 4

static bool is_of_rdma(const cJSON *item, const char *key)
{
    const struct provider *provider = fs_provider_named(fact_text(item, key));
    return provider != NULL && provider->rdma;
}

static const cJSON *interface_at(const struct host *host, const char *address)
{
    return interface_with_address(host_part(host, "interfaces"), address);
}

static const cJSON *address_in(const cJSON *nic, const char *address)
{
    return fact_find(json_get(nic, "addresses"), "address", address);
}

static const cJSON *master_of(const struct host *host, const cJSON *nic)
{
    return host_find(host, "interfaces", "name", fact_text(nic, "master"));
}

/* ---- Which port carries an interface's traffic ---- */

/* Whether the system lists the interface, or one of its members, with the port. */
static bool is_listed(const struct host *host, const struct port *port, const cJSON *nic)
{
    JSON_EACH (name, json_get(port->facts, "interfaces")) {
        const cJSON *each = host_find(host, "interfaces", "name", fact_text(name, NULL));
        for (size_t i = 0; i <= MASTER_LIMIT && each != NULL; i++, each = master_of(host, each))
            if (each == nic)
                return true;
    }
    return false;
}

/* libfabric has bound each address that it offers, and names the device that the kernel chose. */
static bool is_offered(const struct host *host, const struct port *port, const cJSON *nic,
                       const char *address)
{
    JSON_EACH (provider, host_part(host, "providers"))
        JSON_EACH (offer, is_of_rdma(provider, "name") ? json_get(provider, "offers") : NULL) {
            const char *offered = fact_text(offer, "address");
            if (*offered != '\0' && json_text_is(offer, "domain", port->device_name) &&
                (strcmp(offered, address) == 0 || address_in(nic, offered) != NULL))
                return true;
        }
    return false;
}

/* How likely it is that the port carries that traffic, or 0. `nic` may be NULL, or `address` "". */
static unsigned carrier_score(const struct host *host, const struct port *port, const cJSON *nic,
                              const char *address)
{
    unsigned evidence =
        (is_offered(host, port, nic, address) ? 2U : 0U) + is_listed(host, port, nic);
    if (evidence == 0)
        return 0;
    return evidence * READINESS_LIMIT + port_readiness(port->facts, fact_text(nic, "name"));
}

/* The index of the port, or port_count if there is none. */
static size_t find_carrier(const struct host *host, const cJSON *nic, const char *address)
{
    size_t best = host->port_count;
    unsigned highest = 0;
    for (size_t i = 0; i < host->port_count; i++) {
        unsigned score = carrier_score(host, &host->ports[i], nic, address);
        best = score > highest ? i : best;
        highest = MAX(highest, score);
    }
    return best;
}

static size_t find_tested(const struct host *host, const cJSON *test)
{
    const char *address = fact_text(test, "address");
    return is_of_rdma(test, "provider") ? find_carrier(host, interface_at(host, address), address)
                                        : host->port_count;
}

const struct port *host_port_of_test(const struct host *host, const cJSON *test)
{
    size_t index = find_tested(host, test);
    return index < host->port_count ? &host->ports[index] : NULL;
}

/* ---- Each port's interface ---- */

static void set_interface(struct port *port, const cJSON *nic, const char *address)
{
    const cJSON *named = !is_ipv6_link_local(address) ? address_in(nic, address) : NULL;
    port->nic = nic;
    port->nic_name = fact_text(nic, "name");
    port->address = named != NULL ? named : address_of_interface(nic);
}

static unsigned interface_score(const cJSON *nic)
{
    return (unsigned)(nic != NULL) + (address_of_interface(nic) != NULL) + is_configured(nic);
}

/* A bond or a bridge has the address for its members. */
static void find_interface(const struct host *host, struct port *port)
{
    const cJSON *best = NULL;
    JSON_EACH (name, json_get(port->facts, "interfaces")) {
        const cJSON *nic = host_find(host, "interfaces", "name", fact_text(name, NULL));
        for (size_t i = 0; i <= MASTER_LIMIT && nic != NULL; i++, nic = master_of(host, nic))
            best = interface_score(nic) > interface_score(best) ? nic : best;
    }
    set_interface(port, best, "");
}

static void add_port(struct host *host, const cJSON *device, const cJSON *facts)
{
    struct port *port = &host->ports[host->port_count++];
    *port = (struct port){facts, device, .device_name = fact_text(device, "name")};
    port->seen =
        fact_find(json_get(host_part(host, "verbs"), "devices"), "name", port->device_name);
    (void)snprintf(port->name, sizeof port->name, host->is_windows ? "%.64s" : "%.64s port %.0f",
                   port->device_name, MAX(fact_number(facts, "number"), 0));
    find_interface(host, port);
}

/* Leaves out the ports of EFA and usNIC, which have no connections, and those that Windows has
 * turned off. */
static void add_ports(struct host *host)
{
    JSON_EACH (device, host_part(host, "devices")) {
        const cJSON *nic = host_find(host, "interfaces", "name", fact_text(device, "name"));
        JSON_EACH (port, json_get(device, "ports"))
            if (host->port_count < HOST_PORT_LIMIT && !json_text_is(port, "transport", "other") &&
                !fact_is_false(nic, "networkdirect"))
                add_port(host, device, port);
    }
}

static void apply_test(struct host *host, const cJSON *test)
{
    size_t index = find_tested(host, test);
    if (index == host->port_count || host->ports[index].works)
        return;
    struct port *port = &host->ports[index];
    const char *address = fact_text(test, "address");
    port->works = test_passed(host, test);
    port->has_failed = !port->works;
    if (interface_at(host, address) != NULL)
        set_interface(port, interface_at(host, address), address);
}

static void apply_route(struct host *host)
{
    const cJSON *nic = host_route_interface(host);
    const char *source = fact_text(host_part(host, "route"), "source");
    size_t index = find_carrier(host, nic, "");
    if (index == host->port_count)
        return;
    host->route_port = &host->ports[index];
    if (address_of_interface(nic) != NULL)
        set_interface(&host->ports[index], nic, source);
}

static bool stands_by(const struct host *host, const struct port *port)
{
    if (port->address == NULL || port->works || port == host->route_port)
        return false;
    for (const struct port *other = host->ports; other < host->ports + host->port_count; other++)
        if (other != port && other->nic == port->nic &&
            carrier_score(host, other, port->nic, "") > carrier_score(host, port, port->nic, ""))
            return true;
    return false;
}

void host_find_ports(struct host *host)
{
    add_ports(host);
    JSON_EACH (test, host_part(host, "trials"))
        apply_test(host, test);
    apply_route(host);
    for (size_t i = 0; i < host->port_count; i++)
        host->ports[i].stands_by = stands_by(host, &host->ports[i]);
}

bool port_counts(const struct host *host, const struct port *port)
{
    return port == host->main_port || (host->route_port == NULL && is_configured(port->nic) &&
                                       !fact_is_false(port->nic, "up"));
}
