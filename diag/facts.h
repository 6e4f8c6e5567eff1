/* What a host is, as a tree that can be saved or sent and then judged anywhere. Gathering judges
 * nothing and changes nothing. Any member may be missing, so read with system/fact_tree.h.
 * Sizes are in bytes and speeds in bytes a second.
 *
 *   version       FACTS_VERSION
 *   constructed   in a tree that no host gave: what it stands for
 *   host          as describe_host() gives it
 *   process       user, container, memlock (missing if there is no limit), may_lock (beyond it),
 *                 cpu_nodes [], memory_nodes [] (the NUMA nodes that it may use), variables
 *                 {those that steer libfabric}
 *   interfaces [] name, up, carrier, loopback, master, mtu, speed, driver, driver_version,
 *                 firmware, numa_node, pause, pfc (a mask of priorities), priorities [{priority,
 *                 port}] (the rules that give RDMA its priority; the default has no port),
 *                 arp_ignore, arp_filter, arp_announce, addresses [{address, prefix, leaves_by}]
 *                 Windows: driver_date, networkdirect, operational (RDMA has started), technology
 *                 ("RoCE v2"...), qos, dcbx_willing (the switch sets the priorities)
 *   devices []    RDMA: name, driver, driver_version, firmware, board, pci, numa_node, node,
 *                 ports [{number, transport ("InfiniBand", "RoCE", "iWARP", "other"), state,
 *                 physical_state, speed, lanes, lid, sm_lid, roce_mode (the default, if it was
 *                 set), interfaces [names], gids [{index, gid, type, interface}]}]
 *   at_limit []   "interfaces" or "devices", if that list may have left some out
 *   counters      as facts_counters() gives them; counters_before too, if there are "trials"
 *   route         as facts_route() gives it
 *   libfabric     version, path, providers (all, with commas), other_copies [], patched (it is
 *                 fabsync's own libfabric.dll), or error
 *   providers []  name, built_in, offers [{domain, address, largest_message}], dial_defect (why
 *                 this version of libfabric.dll is not expected to dial), or error
 *   trials []     the loopback tests: provider, address, registered and registration_error (if an
 *                 RDMA endpoint opened), and transferred and speed, or error
 *   unfinished    step, error: where gathering hung or crashed
 *   rates         as rates_measure() gives them
 * Linux:
 *   pci []        network adapters: address, vendor, device, driver, virtual, lanes,
 *                 lane_speed (transfers a second), most_lanes, most_lane_speed
 *   modules []    the RDMA modules that the kernel has loaded or built in
 *   nodes []      path, state ("usable", "missing", "denied", "refused"), error, mode, number
 *   verbs         what libibverbs sees: devices [{name, largest_region, ports [{number, mtu}],
 *                 error}], or error
 * Windows:
 *   networkdirect []  Winsock's providers: name, version (0x20000 stands for 2), path, present
 *   wmi_error         why the adapters' RDMA and QoS state could not be read
 *   firewall          profiles [{name, enabled, blocks_inbound}] (the active ones), or error
 *
 * Each call returns a tree for the caller to free, or NULL if memory ran out. */
#ifndef FABSYNC_DIAG_FACTS_H
#define FABSYNC_DIAG_FACTS_H

#include "system/describe.h"
#include "system/fact_tree.h"
#include "system/facts.h"

#define FACTS_VERSION 1

struct gathering_step {
    const char *name; /* ends the sentence "It hung while ..." */
    void (*gather)(cJSON *facts);
};

/* Run them in order, on an object that starts empty. The last row is NULL. */
extern const struct gathering_step gathering_steps[];

/* All but route, trials and rates. It loads libfabric and asks the drivers, which may hang or
 * crash, so it belongs in a child process. */
cJSON *facts_gather(void);
/* Whether they are facts of a version that this program can judge. */
int facts_check_version(const cJSON *facts, struct error *error);

#endif
