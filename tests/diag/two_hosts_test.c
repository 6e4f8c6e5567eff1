/* What `diag interop` makes of two hosts' settings and counters. The hosts are constructed. */
#include "../support/harness.h"

#include "diag/pair/pair.h"
#include "system/fact_tree.h"
#include "system/rdma_counters.h"

#define PFC_3 "\"pause\":false,\"pfc\":8"
#define PAUSE "\"pause\":true"

struct setup {
    const char *settings; /* of its interface */
    const char *before;   /* the counters of its port */
    const char *after;
    bool lacks_rdma;
    bool has_passed_loss_test;
};

static const char *or_else(const char *members, const char *otherwise)
{
    return members != NULL ? members : otherwise;
}

/* The device's first port is idle, and its second has the address. */
static void construct(struct pair *pair, enum end end, const struct setup *setup)
{
    struct pair_host *host = &pair->hosts[end];
    host->facts = cJSON_Parse(
        text("{\"interfaces\":[{\"name\":\"p1\",\"addresses\":[{\"address\":\"192.0.2.1\"}],%s}],"
             "\"devices\":[{\"name\":\"d\",\"ports\":[{\"number\":1},"
             "{\"number\":2,\"transport\":\"RoCE\",\"interfaces\":[\"p1\"]}]}],"
             "\"counters\":{\"d/1\":{\"symbol_error\":0},\"d/2\":{%s}}}",
             or_else(setup->settings, "\"up\":true"), or_else(setup->before, "")));
    host->counters_after = cJSON_Parse(
        text("{\"d/1\":{\"symbol_error\":99},\"d/2\":{%s}}", or_else(setup->after, "")));
    cr_assert(host->facts != NULL && host->counters_after != NULL);
    if (!setup->lacks_rdma)
        host->offers[fs_provider_named("verbs") - fs_provider_at(0)] = cJSON_CreateObject();
}

/* The status, summary and fix of one check, after RDMA has worked if both ends have it. */
static const char *judged(const char *id, struct setup here, struct setup there)
{
    static struct pair pair;
    pair = (struct pair){.plan.address = "192.0.2.2", .was_reached = true};
    struct path *path = pair_add_path(&pair, fs_provider_named(there.lacks_rdma ? "tcp" : "verbs"));
    FOR_EACH_END (end) {
        construct(&pair, end, end == END_LOCAL ? &here : &there);
        (void)snprintf(path->addresses[end], sizeof path->addresses[end], "192.0.2.1");
        path->hosts[end] = cJSON_Parse("{\"device\":\"d\"}");
        path->cells[PAIR_WRITE][end].was_tried = true;
    }
    cJSON *report = report_new("diag", NULL);
    if (here.has_passed_loss_test)
        report_add_check(report, "loss-verbs", OUTCOME_PASS, "Nothing is lost.", NULL);
    pair_judge(&pair, report);
    const cJSON *check = fact_find(json_get(report, "checks"), "id", id);
    const char *said = text("%s: %s %s", fact_text(check, "status"), fact_text(check, "summary"),
                            fact_text(check, "fix"));
    cJSON_Delete(report);
    pair_free(&pair);
    return said;
}

Test(two_hosts, flow_control_is_compared)
{
    static const char *const rows[][3] = {
        {PFC_3, PFC_3 ",\"priorities\":[{\"port\":7420,\"priority\":3}]", "pass: "},
        {PAUSE, PAUSE, "pass: "},
        {PFC_3, PAUSE,
         "warn: This host has priority flow control for priority 3, and the peer has pause"},
        {PFC_3, "\"pfc\":16",
         "priority 3, and the peer has priority flow control for priority 4. So"},
        {PAUSE, "\"pause\":false", "warn: This host has pause frames, and the peer has neither"},
        {PFC_3, PFC_3 ",\"priorities\":[]", "But the peer sends RDMA with priority 0. So RoCE may"},
        {PFC_3, "\"pfc\":24,\"priorities\":[{\"priority\":4}]",
         "the peer sends RDMA with priority 4"},
        {PFC_3, "\"pause\":false,\"qos\":true", "skip: "},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        ASSERT_CONTAINS(
            judged("flow-control", (struct setup){rows[i][0]}, (struct setup){rows[i][1]}),
            rows[i][2]);
}

Test(two_hosts, rdma_that_is_turned_off_on_windows_is_named)
{
    struct setup windows = {"\"networkdirect\":false", .lacks_rdma = true};
    ASSERT_CONTAINS(judged("providers", (struct setup){0}, windows),
                    "On the peer, RDMA is turned off for p1. Turn it on there with "
                    "`Enable-NetAdapterRdma -Name p1`");
}

/* These facts lack libfabric, which is a failure. */
Test(two_hosts, rdma_between_the_hosts_overrules_a_hosts_own_checks)
{
    ASSERT_CONTAINS(judged("local-host", (struct setup){0}, (struct setup){0}),
                    "pass: RDMA has worked");
    ASSERT_CONTAINS(judged("local-host", (struct setup){0}, (struct setup){.lacks_rdma = true}),
                    "warn: ");
}

Test(two_hosts, counters_vouch_only_for_what_the_port_in_use_counts)
{
    static const char *const rows[][3] = {
        {"\"vendor_errors\":0", "\"vendor_errors\":0", "skip: "},
        {"\"symbol_error\":65535", "\"symbol_error\":65535", "skip: "},
        {"\"symbol_error\":9", "\"symbol_error\":0", "skip: "},
        {"\"symbol_error\":9", "\"symbol_error\":9",
         "no errors. That says nothing of packets lost"},
        {"\"symbol_error\":9", "\"symbol_error\":10", "warn: "},
        {"\"tx_pkts\":0,\"to_retransmits\":0", "\"tx_pkts\":9000,\"to_retransmits\":8",
         "pass: These"},
        {"\"tx_pkts\":0,\"to_retransmits\":0", "\"tx_pkts\":9000,\"to_retransmits\":10", "warn: "},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct setup both = {.before = rows[i][0], .after = rows[i][1]};
        ASSERT_CONTAINS(judged("counters", both, both), rows[i][2]);
    }
}

Test(two_hosts, counters_do_not_contradict_a_loss_test_that_passed)
{
    struct setup both = {.before = "\"packet_seq_err\":0", .after = "\"packet_seq_err\":500"};
    ASSERT_CONTAINS(judged("counters", both, both), "warn: ");
    both.has_passed_loss_test = true;
    ASSERT_CONTAINS(judged("counters", both, both), "pass: These counters rose");
}

Test(rdma_counts, nothing_is_counted_twice_and_what_is_missing_is_not_zero)
{
    cJSON *counters = cJSON_Parse("{\"tx_pkts\":7,\"port_xmit_packets\":7,\"ip4InPkts\":2,"
                                  "\"ip6InPkts\":3,\"completer_retry_err\":4,\"rcvd_seq_err\":3}");
    struct rdma_counts counts = rdma_counts_of(counters);
    cJSON_Delete(counters);
    cr_assert_eq(counts.of[RDMA_SENT], 7);
    cr_assert_eq(counts.of[RDMA_RECEIVED], 5);
    cr_assert_eq(counts.of[RDMA_RETRIES], 4);
    cr_assert_lt(counts.of[RDMA_DROPS], 0);
}
