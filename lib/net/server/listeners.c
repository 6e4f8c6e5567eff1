/* Where a server listens: at the user's address, and with "auto" on RDMA beside it. */
#include "net/server/listeners.h"

#include "base/text.h"
#include "fabric/adapter.h"
#include "fabric/link.h"
#include "net/client/dialer.h"

#include <stdio.h>

static void close_down_to(struct listeners *listeners, size_t count)
{
    while (listeners->count > count)
        fs_fabric_close(listeners->fabrics[--listeners->count]);
}

/* Resolves port 0 in `address`. */
static int add_listener(struct listeners *listeners, const struct provider *provider,
                        struct address *address, struct error *error)
{
    if (listeners->count == COUNT_OF(listeners->fabrics))
        return FAIL(error, FABSYNC_EADDRESS, "there are too many adapters; give one's address");
    struct fabric **fabric = &listeners->fabrics[listeners->count];
    int result = fs_fabric_listen(provider, address, fabric, error);
    if (result != 0)
        return result;
    listeners->count++;
    address->port = fs_fabric_address(*fabric)->port;
    return 0;
}

static int listen_on_each(struct listeners *listeners, const struct provider *provider,
                          const struct adapters *adapters, uint16_t *port, struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < adapters->count; i++) {
        struct address address = adapters->addresses[i];
        address.port = *port;
        result = add_listener(listeners, provider, &address, error);
        *port = address.port;
    }
    return result;
}

/* Resolves port 0 in `address`. `adapters` are the RDMA ones that it stands for. */
static int listen_with(struct listeners *listeners, const struct provider *provider,
                       struct address *address, const struct adapters *adapters,
                       const struct settings *settings, struct error *error)
{
    size_t before = listeners->count;
    int result = provider->ignores_routes && adapters->count > 0
                     ? listen_on_each(listeners, provider, adapters, &address->port, error)
                     : add_listener(listeners, provider, address, error);
    /* A listener that could accept no link fails now, instead of refusing every peer later. */
    if (result == 0 && adapters->count > 0)
        result = fs_link_check_adapter(provider, &adapters->addresses[0], error);
    if (result != 0)
        close_down_to(listeners, before);
    for (size_t i = before; i < listeners->count; i++)
        fs_fabric_poll_before_sleep(listeners->fabrics[i], settings_spin(settings));
    return result;
}

static void add_line(struct listeners *listeners, const char *word, const char *text)
{
    size_t used = strlen(listeners->routes);
    size_t room = sizeof listeners->routes - used;
    if ((size_t)snprintf(listeners->routes + used, room, "%s %s\n", word, text) >= room)
        listeners->routes[used] = '\0';
}

static const struct fabric *listener_of(const struct listeners *listeners,
                                        const struct provider *provider)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (fs_fabric_provider(listeners->fabrics[i]) == provider)
            return listeners->fabrics[i];
    return NULL;
}

/* RDMA listens on the port of the user's address if it can, so that a peer that names the provider
 * need not ask for routes. iWARP shares its ports with tcp, though, and so needs another. */
static int listen_on_rdma(struct listeners *listeners, const struct provider *provider,
                          const struct adapters *adapters, const struct settings *settings,
                          struct error *error)
{
    struct address address = listeners->bound;
    bool is_beside_tcp = provider != settings->selection.first;
    bool is_fixed = !is_beside_tcp || settings->rdma_port != 0;
    uint16_t wanted = is_fixed ? settings->rdma_port : listeners->rdma_port;
    if (is_beside_tcp && wanted != 0)
        address.port = wanted;
    int result = listen_with(listeners, provider, &address, adapters, settings, error);
    if (result != 0 && is_fixed)
        return FAIL(error, result, "%s: %s", fs_address_text(&address).text, error->text);
    if (result != 0) {
        address.port = 0;
        result = listen_with(listeners, provider, &address, adapters, settings, error);
    }
    if (result != 0)
        return result;
    listeners->rdma_port = address.port;
    listeners->routes_serial++;
    return 0;
}

/* Makes sure that the provider listens, and adds its routes. */
static int offer_rdma(struct listeners *listeners, const struct provider *provider,
                      const struct settings *settings, const char *old_routes, struct error *error)
{
    if (fs_adapter_check_address(provider, &listeners->bound, FABSYNC_EADDRESS, error) != 0)
        return error->code;
    struct adapters adapters;
    fs_adapters_under(provider, &listeners->bound, &adapters);
    if (adapters.count == 0) {
        fs_error_set(error, FABSYNC_EADDRESS, "no RDMA device has the address %s",
                     listeners->bound.host);
        fs_explain_stale_devices(error);
        return error->code;
    }
    if (listener_of(listeners, provider) == NULL &&
        listen_on_rdma(listeners, provider, &adapters, settings, error) != 0)
        return error->code;
    for (size_t i = 0; i < adapters.count; i++) {
        adapters.addresses[i].port = fs_fabric_address(listener_of(listeners, provider))->port;
        struct address_text route = fs_address_text(&adapters.addresses[i]);
        add_line(listeners, provider->name, route.text);
        listeners->routes_serial += strstr(old_routes, route.text) == NULL;
    }
    return 0;
}

static void update_named(struct listeners *listeners, const struct settings *settings)
{
    const struct provider *provider = settings->selection.first;
    struct error failure;
    listeners->lacks_rdma = offer_rdma(listeners, provider, settings, "", &failure) != 0;
    if (listeners->lacks_rdma)
        (void)snprintf(listeners->reason, sizeof listeners->reason,
                       "the server cannot listen on %s: %.400s", provider->name, failure.text);
}

void fs_listeners_update(struct listeners *listeners, const struct settings *settings)
{
    const struct selection *selection = &settings->selection;
    char old_routes[sizeof listeners->routes];
    memcpy(old_routes, listeners->routes, sizeof old_routes);
    listeners->routes[0] = '\0';
    listeners->lacks_rdma = true;
    fs_text_copy(listeners->reason, sizeof listeners->reason, selection->reason);
    if (selection->first->rdma)
        update_named(listeners, settings);
    for (size_t i = 0; i < selection->rdma_count; i++) {
        struct error failure;
        if (offer_rdma(listeners, selection->rdma[i], settings, old_routes, &failure) == 0) {
            listeners->lacks_rdma = false;
            (void)snprintf(
                listeners->reason, sizeof listeners->reason,
                "auto: listening on %s and on %s, and each replica takes the best it can",
                selection->rdma[i]->name, selection->first->name);
        } else if (listeners->lacks_rdma) {
            (void)snprintf(listeners->reason, sizeof listeners->reason,
                           "auto: the server cannot listen on %s: %.400s", selection->rdma[i]->name,
                           failure.text);
            add_line(listeners, NO_ROUTES_WORD, failure.text);
        }
    }
    /* Such a server has RDMA ports, which its libfabric may be unable to list. */
    if (selection->is_automatic && selection->rdma_count == 0 && selection->devices.gains > 0)
        add_line(listeners, NO_ROUTES_WORD, selection->reason);
}

static int listen_at_first_usable(struct listeners *listeners, const struct resolved *resolved,
                                  const struct settings *settings, struct error *error)
{
    int result = FABSYNC_EADDRESS;
    for (size_t i = 0; i < resolved->count && result == FABSYNC_EADDRESS; i++) {
        struct address address = resolved->addresses[i];
        struct adapters adapters;
        fs_adapters_under(settings->selection.first, &address, &adapters);
        if (address_is_loopback(&address) || keyring_has_keys(&settings->keyring) ||
            (settings->flags & FABSYNC_INSECURE) != 0)
            result = listen_with(listeners, settings->selection.first, &address, &adapters,
                                 settings, error);
        else if ((result = fs_address_check_bind(&address, error)) == 0)
            result = FAIL(error, FABSYNC_EINSECURE, NEEDS_KEY_TEXT);
        listeners->bound = address;
        listeners->address = fs_address_text(&address);
    }
    return result;
}

int fs_listeners_open(struct listeners *listeners, const char *address,
                      const struct settings *settings, struct error *error)
{
    struct address parsed;
    struct resolved resolved;
    int result = fs_address_parse(address, strlen(address), &parsed, error);
    if (result != 0)
        return result;
    result = fs_resolve(&parsed, true, &resolved, error);
    if (result == 0)
        result = listen_at_first_usable(listeners, &resolved, settings, error);
    if (result != 0)
        return FAIL(error, result, "cannot listen on %s: %s", fs_address_text(&parsed).text,
                    error->text);

    listeners->routes_serial = 1;
    if (settings->selection.first->rdma)
        listeners->rdma_port = listeners->bound.port;
    fs_listeners_update(listeners, settings);
    listeners->checked_at = fs_now();
    listeners->next_check = listeners->checked_at + DEVICE_CHECK_INTERVAL;
    return 0;
}

void fs_listeners_close(struct listeners *listeners)
{
    close_down_to(listeners, 0);
}
