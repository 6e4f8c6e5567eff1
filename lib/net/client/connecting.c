/* Opens a link towards a server, on another thread if that may block. */
#include "net/client/connecting.h"

#include "os/blocking_call.h"

#include <stdlib.h>

struct connecting {
    struct blocking_call call;
    struct attempt attempt;
    struct address local;
    int64_t timeout;
    bool spins;

    struct fabric *fabric; /* both or neither */
    struct link *link;
    struct error error;
};

static void run(struct blocking_call *call)
{
    struct connecting *connecting = CONTAINER_OF(call, struct connecting, call);
    const struct attempt *attempt = &connecting->attempt;
    struct error *error = &connecting->error;
    struct fabric *fabric;
    const struct address *local = connecting->local.host[0] != '\0' ? &connecting->local : NULL;
    if (fs_fabric_open_between(attempt->provider, local, &attempt->address, &fabric, error) != 0)
        return;
    fs_fabric_poll_before_sleep(fabric, connecting->spins);
    if (fs_link_open(fabric, connecting->timeout, &connecting->link, error) == 0)
        connecting->fabric = fabric;
    else
        fs_fabric_close(fabric);
}

static void destroy(struct blocking_call *call)
{
    struct connecting *connecting = CONTAINER_OF(call, struct connecting, call);
    if (connecting->fabric != NULL) {
        fs_link_close(connecting->link);
        fs_fabric_close(connecting->fabric);
    }
    free(connecting);
}

static int hand_over(struct connecting *connecting, struct fabric **fabric, struct link **link,
                     struct error *error)
{
    if (connecting->fabric == NULL) {
        *error = connecting->error;
        return error->code;
    }
    *fabric = connecting->fabric;
    *link = connecting->link;
    connecting->fabric = NULL;
    return 1;
}

static int start(const struct connecting *wanted, struct wakeup *wakeup,
                 struct connecting **pending, struct error *error)
{
    struct connecting *connecting = malloc(sizeof *connecting);
    if (connecting == NULL)
        return FAIL_NO_MEMORY(error);
    *connecting = *wanted;
    int result = fs_blocking_call_start(&connecting->call, "fabsync-connect", wakeup, error);
    if (result == 0)
        *pending = connecting;
    return result;
}

static bool has_same_target(const struct attempt *one, const struct attempt *other)
{
    return one->provider == other->provider && one->address.port == other->address.port &&
           strcmp(one->address.host, other->address.host) == 0;
}

int fs_connecting_step(struct connecting **pending, const struct attempt *attempt,
                       const struct address *local, const struct settings *settings,
                       struct wakeup *wakeup, struct fabric **fabric, struct link **link,
                       struct error *error)
{
    if (*pending != NULL && !has_same_target(&(*pending)->attempt, attempt))
        fs_connecting_close(pending);
    if (*pending == NULL) {
        struct connecting wanted = {
            {run, destroy}, *attempt, *local, settings->peer_timeout, settings_spin(settings)};
        if (attempt->provider->connect_blocks)
            return start(&wanted, wakeup, pending, error);
        run(&wanted.call);
        return hand_over(&wanted, fabric, link, error);
    }
    if (!fs_blocking_call_is_done(&(*pending)->call))
        return 0;
    int result = hand_over(*pending, fabric, link, error);
    fs_connecting_close(pending);
    return result;
}

void fs_connecting_close(struct connecting **pending)
{
    if (*pending != NULL)
        fs_blocking_call_close(&(*pending)->call);
    *pending = NULL;
}
