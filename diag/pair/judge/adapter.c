/* Finds the interface and the RDMA port of a path in a host's facts. */
#include "diag/pair/judge/judge.h"

#include "system/describe.h"

struct path_adapter adapter_of(const struct pair *pair, const struct path *path, enum end end)
{
    const cJSON *facts = pair->hosts[end].facts;
    struct path_adapter adapter = {
        interface_with_address(json_get(facts, "interfaces"), path->addresses[end])};
    adapter.port = port_of_interface(json_get(facts, "devices"), fact_text(adapter.nic, "name"),
                                     &adapter.device);
    return adapter;
}
