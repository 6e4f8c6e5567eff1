/* Finds the adapter that has an address. RDMA providers also list adapters that lack it. */
#include "fabric/adapter.h"

#include "fabric/internal.h"
#include "os/os.h"

/* The name ends in "-ADDRESS-SERIAL". */
static bool address_in_name(const char *name, struct address *address)
{
    const char *end = name != NULL ? strrchr(name, '-') : NULL;
    const char *start = end;
    while (start != NULL && start > name && start[-1] != '-')
        start--;
    if (start == end || (size_t)(end - start) >= sizeof address->host)
        return false;
    *address = (struct address){0};
    memcpy(address->host, start, (size_t)(end - start));
    struct resolved resolved;
    struct error ignored;
    return fs_resolve(address, false, &resolved, &ignored) == 0;
}

bool fs_adapter_address(const struct provider *provider, const struct fi_info *info,
                        struct address *address)
{
    return (provider->address_is_in_name && address_in_name(info->domain_attr->name, address)) ||
           fs_address_from_sockaddr(info->src_addr, info->src_addrlen, address);
}

static bool stands_for(const struct address *bound, const struct address *adapter)
{
    if (!address_is_wildcard(bound))
        return strcmp(bound->host, adapter->host) == 0;
    return address_is_ipv6(bound) == address_is_ipv6(adapter) && !address_is_wildcard(adapter) &&
           !is_ipv6_link_local(adapter->host);
}

/* A copy of the entry for the adapter at `local`, or of the first if that is NULL. */
static struct fi_info *pick(const struct provider *provider, const struct fi_info *list,
                            const struct address *local)
{
    for (struct address address; list != NULL; list = list->next)
        if (local == NULL || (fs_adapter_address(provider, list, &address) &&
                              strcmp(address.host, local->host) == 0))
            return fs_libfabric.dupinfo(list);
    return NULL;
}

static struct fi_info *find(const struct provider *provider, const struct address *address,
                            bool listening, const struct address *from)
{
    const struct address *local =
        listening && provider->rdma && !address_is_wildcard(address) ? address : NULL;
    struct fi_info *route = NULL;
    struct address source;
    if (from != NULL && fs_provider_query(fs_provider_routed(), from, true, NULL, &route) != 0)
        return NULL;
    if (from == NULL && !listening && provider->ignores_routes &&
        fs_provider_query(fs_provider_routed(), address, false, NULL, &route) != 0)
        route = NULL;
    if (route != NULL && provider->ignores_routes &&
        fs_address_from_sockaddr(route->src_addr, route->src_addrlen, &source))
        local = &source;
    struct fi_info *list;
    struct fi_info *found = NULL;
    if (fs_provider_query(provider, address, listening, route, &list) == 0) {
        found = pick(provider, list, local);
        fs_libfabric.freeinfo(list);
    }
    if (route != NULL)
        fs_libfabric.freeinfo(route);
    return found;
}

/* verbs binds the address while it answers, so this holds even where its list is out of date. */
static bool can_bind(const struct provider *provider, struct address address)
{
    address.port = 0;
    struct fi_info *info = find(provider, &address, true, NULL);
    if (info != NULL)
        fs_libfabric.freeinfo(info);
    return info != NULL;
}

static void add_adapter(const struct provider *provider, struct address address, uint16_t port,
                        struct adapters *adapters)
{
    for (size_t i = 0; i < adapters->count; i++)
        if (strcmp(adapters->addresses[i].host, address.host) == 0)
            return;
    address.port = port;
    if (adapters->count < ADAPTER_LIMIT &&
        (provider->ignores_routes || can_bind(provider, address)))
        adapters->addresses[adapters->count++] = address;
}

void fs_adapters_under(const struct provider *provider, const struct address *bound,
                       struct adapters *adapters)
{
    adapters->count = 0;
    struct error ignored;
    if (!provider->rdma ||
        fs_adapter_check_address(provider, bound, FABSYNC_EADDRESS, &ignored) != 0)
        return;
    if (!provider->ignores_routes && !address_is_wildcard(bound)) {
        add_adapter(provider, *bound, bound->port, adapters);
        return;
    }
    struct fi_info *list;
    if (fs_provider_query(provider, NULL, false, NULL, &list) != 0)
        return;
    struct address address;
    for (const struct fi_info *info = list; info != NULL; info = info->next)
        if (fs_adapter_address(provider, info, &address) && stands_for(bound, &address))
            add_adapter(provider, address, bound->port, adapters);
    fs_libfabric.freeinfo(list);
}

int fs_adapter_check_address(const struct provider *provider, const struct address *address,
                             int code, struct error *error)
{
    if (provider->ipv4_only && address_is_ipv6(address))
        return FAIL(error, code, "%s has no IPv6 on Windows; give an IPv4 address", provider->name);
    if (provider->has_no_loopback && address_is_loopback(address))
        return FAIL(error, code, "%s has no loopback; give the address of an RDMA adapter",
                    provider->name);
    return 0;
}

int fs_adapter_find(const struct provider *provider, const struct address *address, bool listening,
                    const struct address *from, struct fi_info **info, struct error *error)
{
    int code = listening ? FABSYNC_EADDRESS : FABSYNC_ECONNECTION;
    if (fs_adapter_check_address(provider, address, code, error) != 0)
        return code;
    *info = find(provider, address, listening, from);
    if (*info != NULL)
        return 0;
    /* verbs does not say why binding failed. */
    if (listening && can_bind(provider, *address))
        return FAIL(error, FABSYNC_EADDRINUSE, "%s%s", PORT_IN_USE_TEXT,
                    address->port < 1024 ? "; or it needs root, being below 1024" : "");
    fs_error_set(error, code,
                 "no %s device %s %s; check the address, and the interfaces and routes of this "
                 "host",
                 provider->name, listening ? "has the address" : "leads to", address->host);
    if (provider->rdma)
        fs_explain_stale_devices(error);
    return code;
}
