/* Causes that lie between the hosts: the kind of link, firewalls, and the size of frames. */
#include "diag/pair/judge/judge.h"

#define ROCE_PORT 4791

enum link_kind {
    LINK_UNKNOWN,
    LINK_TCP,
    LINK_INFINIBAND,
    LINK_IWARP,
    LINK_ROCE, /* of a version that the driver does not state */
    LINK_ROCE_V1,
    LINK_ROCE_V2,
    LINK_TOTAL
};

static const char *const link_names[LINK_TOTAL] = {
    "an unknown link layer", "TCP", "InfiniBand", "iWARP", "RoCE", "RoCE v1", "RoCE v2"};

static enum link_kind link_named(const char *name)
{
    for (enum link_kind kind = 0; kind < LINK_TOTAL; kind++)
        if (strcmp(name, link_names[kind]) == 0)
            return kind;
    return LINK_UNKNOWN;
}

/* Linux connects by RoCE v2 if the port has such a GID, unless it is configured otherwise. */
static enum link_kind link_of(const struct pair *pair, const struct path *path, enum end end)
{
    if (!path->provider->rdma)
        return LINK_TCP;
    struct path_adapter adapter = adapter_of(pair, path, end);
    const cJSON *port = adapter.port;
    const cJSON *gids = json_get(port, "gids");
    enum link_kind kind =
        link_named(json_text(adapter.nic, "technology", fact_text(port, "transport")));
    if (kind != LINK_ROCE || json_first(gids) == NULL)
        return kind;
    bool is_v2 = fact_find(gids, "type", link_names[LINK_ROCE_V2]) != NULL &&
                 strstr(fact_text(port, "roce_mode"), "v1") == NULL;
    return is_v2 ? LINK_ROCE_V2 : LINK_ROCE_V1;
}

static bool has_link(const struct symptom *symptom, enum link_kind kind)
{
    return link_of(symptom->pair, symptom->path, END_LOCAL) == kind ||
           link_of(symptom->pair, symptom->path, END_PEER) == kind;
}

static void cite_links(const struct pair *pair, const struct path *path, struct finding *finding)
{
    FOR_EACH_END (end)
        json_add_text(finding->evidence, phrase("%s_link", end_key(end)).text,
                      link_names[link_of(pair, path, end)]);
}

static bool is_lost_connect(const struct symptom *symptom)
{
    return symptom->cell->operation == PAIR_CONNECT && was_lost(symptom->cell);
}

/* ---- The link layer ---- */

bool is_link_layer(const struct symptom *symptom)
{
    enum link_kind here = link_of(symptom->pair, symptom->path, END_LOCAL);
    enum link_kind there = link_of(symptom->pair, symptom->path, END_PEER);
    enum link_kind vaguer = MIN(here, there); /* by the order of the kinds */
    return symptom->cell->operation == PAIR_CONNECT && here != there && vaguer != LINK_UNKNOWN &&
           vaguer != LINK_ROCE;
}

void explain_link_layer(const struct symptom *symptom, struct finding *finding)
{
    enum link_kind here = link_of(symptom->pair, symptom->path, END_LOCAL);
    enum link_kind there = link_of(symptom->pair, symptom->path, END_PEER);
    append_summary(finding, "This host speaks %s and the peer %s, and the two are incompatible.",
                   link_names[here], link_names[there]);
    cite_links(symptom->pair, symptom->path, finding);
    if (MIN(here, there) == LINK_ROCE_V1)
        advise(finding,
               "Set %s to RoCE v2: on Linux in "
               "/sys/kernel/config/rdma_cm/DEVICE/ports/N/default_roce_mode, and on Windows by the "
               "adapter's property *NetworkDirectTechnology. If its adapter has no v2, set the "
               "other to v1.",
               end_words(here == LINK_ROCE_V1 ? END_LOCAL : END_PEER));
    else
        advise(finding, "Each of InfiniBand, RoCE and iWARP talks only to its own kind. Switch an "
                        "adapter that has two modes, or use `--provider tcp`.");
}

void rule_out_link_layer(const struct pair *pair, const struct path *path, struct finding *finding)
{
    if (!path->provider->rdma)
        return;
    enum link_kind here = link_of(pair, path, END_LOCAL);
    enum link_kind there = link_of(pair, path, END_PEER);
    cite_links(pair, path, finding);
    conclude(finding, MIN(here, there) == LINK_UNKNOWN ? OUTCOME_SKIP : OUTCOME_PASS,
             "This host speaks %s, and the peer %s.", link_names[here], link_names[there]);
}

/* ---- Connections that fail ---- */

static void describe_lost_connect(const struct symptom *symptom, struct finding *finding)
{
    const struct path *path = symptom->path;
    const struct cell *cell = symptom->cell;
    append_summary(
        finding, "The control channel works, but a %s connection from %s to %.64s, port %u, %s.",
        path->provider->name, end_words(cell->from), path->addresses[other_end(cell->from)],
        cell->port, cell->failure.fault == FAULT_TIMED_OUT ? "gets no answer" : "fails");
    if (path->provider->rdma)
        cite_links(symptom->pair, path, finding);
}

static bool is_on_udp(const struct symptom *symptom)
{
    return has_link(symptom, LINK_ROCE_V2) ||
           (has_link(symptom, LINK_ROCE) && !has_link(symptom, LINK_ROCE_V1));
}

bool is_firewall(const struct symptom *symptom)
{
    return is_lost_connect(symptom) &&
           (has_link(symptom, LINK_TCP) || has_link(symptom, LINK_IWARP) || is_on_udp(symptom));
}

void explain_firewall(const struct symptom *symptom, struct finding *finding)
{
    const struct cell *cell = symptom->cell;
    const struct cell *back = &symptom->path->cells[PAIR_CONNECT][other_end(cell->from)];
    bool is_roce = is_on_udp(symptom);
    describe_lost_connect(symptom, finding);
    json_add_text(finding->evidence, "protocol", is_roce ? "UDP" : "TCP");
    json_add_count(finding->evidence, "port", is_roce ? ROCE_PORT : cell->port);
    if (is_roce) {
        append_summary(finding, " RoCE v2 travels on UDP port %d, and something drops that.",
                       ROCE_PORT);
        advise(finding,
               "Open UDP port %d both ways, on both hosts and on every switch and router between "
               "them. If it is open, check that the two adapters' addresses reach each other.",
               ROCE_PORT);
        return;
    }
    append_summary(finding, " Something blocks TCP port %u.", cell->port);
    advise(finding,
           "Open TCP port %u towards %s%s. To test another port, give --data-port here and to "
           "`fabsync peer`.%s%s",
           cell->port, end_words(other_end(cell->from)),
           has_failed(back) ? phrase(", and %u towards %s", back->port, end_words(cell->from)).text
                            : "",
           cell->from == END_PEER ? " A host that only keeps replicas needs no open port." : "",
           has_link(symptom, LINK_IWARP)
               ? " On iWARP a server on auto takes a second TCP port for RDMA: fix it with "
                 "`fabsync serve --rdma-port`, and open that too."
               : "");
}

bool is_unreachable(const struct symptom *symptom)
{
    return is_lost_connect(symptom);
}

void explain_unreachable(const struct symptom *symptom, struct finding *finding)
{
    describe_lost_connect(symptom, finding);
    advise(finding, "Ping that address. InfiniBand needs both ports in one partition under one "
                    "subnet manager, and RoCE v1 needs one VLAN with no router between.");
}

/* ---- Frames that are too large ---- */

static double mtu_of(const struct path *path, enum end end)
{
    return fact_number(path->hosts[end], "mtu");
}

static bool do_mtus_differ(const struct path *path)
{
    return MIN(mtu_of(path, END_LOCAL), mtu_of(path, END_PEER)) > 0 &&
           mtu_of(path, END_LOCAL) != mtu_of(path, END_PEER);
}

/* An RDMA connection request states its MTU, and a port with a smaller one rejects it. iWARP leaves
 * the MTU to TCP. */
static bool is_dialer_mtu_too_large(const struct symptom *symptom)
{
    const struct path *path = symptom->path;
    const struct cell *cell = symptom->cell;
    return is_lost_connect(symptom) && path->provider->rdma && !has_link(symptom, LINK_IWARP) &&
           do_mtus_differ(path) && mtu_of(path, cell->from) > mtu_of(path, other_end(cell->from)) &&
           has_passed(&path->cells[PAIR_CONNECT][other_end(cell->from)]);
}

bool is_mtu(const struct symptom *symptom)
{
    return is_dialer_mtu_too_large(symptom) || loses_frames(symptom->cell);
}

static struct phrase mtu_text(const struct path *path, enum end end)
{
    return mtu_of(path, end) > 0 ? phrase("%.0f", mtu_of(path, end)) : phrase("unknown");
}

void explain_mtu(const struct symptom *symptom, struct finding *finding)
{
    const struct path *path = symptom->path;
    append_summary(finding, "Over %s, %s. The MTU is %s here and %s on the peer.",
                   path->provider->name,
                   is_dialer_mtu_too_large(symptom)
                       ? "only the host with the smaller MTU can connect to the other"
                       : "small transfers arrive and large frames are lost",
                   mtu_text(path, END_LOCAL).text, mtu_text(path, END_PEER).text);
    if (do_mtus_differ(path) && is_on_udp(symptom))
        append_summary(finding,
                       " RoCE gives a connection the packet size of the host that connects.");
    FOR_EACH_END (end)
        add_known_number(finding->evidence, phrase("%s_mtu", end_key(end)).text, mtu_of(path, end));
    advise(finding, "%s",
           do_mtus_differ(path)
               ? "Give both interfaces the same MTU, and every switch between them at least that."
               : "A switch, router or tunnel on the way takes less than the hosts do. Raise its "
                 "MTU, or lower that of both interfaces to the size that passes.");
}
