/* Checks of the way from a program to the adapter: modules, nodes, libraries and locked memory. */
#include "diag/host/checks.h"

#include "diag/host/loopback_test.h"

#define CONNECTION_MANAGER "/dev/infiniband/rdma_cm"
#define AMPLE_LOCK_LIMIT (64 * MIB)

static bool is_in_container(const struct host *host)
{
    return json_is_true(host_part(host, "process"), "container");
}

/* Skips the check if gathering ended before it reached that part of the facts. */
static bool skip_if_unknown(const struct host *host, const char *part, struct finding *finding)
{
    if (host_part(host, part) == NULL)
        conclude(finding, OUTCOME_SKIP, "This was not examined.");
    return host_part(host, part) == NULL;
}

void check_modules(const struct host *host, const struct port *port, struct finding *finding)
{
    (void)port;
    if (skip_if_unknown(host, "modules", finding))
        return;
    bool lacks_verbs = host_find(host, "modules", NULL, "ib_uverbs") == NULL;
    bool lacks_manager = host_find(host, "modules", NULL, "rdma_ucm") == NULL;
    const char *module = lacks_verbs ? "ib_uverbs" : "rdma_ucm";
    bool lacks_both = lacks_verbs && lacks_manager;
    json_add_copy(finding->evidence, "loaded", host_part(host, "modules"));
    if (!lacks_verbs && !lacks_manager) {
        conclude(finding, OUTCOME_PASS, "ib_uverbs and rdma_ucm are loaded.");
        return;
    }
    json_add_text(finding->evidence, "module", module);
    conclude(finding, OUTCOME_FAIL, "The kernel module %s is not loaded%s.", module,
             lacks_both ? ", nor is rdma_ucm" : "");
    advise(finding, "Run `sudo modprobe %s`%s. Install rdma-core to have that done at boot.",
           lacks_both ? "-a ib_uverbs rdma_ucm" : module,
           is_in_container(host) ? " on the container's host" : "");
}

/* The first of a port's two device nodes that is in that state, or NULL. It is added to the
 * evidence. */
static const cJSON *node_in_state(const struct host *host, const struct port *port,
                                  const char *state, struct finding *finding)
{
    const char *const paths[] = {fact_text(port->device, "node"), CONNECTION_MANAGER};
    /* All ports share the second, so it is usable if RDMA has worked on any. */
    for (size_t i = 0; i < (rdma_has_worked(host) && !port->works ? 1 : COUNT_OF(paths)); i++) {
        const cJSON *node = host_find(host, "nodes", "path", paths[i]);
        if (json_text_is(node, "state", state)) {
            CITE(finding, node, "path", "error", "mode", "number");
            return node;
        }
    }
    return NULL;
}

void check_device_nodes(const struct host *host, const struct port *port, struct finding *finding)
{
    if (skip_if_unknown(host, "nodes", finding))
        return;
    const cJSON *node = node_in_state(host, port, "missing", finding);
    if (node == NULL && json_get(port->device, "node") != NULL) {
        conclude(finding, OUTCOME_PASS, "%.64s and " CONNECTION_MANAGER " are there.",
                 fact_text(port->device, "node"));
        return;
    }
    if (node != NULL)
        conclude(finding, OUTCOME_FAIL, "The device node %.64s is missing.",
                 fact_text(node, "path"));
    else
        conclude(finding, OUTCOME_FAIL, "The kernel has no verbs node for %.64s.",
                 port->device_name);
    advise(
        finding,
        "%sPass /dev/infiniband into a container: `--device /dev/infiniband` for Docker, the RDMA "
        "device plugin for Kubernetes. A service must not have PrivateDevices=yes.",
        is_in_container(host) ? ""
                              : "`sudo udevadm trigger --action=add` or reloading ib_uverbs and "
                                "rdma_ucm makes the nodes anew. ");
}

void check_permissions(const struct host *host, const struct port *port, struct finding *finding)
{
    if (skip_if_unknown(host, "nodes", finding))
        return;
    const cJSON *node = node_in_state(host, port, "denied", finding);
    const cJSON *process = host_part(host, "process");
    CITE(finding, process, "user");
    if (node != NULL) {
        conclude(finding, OUTCOME_FAIL, "This user has no permission to open %.64s.",
                 fact_text(node, "path"));
        advise(finding,
               "Run `sudo chmod 666 %s`, or join the group that owns it. rdma-core's udev rules do "
               "the former at boot.",
               shell_word(fact_text(node, "path")).text);
    } else if ((node = node_in_state(host, port, "refused", finding)) != NULL) {
        conclude(finding, OUTCOME_FAIL, "The kernel refuses to open %.64s: %.128s.",
                 fact_text(node, "path"), fact_text(node, "error"));
        advise(finding, "Mounting it into a container is not enough: pass it with "
                        "`--device /dev/infiniband`. A service needs DeviceAllow=. After a driver "
                        "was reloaded, restart the container.");
    } else if (node_in_state(host, port, "usable", finding) != NULL) {
        conclude(finding, OUTCOME_PASS, "This user can open the device nodes.");
    } else {
        conclude(finding, OUTCOME_SKIP, "There is no node to open.");
    }
}

void check_user_driver(const struct host *host, const struct port *port, struct finding *finding)
{
    const cJSON *verbs = host_part(host, "verbs");
    const cJSON *node = host_find(host, "nodes", "path", fact_text(port->device, "node"));
    if (skip_if_unknown(host, "verbs", finding))
        return;
    CITE(finding, port->device, "driver");
    if (json_get(verbs, "error") != NULL) {
        conclude(finding, OUTCOME_FAIL, "libibverbs cannot be loaded: %.256s.",
                 fact_text(verbs, "error"));
    } else if (port->seen != NULL && json_get(port->seen, "error") == NULL) {
        conclude(finding, OUTCOME_PASS, "libibverbs has a driver for %.64s, and opens it.",
                 port->device_name);
        return;
    } else if (!json_text_is(node, "state", "usable")) {
        conclude(finding, OUTCOME_SKIP,
                 "It cannot be tried until the device's node can be opened.");
        return;
    } else if (port->seen == NULL) {
        conclude(finding, OUTCOME_FAIL, "libibverbs has no user-space driver that fits %.64s.",
                 port->device_name);
    } else {
        conclude(finding, OUTCOME_FAIL, "The user-space driver cannot open %.64s: %.128s.",
                 port->device_name, fact_text(port->seen, "error"));
    }
    advise(finding,
           "Install ibverbs-providers (Debian, Ubuntu) or libibverbs (Fedora, RHEL), in the "
           "container if there is one. With a vendor's kernel driver, take the vendor's.");
}

/* Drivers register as 0x20000, which Microsoft's loader demands, though its manual says 2. */
static bool is_version_2(const cJSON *provider)
{
    double version = fact_number(provider, "version");
    return version == 0x20000 || version == 2;
}

void check_networkdirect(const struct host *host, const struct port *port, struct finding *finding)
{
    CITE(finding, port->nic, "operational");
    if (fact_is_false(port->nic, "operational")) {
        conclude(finding, OUTCOME_FAIL,
                 "RDMA is turned on for %s, but its driver has not started it.", port->name);
        advise(finding, "Some drivers start RoCE only once priority flow control is on, and some "
                        "need RDMA turned on in the firmware. The System log says why.");
        return;
    }
    if (skip_if_unknown(host, "networkdirect", finding))
        return;
    json_add_copy(finding->evidence, "providers", host_part(host, "networkdirect"));
    conclude(
        finding, OUTCOME_FAIL,
        "No NetworkDirect provider of version 2 is registered with Winsock, so programs cannot "
        "use %s.",
        port->name);
    JSON_EACH (provider, host_part(host, "networkdirect")) {
        if (!is_version_2(provider))
            continue;
        bool is_present = !fact_is_false(provider, "present");
        conclude(finding, is_present ? OUTCOME_PASS : OUTCOME_FAIL,
                 "The NetworkDirect provider \"%.128s\" is registered%s %.260s%s.",
                 fact_text(provider, "name"), is_present ? ", as" : ", but its file",
                 fact_text(provider, "path"), is_present ? "" : " is missing");
        if (is_present)
            return;
    }
    advise(finding, "Install the vendor's whole driver package. The driver that comes with Windows "
                    "often serves only the kernel's SMB Direct.");
}

/* The loopback test that registered the most memory, or NULL. */
static const cJSON *best_registration(const struct host *host)
{
    const cJSON *best = NULL;
    JSON_EACH (test, host_part(host, "trials"))
        if (fact_number(test, "registered") > fact_number(best, "registered"))
            best = test;
    return best;
}

static void conclude_from_limit(double limit, struct finding *finding)
{
    bool is_too_low = limit < LOCKED_MEMORY_NEED;
    json_add_count(finding->evidence, "need", is_too_low ? LOCKED_MEMORY_NEED : PINNED_AT_MOST);
    conclude(
        finding, is_too_low ? OUTCOME_FAIL : OUTCOME_WARN,
        "The locked-memory limit is %s. An RDMA connection needs %s, and up to %s to move large "
        "extents without a copy; %s.",
        bytes_text(limit).text, bytes_text(LOCKED_MEMORY_NEED).text,
        bytes_text(PINNED_AT_MOST).text,
        is_too_low ? "only tcp fits" : "with less, they are copied and few replicas fit");
    advise(finding,
           "In a shell, `ulimit -l unlimited`, once /etc/security/limits.conf has `* - memlock "
           "unlimited`. For a systemd service, `LimitMEMLOCK=infinity`. For a container, "
           "`--ulimit memlock=-1`.");
}

void check_memlock(const struct host *host, struct finding *finding)
{
    const cJSON *test = best_registration(host);
    double registered = fact_number(test, "registered");
    double limit = host_lock_limit(host);
    /* A limit under which no connection fits does not hold where one has worked. */
    if (limit < LOCKED_MEMORY_NEED && rdma_has_worked(host))
        limit = UNKNOWN;
    json_add_copy(finding->evidence, "limit", json_get(host_part(host, "process"), "memlock"));
    CITE(finding, test, "registered");
    if (host->main_port == NULL && test == NULL) {
        conclude(finding, OUTCOME_SKIP, "Only RDMA pins memory.");
    } else if (limit >= 0 && limit < AMPLE_LOCK_LIMIT && registered < PINNED_AT_MOST) {
        conclude_from_limit(limit, finding);
    } else if (test != NULL && registered < LOCKED_MEMORY_NEED && host->rdma == NULL) {
        conclude(finding, OUTCOME_FAIL,
                 "Memory cannot be registered, and no limit explains it: %s.",
                 fact_text(test, "registration_error"));
        advise(finding, "Run again with FI_LOG_LEVEL=warn, and look at the system's log.");
    } else {
        if (limit < 0)
            conclude(finding, OUTCOME_PASS, "No locked-memory limit holds for this process");
        else
            conclude(finding, OUTCOME_PASS, "The locked-memory limit is %s",
                     bytes_text(limit).text);
        if (registered > 0)
            append_summary(finding, ", and registering %s worked", bytes_text(registered).text);
        append_summary(finding, ".");
    }
}
