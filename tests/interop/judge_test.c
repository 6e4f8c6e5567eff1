/* Verdicts on pairs that no lab can make. The hosts and their failures here are constructed. */
#include "../support/harness.h"

#include "diag/check.h"
#include "diag/pair/pair.h"
#include "system/fact_tree.h"
#include "traffic/pattern.h"

#include <stdlib.h>

#define ROCE(gids, more) "\"transport\":\"RoCE\",\"gids\":[" gids "]" more
#define V1 "{\"type\":\"RoCE v1\"}"
#define V2 "{\"type\":\"RoCE v2\"}"

static struct pair pair;
static cJSON *report;

static void clean_up(void)
{
    pair_free(&pair);
    cJSON_Delete(report);
    pair = (struct pair){0};
    report = NULL;
}

TestSuite(judge, .fini = clean_up);

static cJSON *tree(const char *json)
{
    cJSON *parsed = cJSON_Parse(json);
    cr_assert_not_null(parsed, "%s", json);
    return parsed;
}

static void offer(enum end end, const char *name)
{
    size_t index = (size_t)(fs_provider_named(name) - fs_provider_at(0));
    pair.hosts[end].offers[index] = tree(text("{\"provider\":\"%s\"}", name));
    pair.was_reached = true;
    pair.plan.address = "192.0.2.2";
}

/* On which every cell has passed. */
static struct path *share(const char *name)
{
    struct path *path = pair_add_path(&pair, fs_provider_named(name));
    FOR_EACH_END (end) {
        offer(end, name);
        (void)snprintf(path->addresses[end], sizeof path->addresses[end], "192.0.2.%u", end + 1);
        for (size_t operation = 0; operation < PAIR_OPERATION_TOTAL; operation++)
            path->cells[operation][end].was_tried = true;
    }
    return path;
}

static void give_adapter(enum end end, const char *nic, const char *port)
{
    pair.hosts[end].facts = tree(
        text("{\"interfaces\":[{%s\"name\":\"ib0\",\"addresses\":[{\"address\":\"192.0.2.%u\"}]}],"
             "\"devices\":[{\"name\":\"mlx5_0\",\"ports\":[{\"interfaces\":[\"ib0\"],%s}]}]}",
             nic, end + 1, port));
}

static void lose_connects(struct path *path)
{
    FOR_EACH_END (end) {
        for (size_t operation = 1; operation < PAIR_OPERATION_TOTAL; operation++)
            path->cells[operation][end].was_tried = false;
        path->cells[PAIR_CONNECT][end].failure.fault = FAULT_TIMED_OUT;
        path->cells[PAIR_CONNECT][end].port = 7420;
    }
}

static void judge(void)
{
    struct error error;
    report = report_new("diag", NULL);
    pair_judge(&pair, report);
    cr_assert_eq(report_validate_strictly(report, &error), 0, "%s", error.text);
}

/* Its status, summary and fix. */
static const char *said_by(const char *id)
{
    const cJSON *check = fact_find(json_get(report, "checks"), "id", id);
    cr_assert_not_null(check, "no %s, in: %s", id, fact_text(report, "verdict"));
    return text("%s: %s %s", fact_text(check, "status"), fact_text(check, "summary"),
                fact_text(check, "fix"));
}

Test(judge, a_control_error_is_the_verdict_and_keeps_its_next_step)
{
    pair.plan.address = "192.0.2.2";
    fs_error_set(&pair.control, FABSYNC_EVERSION, "the peer is too new; update this host");
    judge();
    cr_assert_str_eq(fact_text(report, "verdict"), "The peer is too new.");
    cr_assert_str_eq(said_by("control"), "fail: The peer is too new. Update this host.");
}

Test(judge, three_providers_and_long_names_fit_100_columns)
{
    struct path *path = share("verbs");
    share("tcp");
    share("sockets");
    FOR_EACH_END (end)
        path->hosts[end] = tree(text("{\"driver_version\":\"5.8\",\"cpu\":\"Intel(R) Xeon(R) "
                                     "Platinum 837%uC CPU @ 2.90GHz\"}",
                                     end));
    judge();
    char *printed;
    size_t length;
    FILE *stream = open_memstream(&printed, &length);
    cr_assert_not_null(stream);
    pair_print(report, false, stream);
    cr_assert_eq(fclose(stream), 0);
    for (const char *line = printed; *line != '\0'; line += strcspn(line, "\n") + 1)
        cr_assert(strcspn(line, "\n") <= 100, "%s", printed);
    ASSERT_CONTAINS(printed, "driver version");
    ASSERT_CONTAINS(printed, "...  differs");
    ASSERT_CONTAINS(printed, "connection data");
    free(printed);
}

Test(judge, a_failed_connect_is_explained_by_both_link_layers)
{
    static const struct {
        const char *here, *nic_there, *there, *cause, *phrase;
    } cases[] = {
        {ROCE(V1 "," V2, ""), "", ROCE(V1, ""), "link-layer", "RoCE v2 and the peer RoCE v1"},
        {ROCE(V1 "," V2, ",\"roce_mode\":\"IB/RoCE v1\""), "", ROCE(V2, ""), "link-layer",
         "Set this host to RoCE v2"},
        {ROCE(V2, ""), "\"technology\":\"RoCE v1\",", ROCE("", ""), "link-layer", "Set the peer"},
        {ROCE(V2, ""), "", "\"transport\":\"iWARP\"", "link-layer", "only to its own kind"},
        {"\"transport\":\"InfiniBand\"", "", ROCE("", ""), "link-layer",
         "InfiniBand and the peer RoCE"},
        {ROCE(V2, ""), "", ROCE("", ""), "firewall", "UDP port 4791"},
        {"\"transport\":\"iWARP\"", "", "\"transport\":\"iWARP\"", "firewall", "TCP port 7420"},
        {"\"transport\":\"iWARP\"", "", "\"number\":1", "firewall", "--rdma-port"},
        {ROCE(V1, ""), "", ROCE(V1, ""), "unreachable", "one VLAN"},
        {"\"transport\":\"InfiniBand\"", "", "\"transport\":\"InfiniBand\"", "unreachable",
         "partition"},
        {"\"number\":1", "", "\"number\":1", "unreachable", "Ping"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        clean_up();
        give_adapter(END_LOCAL, "", cases[i].here);
        give_adapter(END_PEER, cases[i].nic_there, cases[i].there);
        lose_connects(share("verbs"));
        share("tcp");
        judge();
        const char *id = text("%s-verbs", cases[i].cause);
        cr_assert_str_eq(fact_text(first_cause(report), "id"), id, "case %zu", i);
        ASSERT_CONTAINS(said_by(id), cases[i].phrase);
        ASSERT_CONTAINS(fact_text(report, "verdict"),
                        "verbs does not work, and tcp works both ways");
    }
}

Test(judge, netdir_and_verbs_cannot_talk_and_tcp_can)
{
    offer(END_LOCAL, "verbs");
    offer(END_PEER, "netdir");
    share("tcp");
    judge();
    ASSERT_CONTAINS(said_by("providers"), "warn: The hosts share tcp. This host has verbs and the "
                                          "peer netdir, which cannot talk");
}

Test(judge, rdma_on_one_host_only_fails_if_it_is_required)
{
    offer(END_LOCAL, "verbs");
    strcpy(pair.hosts[END_PEER].refusals[0].text, "it has none");
    share("tcp");
    pair.plan.requires_rdma = true;
    judge();
    ASSERT_CONTAINS(said_by("providers"),
                    "fail: The hosts share tcp. The peer reports: it has none.");
}

Test(judge, a_connection_that_only_the_smaller_mtu_can_open_is_a_firewall_only_on_iwarp)
{
    struct path *path = share("verbs");
    path->hosts[END_LOCAL] = tree("{\"mtu\":9000}");
    path->hosts[END_PEER] = tree("{\"mtu\":1500}");
    path->cells[PAIR_CONNECT][END_LOCAL].failure.fault = FAULT_CONNECTION_LOST;
    judge();
    ASSERT_CONTAINS(said_by("path-mtu-verbs"), "The MTU is 9000 here and 1500 on the peer");

    give_adapter(END_LOCAL, "", "\"transport\":\"iWARP\"");
    cJSON_Delete(report);
    judge();
    cr_assert_str_eq(fact_text(first_cause(report), "id"), "firewall-verbs");
}

Test(judge, a_dll_that_cannot_dial_is_blamed_only_for_its_own_hosts_lost_connect)
{
    FOR_EACH_END (stock) {
        FOR_EACH_END (dialer) {
            clean_up();
            share("verbs")->cells[PAIR_CONNECT][dialer].failure.fault = FAULT_TIMED_OUT;
            pair.hosts[stock].facts = tree(
                "{\"providers\":[{\"name\":\"verbs\",\"dial_defect\":\"it cannot; mend it\"}]}");
            judge();
            cr_assert_str_eq(fact_text(first_cause(report), "id"),
                             dialer == stock ? "libfabric-build-verbs" : "unreachable-verbs");
            if (dialer == stock)
                ASSERT_CONTAINS(said_by("libfabric-build-verbs"),
                                text("On %s, it cannot. The other direction works. Mend it.",
                                     stock == END_LOCAL ? "this host" : "the peer"));
        }
    }
}

Test(judge, a_limit_far_above_a_frame_is_not_the_mtu_and_both_drivers_are_named)
{
    struct path *path = share("verbs");
    struct cell *cell = &path->cells[PAIR_LARGE][END_PEER];
    path->hosts[END_PEER] =
        tree("{\"driver\":\"mlx4_bus\",\"driver_version\":\"5.35\",\"firmware\":\"2.36\"}");
    cell->failure.fault = FAULT_CONNECTION_LOST;
    cell->works_up_to = MIB;
    judge();
    ASSERT_CONTAINS(said_by("size-limit-verbs"), "Up to 1048576 bytes pass, and 1048577 do not.");
    cr_assert_str_eq(fact_text(json_get(first_cause(report), "evidence"), "remote_driver"),
                     "mlx4_bus 5.35, firmware 2.36");
}

Test(judge, a_provider_that_auto_never_uses_only_warns)
{
    share("tcp");
    lose_connects(share("sockets"));
    judge();
    cr_assert_eq(report_conclude(report, false), OUTCOME_WARN);
}

Test(judge, only_counters_of_the_devices_in_use_count)
{
    struct pair_host *host = &pair.hosts[END_PEER];
    share("verbs")->hosts[END_PEER] = tree("{\"device\":\"mlx5_1\"}");
    pair.hosts[END_LOCAL].facts = tree("{}");
    pair.hosts[END_LOCAL].counters_after = tree("{}");
    host->facts = tree("{\"counters\":{\"mlx5_1/1\":{\"out_of_sequence\":5},"
                       "\"mlx5_10/1\":{\"symbol_error\":0}}}");
    host->counters_after =
        tree("{\"mlx5_1/1\":{\"out_of_sequence\":47},\"mlx5_10/1\":{\"symbol_error\":9}}");
    judge();
    ASSERT_CONTAINS(said_by("counters"),
                    "warn: These counters rose during the run: out_of_sequence by 42 on the peer.");
}

/* As between Linux and Windows. */
static struct path *share_with_swapped_keys(void)
{
    struct path *path = share("verbs");
    FOR_EACH_END (end) {
        path->swaps_keys[end] = true;
        path->byte_orders[end] = (struct byte_orders){true, {[SWAP_KEY] = true}};
    }
    return path;
}

Test(judge, the_access_errors_that_finding_the_key_order_costs_are_no_alarm)
{
    share_with_swapped_keys()->hosts[END_LOCAL] = tree("{\"device\":\"mlx5_0\"}");
    pair.hosts[END_LOCAL].facts =
        tree("{\"counters\":{\"mlx5_0/1\":{\"req_remote_access_errors\":0}}}");
    pair.hosts[END_LOCAL].counters_after = tree("{\"mlx5_0/1\":{\"req_remote_access_errors\":4}}");
    pair.hosts[END_PEER].facts = tree("{}");
    pair.hosts[END_PEER].counters_after = tree("{}");
    judge();
    ASSERT_CONTAINS(said_by("counters"), "pass: ");
}

Test(judge, swapped_keys_are_not_blamed_for_a_read_that_is_corrupted)
{
    share_with_swapped_keys()->cells[PAIR_READ][END_LOCAL].failure.fault = FAULT_CORRUPTED;
    judge();
    cr_assert_str_eq(fact_text(first_cause(report), "id"), "corruption-verbs");
    ASSERT_CONTAINS(said_by("rma-order-verbs"), "pass: ");
}

Test(judge, what_a_peer_says_of_itself_cannot_spoil_the_report)
{
    share("tcp")->hosts[END_PEER] =
        tree("{\"system\":\"Plan 9\",\"byte_order\":\"middle\",\"mtu\":-1,\"cpu\":[],\"new\":1}");
    pair.hosts[END_PEER].facts = tree("{\"representation\":{\"sizes\":[1]},\"devices\":7}");
    pair.plan.only_byte_order = true;
    judge();
    cr_assert_eq(cJSON_GetArraySize(json_get(report, "remote")), 1);
    ASSERT_CONTAINS(said_by("sizes"), "skip: ");
}

Test(request, what_is_out_of_bounds_is_refused)
{
    static const struct request steps[] = {
        {.size = LARGE_SIZE + 1}, {.shift = SHIFT_LIMIT + 1}, {.port = 65536}, {.options = 64}};
    struct request request = {.size = LARGE_SIZE, .shift = SHIFT_LIMIT, .grant.key = UINT64_MAX};
    struct error error;
    cJSON *message = request_to_message(&request);
    cr_assert_eq(request_from_message(message, &request, &error), 0);
    cr_assert_eq(request.grant.key, UINT64_MAX);
    cJSON_Delete(message);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        message = request_to_message(&steps[i]);
        cr_assert_eq(request_from_message(message, &request, &error), FABSYNC_ETOOBIG);
        cJSON_Delete(message);
    }
    struct response response = {.tree = tree("{\"twice\":1,\"twice\":2}")};
    message = response_to_message(&response);
    cr_assert_eq(response_from_message(message, &response, &error), FABSYNC_EPROTOCOL);
    cJSON_Delete(message);
}

Test(pattern, every_changed_or_missing_byte_is_found_at_its_offset)
{
    uint8_t bytes[40];
    for (size_t length = 1; length <= sizeof bytes; length++) {
        pattern_blank(bytes, length, length);
        cr_assert_eq(pattern_compare(bytes, length, length).missing, length);
        pattern_fill(bytes, length, length);
        cr_assert(is_intact(pattern_compare(bytes, length, length)));
        for (size_t at = 0; at < length; at++) {
            bytes[at] ^= 1;
            struct damage damage = pattern_compare(bytes, length, length);
            cr_assert(damage.wrong == 1 && damage.first == at && damage.swapped_width == 0);
            bytes[at] ^= 1;
        }
    }
}
