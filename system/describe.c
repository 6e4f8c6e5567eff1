/* What a report says about a host. */
#include "system/describe_platform.h"

#include "fabric/survey.h"

const cJSON *interface_with_address(const cJSON *interfaces, const char *address)
{
    JSON_EACH (each, interfaces)
        if (fact_find(json_get(each, "addresses"), "address", address) != NULL)
            return each;
    /* Loopback answers for its whole subnet, and lists one address of it. */
    JSON_EACH (each, interfaces)
        if (json_is_true(each, "loopback") && strncmp(address, "127.", 4) == 0)
            return each;
    return NULL;
}

static bool is_ipv4_link_local(const cJSON *address)
{
    return strncmp(fact_text(address, "address"), "169.254.", 8) == 0;
}

const cJSON *address_of_interface(const cJSON *nic)
{
    const cJSON *best = NULL;
    JSON_EACH (item, json_get(nic, "addresses")) {
        const char *address = fact_text(item, "address");
        if (*address != '\0' && !is_ipv6_link_local(address) &&
            (best == NULL || (is_ipv4_link_local(best) && !is_ipv4_link_local(item))))
            best = item;
    }
    return best;
}

bool is_configured(const cJSON *nic)
{
    const cJSON *address = address_of_interface(nic);
    return address != NULL && !is_ipv4_link_local(address);
}

/* The kernel gives the GIDs for a bond's addresses only to its active members. */
unsigned port_readiness(const cJSON *port, const char *nic)
{
    bool has_gid = false;
    JSON_EACH (gid, json_get(port, "gids"))
        has_gid |=
            json_text_is(gid, "interface", nic) && !is_ipv6_link_local(fact_text(gid, "gid"));
    return (json_text_is(port, "state", "ACTIVE") ? 2U : 0U) + has_gid;
}

const cJSON *port_of_interface(const cJSON *devices, const char *nic, const cJSON **device)
{
    const cJSON *best = NULL;
    JSON_EACH (each, devices)
        JSON_EACH (port, json_get(each, "ports")) {
            if (fact_find(json_get(port, "interfaces"), NULL, nic) == NULL ||
                (best != NULL && port_readiness(port, nic) <= port_readiness(best, nic)))
                continue;
            best = port;
            if (device != NULL)
                *device = each;
        }
    return best;
}

void keep_most_used(cJSON *list, int limit, use_measure *use_of, const void *context)
{
    int count = cJSON_GetArraySize(list);
    for (unsigned use = 0; count > limit; use++)
        for (int i = count - 1; i >= 0 && count > limit; i--)
            if (use_of(cJSON_GetArrayItem(list, i), context) <= use) {
                cJSON_DeleteItemFromArray(list, i);
                count--;
            }
}

void describe_link(cJSON *host, const cJSON *nic, const cJSON *device, const cJSON *port)
{
    static const char *const keys[] = {"driver", "driver_version", "firmware", "numa_node"};
    const cJSON *hardware = device != NULL ? device : nic;
    json_add_copy(host, "device", json_get(hardware, "name"));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_add_copy(host, keys[i], json_get(hardware, keys[i]));
    json_add_copy(host, "link_speed", json_get(port != NULL ? port : nic, "speed"));
    json_add_copy(host, "mtu", json_get(nic, "mtu"));
}

static void describe_address(cJSON *host, const char *address, bool rdma)
{
    cJSON *interfaces = describe_interfaces();
    cJSON *devices = rdma ? describe_devices() : NULL;
    const cJSON *nic = interface_with_address(interfaces, address);
    const cJSON *device = NULL;
    const cJSON *port = port_of_interface(devices, fact_text(nic, "name"), &device);
    add_known_text(host, "address", address);
    describe_link(host, nic, device, port);
    cJSON_Delete(devices);
    cJSON_Delete(interfaces);
}

cJSON *describe_host(const char *provider, const char *address)
{
    cJSON *host = cJSON_CreateObject();
    describe_system(host);
    add_known_text(host, "byte_order", __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    add_known_text(host, "fabsync", fabsync_version());
    const struct provider *known = provider != NULL ? fs_provider_named(provider) : NULL;
    if (provider != NULL) {
        add_known_text(host, "libfabric", fs_libfabric_version().text);
        add_known_text(host, "provider", provider);
    }
    if (address != NULL)
        describe_address(host, address, known != NULL && known->rdma);
    return host;
}
