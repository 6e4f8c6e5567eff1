/* What the files that judge a pair share. */
#ifndef FABSYNC_DIAG_PAIR_JUDGE_JUDGE_H
#define FABSYNC_DIAG_PAIR_JUDGE_JUDGE_H

#include "diag/host/host.h"
#include "diag/pair/pair.h"

/* ---- phrases.c ---- */

struct phrase {
    char text[256];
};

struct phrase phrase(const char *format, ...) PRINTF_LIKE(1, 2);
/* "local" or "remote". */
const char *end_key(enum end end);
/* "tcp/write/to-peer", and its last part. */
struct phrase cell_id(const struct path *path, const struct cell *cell);
const char *direction_key(const struct cell *cell);
/* "an RMA write from this host to the peer" */
struct phrase cell_text(const struct cell *cell);
/* "mlx5_core 5.8, firmware 16.35, under libfabric 1.17" */
struct phrase driver_text(const struct path *path, enum end end);
/* Adds to the summary the sentence "Over tcp, an RMA write from ... OUTCOME: on the peer, ...". */
void describe_failure(struct finding *finding, const struct path *path, const struct cell *cell,
                      const char *outcome);

/* ---- adapter.c ---- */

/* What one host uses for a path. The members lead into its facts, and are NULL if not known. */
struct path_adapter {
    const cJSON *nic;
    const cJSON *device;
    const cJSON *port;
};

struct path_adapter adapter_of(const struct pair *pair, const struct path *path, enum end end);

/* ---- causes.c ---- */

/* One provider's failure, for which a cause is sought. */
struct symptom {
    const struct pair *pair;
    const struct path *path;
    const struct cell *cell;
};

typedef bool cause_test(const struct symptom *symptom);
typedef void cause_explanation(const struct symptom *symptom, struct finding *finding);
/* For a cause that no cell shows: concludes that it is ruled out, or says nothing. */
typedef void cause_exclusion(const struct pair *pair, const struct path *path,
                             struct finding *finding);

/* Adds a check for each cause that the path's cells show. */
void judge_causes(const struct pair *pair, const struct path *path, cJSON *report);
/* The id of the check that explains a cell that has failed. */
struct phrase cause_id(const struct symptom *symptom);
/* The id of the first of them that is about byte order, or "". */
struct phrase byte_order_cause(const struct pair *pair, const struct path *path);

/* A provider that was not named, and that `auto` never chooses, only warns. */
static inline enum outcome severity(const struct path *path)
{
    return path->is_wanted ? OUTCOME_FAIL : OUTCOME_WARN;
}

/* ---- byte_order_causes.c ---- */

cause_test is_port_order, is_data_order, is_rma_order;
cause_explanation explain_port_order, explain_data_order, explain_rma_order;
cause_exclusion rule_out_port_order, rule_out_data_order, rule_out_rma_order;

/* ---- network_causes.c ---- */

cause_test is_link_layer, is_firewall, is_unreachable, is_mtu;
cause_explanation explain_link_layer, explain_firewall, explain_unreachable, explain_mtu;
cause_exclusion rule_out_link_layer;

/* ---- hosts.c ---- */

/* Adds the checks that come before any provider's: control channel, hosts and their providers. */
void judge_hosts(const struct pair *pair, cJSON *report);

/* ---- counters.c ---- */

/* Adds the check of the counters that rose on the devices in use. */
void judge_counters(const struct pair *pair, cJSON *report);

#endif
