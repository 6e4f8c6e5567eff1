/* Checks of an RDMA port and its link. */
#include "diag/host/checks.h"

#include "diag/flow_control.h"

/* What RoCE adds to a packet's payload, at most, inside an Ethernet frame. */
#define ROCE_HEADERS 96
#define USUAL_ROCE_MTU 1024
#define LARGEST_ROCE_MTU 4096
/* One lane of InfiniBand is a fault below this speed, and a split cable from there on. */
#define SINGLE_LANE_SPEED (100e9 / 8)

static bool is_transport(const struct port *port, const char *transport)
{
    return json_text_is(port->facts, "transport", transport);
}

void check_port_state(const struct host *host, const struct port *port, struct finding *finding)
{
    const char *state = fact_text(port->facts, "state");
    double speed = fact_number(port->facts, "speed");
    CITE(finding, port->facts, "state", "physical_state", "speed", "lanes", "lid", "sm_lid");
    if (strncmp(state, "ACTIVE", 6) == 0) {
        conclude(finding, OUTCOME_PASS, "%s is active, at %s.", port->name,
                 speed_text(port->facts).text);
        if (fact_number(port->facts, "lanes") == 1 && speed > 0 && speed < SINGLE_LANE_SPEED) {
            conclude(finding, OUTCOME_WARN, "The link of %s has come up with only one lane, at %s.",
                     port->name, speed_text(port->facts).text);
            advise(finding, "Plug the cable in again at both ends, or replace it.");
        }
    } else if (*state == '\0') {
        conclude(finding, OUTCOME_SKIP, "The state of %s cannot be read.", port->name);
    } else if (port->works) {
        /* The test used no cable, so it does not rule this out. */
        conclude(finding, OUTCOME_WARN,
                 "%s passed a test within this host, but its state is %.16s, so it may not reach "
                 "other hosts.",
                 port->name, state);
        advise(finding, "See whether its link comes and goes. `fabsync diag interop` tries it.");
    } else if (strcmp(state, "INIT") == 0 || strcmp(state, "ARMED") == 0) {
        conclude(finding, OUTCOME_FAIL,
                 "%s has a link but is stuck in %s: no subnet manager has set it up.", port->name,
                 state);
        advise(finding,
               "Turn on the switch's subnet manager, or run one on any host of the fabric: "
               "`sudo systemctl enable --now opensm`.");
    } else if (fact_is_false(port->nic, "up") && !is_transport(port, "InfiniBand")) {
        conclude(finding, OUTCOME_FAIL, "%s is down, because %.64s is turned off.", port->name,
                 port->nic_name);
        advise(finding, "Run `sudo ip link set %s up`.", shell_word(port->nic_name).text);
    } else {
        conclude(finding, OUTCOME_FAIL, "%s is down: it has no link.", port->name);
        advise(finding,
               "Check the cable, that the other end's port is on, and that both agree on speed, "
               "error correction, and InfiniBand or Ethernet. `%s` says more.",
               host->is_windows ? "Get-NetAdapter" : "rdma link");
    }
}

void check_address(const struct host *host, const struct port *port, struct finding *finding)
{
    struct word nic = shell_word(port->nic_name);
    json_add_copy(finding->evidence, "interface", json_get(port->nic, "name"));
    CITE(finding, port->address, "address", "prefix");
    if (port->address != NULL && is_transport(port, "InfiniBand") &&
        fact_is_false(port->nic, "up")) {
        conclude(finding, OUTCOME_FAIL, "%.64s, which has the address of %s, is turned off.",
                 port->nic_name, port->name);
        advise(finding, "Run `sudo ip link set %s up`.", nic.text);
    } else if (port->address != NULL) {
        conclude(finding, OUTCOME_PASS, "%s is reached at %.64s, on %.64s.", port->name,
                 fact_text(port->address, "address"), port->nic_name);
    } else if (port->nic != NULL) {
        conclude(finding, OUTCOME_FAIL,
                 "%.64s, the interface of %s, has no IP address%s. RDMA needs one to connect.",
                 port->nic_name, port->name,
                 json_first(json_get(port->nic, "addresses")) != NULL
                     ? " but a link-local IPv6 one, on which fabsync does not listen"
                     : "");
        advise(finding,
               host->is_windows ? "Give it one in the peer's subnet: `New-NetIPAddress "
                                  "-InterfaceAlias %s -IPAddress ADDRESS -PrefixLength PREFIX`."
                                : "Give it one in the peer's subnet: `sudo ip address add "
                                  "ADDRESS/PREFIX dev %s`.",
               nic.text);
    } else if (is_transport(port, "InfiniBand") &&
               json_first(json_get(port->facts, "interfaces")) == NULL &&
               !host_find(host, "modules", NULL, "ib_ipoib")) {
        conclude(finding, OUTCOME_FAIL,
                 "%s has no IP interface, because the kernel module ib_ipoib is not loaded.",
                 port->name);
        advise(finding, "Run `sudo modprobe ib_ipoib`, and give the new interface an address. Only "
                        "connecting uses it; the data goes by RDMA.");
    } else {
        conclude(finding, OUTCOME_FAIL, "%s has no interface in this network namespace.",
                 port->name);
        advise(finding, "Use the host's network (`--network host`), or move the interface or a "
                        "virtual function into the container.");
    }
}

static void judge_roce_gids(const struct port *port, struct finding *finding)
{
    bool has_v1 = false;
    bool has_v2 = false;
    bool has_untyped = false;
    JSON_EACH (gid, json_get(port->facts, "gids")) {
        if (is_ipv6_link_local(fact_text(gid, "gid")))
            continue;
        has_untyped |= json_get(gid, "type") == NULL;
        has_v1 |= strstr(fact_text(gid, "type"), "v1") != NULL;
        has_v2 |= json_text_is(gid, "type", "RoCE v2");
    }
    if (has_untyped && !has_v2) {
        conclude(finding, OUTCOME_SKIP, "The kernel does not say which RoCE %s speaks.",
                 port->name);
    } else if (!has_v1 && !has_v2) {
        conclude(finding, OUTCOME_FAIL, "%s has no RoCE GID for an IP address.", port->name);
        advise(finding,
               "The kernel makes one for each address of the port's interface, and of a bond, "
               "VLAN, macvlan or Linux bridge over it. Put the address on one of those, and turn "
               "it on.");
    } else if (!has_v2 || strstr(fact_text(port->facts, "roce_mode"), "v1") != NULL) {
        conclude(finding, OUTCOME_WARN,
                 "%s connects by RoCE v1, which crosses no router and which a peer on v2 does not "
                 "answer.",
                 port->name);
        advise(finding,
               "Use the same version at both ends: v2, if the adapter has it. It is set in "
               "/sys/kernel/config/rdma_cm/DEVICE/ports/N/default_roce_mode.");
    } else {
        conclude(finding, OUTCOME_PASS, "%s speaks RoCE v2, on UDP port 4791%s.", port->name,
                 has_v1 ? ", and also answers v1" : "");
    }
}

void check_link_layer(const struct host *host, const struct port *port, struct finding *finding)
{
    CITE(finding, port->facts, "transport", "roce_mode", "gids");
    CITE(finding, port->nic, "technology");
    const char *kind = json_text(port->nic, "technology", fact_text(port->facts, "transport"));
    if (is_transport(port, "RoCE") && !host->is_windows) {
        judge_roce_gids(port, finding);
    } else if (strcmp(kind, "RoCE v1") == 0) {
        conclude(finding, OUTCOME_WARN, "%s is set to RoCE v1, and Linux hosts use v2 by default.",
                 port->name);
        advise(finding,
               "Run `Set-NetAdapterAdvancedProperty -Name %s -RegistryKeyword "
               "'*NetworkDirectTechnology' -RegistryValue 4`.",
               shell_word(port->nic_name).text);
    } else if (*kind != '\0') {
        conclude(finding, OUTCOME_PASS, "%s speaks %.16s, and so must its peers.", port->name,
                 kind);
    } else {
        conclude(finding, OUTCOME_SKIP, "The driver of %s does not say what it speaks.",
                 port->name);
    }
}

static double active_mtu(const struct port *port)
{
    JSON_EACH (each, json_get(port->seen, "ports"))
        if (fact_number(each, "number") == fact_number(port->facts, "number"))
            return fact_number(each, "mtu");
    return UNKNOWN;
}

void check_mtu(const struct host *host, const struct port *port, struct finding *finding)
{
    (void)host;
    double frame = fact_number(port->nic, "mtu");
    double packet = active_mtu(port);
    add_known_number(finding->evidence, "mtu", frame);
    add_known_number(finding->evidence, "rdma_mtu", packet);
    if (frame < 0) {
        conclude(finding, OUTCOME_SKIP, "%s has no interface.", port->name);
        return;
    }
    conclude(finding, OUTCOME_PASS, "%.64s has an MTU of %.0f", port->nic_name, frame);
    /* iWARP travels in TCP's segments, whatever size libibverbs states. */
    if (packet > 0 && !is_transport(port, "iWARP"))
        append_summary(finding, ", and an RDMA packet carries %.0f bytes", packet);
    append_summary(finding, ".");
    if (!is_transport(port, "RoCE"))
        return;
    if (frame < USUAL_ROCE_MTU + ROCE_HEADERS) {
        finding->outcome = OUTCOME_WARN;
        append_summary(finding, " Packets of the usual %d bytes do not fit.", USUAL_ROCE_MTU);
        advise(finding,
               "Set an MTU of 1500, or of 4200 and more, alike on both hosts and the switches.");
    } else if (frame < LARGEST_ROCE_MTU + ROCE_HEADERS) {
        append_summary(finding, " With 4200 on the whole path it could carry %d.",
                       LARGEST_ROCE_MTU);
    }
}

static void judge_priority(const struct host *host, const struct flow_control *flow,
                           struct finding *finding)
{
    if (flow->priority < 0) {
        append_summary(finding, ". RoCE must be sent with such a priority.");
        return;
    }
    if (!sends_lossy(flow, flow)) {
        append_summary(finding, ", and sends RDMA with priority %d.", flow->priority);
        return;
    }
    int lossless = __builtin_ctz(flow->lossless);
    finding->outcome = OUTCOME_WARN;
    append_summary(finding, ", but sends fabsync's RDMA with priority %d, which has none.",
                   flow->priority);
    if (host->is_windows)
        advise(finding,
               "A policy for SMB covers only SMB. Add one for the server's port: `New-NetQosPolicy "
               "fabsync -NetDirectPortMatchCondition %d -PriorityValue8021Action %d`.",
               DEFAULT_PORT, lossless);
    else
        advise(finding, "Run `sudo dcb app replace dev %s dgram-port-prio 4791:%d`.",
               shell_word(fact_text(flow->nic, "name")).text, lossless);
}

static void advise_flow_control(const struct host *host, const cJSON *nic, struct finding *finding)
{
    struct word name = shell_word(fact_text(nic, "name"));
    if (json_is_true(nic, "qos") && json_is_true(nic, "dcbx_willing"))
        advise(finding,
               "Windows takes these settings from the switch. Turn on priority flow control "
               "there, or run `Set-NetQosDcbxSetting -Willing $false` and "
               "`Enable-NetQosFlowControl 3`.");
    else
        advise(finding,
               host->is_windows
                   ? "Unless the network is tuned for lossy RoCE, turn one on, here and on the "
                     "switch: `Enable-NetAdapterQos -Name %s`, and `Enable-NetQosFlowControl 3`."
                   : "Unless the network is tuned for lossy RoCE, turn one on, here and on the "
                     "switch: `sudo ethtool -A %s rx on tx on`, or `dcb pfc set` for one priority.",
               name.text);
}

void check_flow_control(const struct host *host, const struct port *port, struct finding *finding)
{
    struct flow_control flow = flow_control_of(host->facts, port->device, port->facts);
    CITE(finding, flow.nic, "pause", "pfc", "priorities", "qos", "dcbx_willing");
    if (!is_transport(port, "RoCE")) {
        conclude(finding, OUTCOME_SKIP, "Only RoCE depends on Ethernet's flow control.");
        return;
    }
    if (flow.kind == FLOW_UNKNOWN) {
        CITE(finding, host->facts, "wmi_error");
        conclude(finding, OUTCOME_SKIP,
                 flow.is_virtual ? "%s is a virtual function, whose flow control its host sets."
                                 : "The flow control of %s cannot be read.",
                 port->name);
        return;
    }
    conclude(finding, OUTCOME_PASS, "%.64s has ", fact_text(flow.nic, "name"));
    append_flow_control(finding, &flow);
    if (flow.kind == FLOW_PRIORITY) {
        judge_priority(host, &flow, finding);
    } else if (flow.kind == FLOW_PAUSE) {
        append_summary(finding, " in both directions.");
    } else {
        finding->outcome = OUTCOME_WARN;
        append_summary(finding, ", so RoCE may collapse under load.");
        advise_flow_control(host, flow.nic, finding);
    }
}
