/* Checks that concern no single provider: the control channel, each host, and their settings. */
#include "diag/pair/judge/judge.h"

#include "diag/flow_control.h"
#include "diag/host/judge.h"

static const char *control_fix(const struct pair *pair)
{
    if (pair->control.code == FABSYNC_EKEY)
        return "Give both ends the same key with --key-file.";
    if (pair->control.code == FABSYNC_EBUSY)
        return "Try again when its other client has finished.";
    if (pair->plan.address == NULL || pair->lacks_worker)
        return "`fabsync diag host` shows what this host lacks.";
    if (pair->was_reached)
        return "See whether the peer's host is up, and whether `fabsync peer` is stopped or has "
               "ended. If it is only slow, give a longer --timeout.";
    return "On the other host, run `fabsync peer --listen ADDRESS:7421 --key-file FILE`, and open "
           "that TCP port.";
}

static void check_control(const void *subject, struct finding *finding)
{
    const struct pair *pair = subject;
    json_add_text(finding->evidence, "peer", pair->plan.address);
    if (pair->was_reached)
        json_add_bool(finding->evidence, "authenticated", pair->is_keyed);
    if (pair->control.code == FABSYNC_ECLOSED) {
        conclude(finding, OUTCOME_SKIP, "The run was interrupted.");
    } else if (pair->control.code != 0) {
        conclude_from_message(finding, OUTCOME_FAIL,
                              pair->lacks_worker  ? "This host cannot start a worker process: "
                              : pair->was_reached ? "The peer stopped answering: "
                                                  : "",
                              pair->control.text);
        /* Any other error has a next step of its own, which is more specific. */
        int code = pair->control.code;
        if (finding->fix[0] == '\0' || code == FABSYNC_EKEY || code == FABSYNC_ECONNECTION ||
            code == FABSYNC_ETIMEDOUT)
            advise(finding, "%s", control_fix(pair));
    } else if (pair->reconnects > 0) {
        json_add_count(finding->evidence, "reconnects", pair->reconnects);
        conclude(finding, OUTCOME_WARN, "The connection to the peer was lost and came back: %s.",
                 pair->last_loss.text);
        advise(finding,
               "The interrupted test was repeated. If nobody restarted the peer, look for a "
               "link that flaps or a host that stalls.");
    } else if (pair->plan.address == NULL) {
        conclude(finding, OUTCOME_PASS, "The peer is a second process on this host.");
    } else {
        conclude(finding, OUTCOME_PASS, "The peer answers, %s.",
                 pair->is_keyed ? "and both ends have proved the key" : "without a key");
    }
}

/* ---- Providers ---- */

/* The name of the first RDMA provider that the host offers, or NULL. */
static const char *rdma_of(const struct pair *pair, enum end end)
{
    for (size_t i = 0; i < PROVIDER_LIMIT; i++)
        if (fs_provider_at(i)->rdma && pair->hosts[end].offers[i] != NULL)
            return fs_provider_at(i)->name;
    return NULL;
}

static bool has_path(const struct pair *pair, bool by_rdma)
{
    FOR_EACH_PATH (path, pair)
        if (path->is_wanted && path->left_out[0] == '\0' && (path->provider->rdma || !by_rdma))
            return true;
    return false;
}

static bool lacks_what_is_needed(const struct pair *pair)
{
    return !has_path(pair, pair->plan.requires_rdma);
}

static void cite_offers(const struct pair *pair, struct finding *finding)
{
    FOR_EACH_END (end) {
        cJSON *offers = json_add_object(finding->evidence, end_key(end));
        for (size_t i = 0; i < PROVIDER_LIMIT; i++)
            json_add_text(offers, fs_provider_at(i)->name,
                          pair->hosts[end].offers[i] != NULL ? "usable"
                                                             : pair->hosts[end].refusals[i].text);
    }
}

static void explain_absence(const struct pair *pair, const char *name, struct finding *finding)
{
    size_t index = 0;
    while (strcmp(fs_provider_at(index)->name, name) != 0)
        index++;
    FOR_EACH_END (end) {
        if (pair->hosts[end].offers[index] != NULL)
            continue;
        append_summary(finding, " %s reports: %.300s.", end == END_LOCAL ? "This host" : "The peer",
                       pair->hosts[end].refusals[index].text);
        if (strstr(pair->hosts[end].refusals[index].text, "--provider") != NULL)
            advise(finding, "Start `fabsync peer` without --provider.");
        else
            advise(finding, "`fabsync diag host --provider %s` on %s says what is missing.", name,
                   end_words(end));
    }
    FOR_EACH_PATH (path, pair) {
        if (strcmp(path->provider->name, name) != 0 || path->left_out[0] == '\0')
            continue;
        append_summary(finding, " Both have %s, but %s.", name, path->left_out);
        advise(finding, "Give `fabsync peer --listen` the address of its adapter, or 0.0.0.0.");
    }
}

static bool explain_rdma_turned_off(const struct pair *pair, enum end end, struct finding *finding)
{
    JSON_EACH (nic, json_get(pair->hosts[end].facts, "interfaces")) {
        if (!fact_is_false(nic, "networkdirect") || address_of_interface(nic) == NULL)
            continue;
        append_summary(finding, " On %s, RDMA is turned off for %.64s.", end_words(end),
                       fact_text(nic, "name"));
        advise(finding, "Turn it on there with `Enable-NetAdapterRdma -Name %s`.",
               shell_word(fact_text(nic, "name")).text);
        return true;
    }
    return false;
}

static void explain_no_rdma(const struct pair *pair, struct finding *finding)
{
    const char *here = rdma_of(pair, END_LOCAL);
    const char *there = rdma_of(pair, END_PEER);
    if (here == NULL && there == NULL) {
        append_summary(finding, " Neither has RDMA.");
        if (pair->plan.requires_rdma)
            advise(finding, "`fabsync diag host --require-rdma` on each says what is missing.");
        return;
    }
    finding->outcome = MAX(finding->outcome, OUTCOME_WARN);
    if ((here == NULL || there == NULL) &&
        explain_rdma_turned_off(pair, here == NULL ? END_LOCAL : END_PEER, finding))
        return;
    if (here == NULL || there == NULL || strcmp(here, there) == 0) {
        explain_absence(pair, here != NULL ? here : there, finding);
        return;
    }
    append_summary(finding, " This host has %s and the peer %s, which cannot talk to each other.",
                   here, there);
    advise(finding, "On Windows, use the libfabric.dll from fabsync's zip, which serves "
                    "NetworkDirect through verbs.");
}

static void check_providers(const void *subject, struct finding *finding)
{
    const struct pair *pair = subject;
    const char *named = pair->plan.options.provider;
    if (pair->control.code != 0 && pair->path_count == 0)
        return;
    cite_offers(pair, finding);
    conclude(finding, lacks_what_is_needed(pair) ? OUTCOME_FAIL : OUTCOME_PASS, "The hosts share");
    FOR_EACH_PATH (path, pair)
        append_summary(finding, "%s %s", path == pair->paths ? "" : ",", path->provider->name);
    append_summary(finding, "%s.", pair->path_count > 0 ? "" : " no usable provider");
    if (named != NULL && lacks_what_is_needed(pair))
        explain_absence(pair, named, finding);
    if (named == NULL && !has_path(pair, true))
        explain_no_rdma(pair, finding);
    if (named == NULL && !has_path(pair, false))
        explain_absence(pair, "tcp", finding);
}

/* ---- Each host by itself ---- */

static bool rdma_has_crossed(const struct pair *pair)
{
    FOR_EACH_PATH (path, pair)
        if (path->provider->rdma && has_passed(&path->cells[PAIR_WRITE][END_LOCAL]) &&
            has_passed(&path->cells[PAIR_WRITE][END_PEER]))
            return true;
    return false;
}

static void check_host(const struct pair *pair, enum end end, struct finding *finding)
{
    const struct pair_host *host = &pair->hosts[end];
    if (host->gathering.fault != FAULT_NONE && host->gathering.fault != FAULT_CONTROL_LOST) {
        conclude(finding, OUTCOME_FAIL, "Querying the drivers of %s failed: %s.", end_words(end),
                 host->gathering.text);
        advise(finding, "Run `fabsync diag host` there to see which step fails.");
    }
    if (host->facts == NULL)
        return;
    cJSON *own = report_new("diag", NULL);
    judge_host(host->facts, pair->plan.options.provider, pair->plan.requires_rdma, own);
    const cJSON *cause = first_cause(own);
    /* Only failures are repeated here; `diag host` shows the warnings. */
    bool fails = cause != NULL && outcome_of(cause) == OUTCOME_FAIL;
    if (fails && rdma_has_crossed(pair)) {
        conclude(finding, OUTCOME_PASS, "RDMA has worked on %s, whatever its system reports.",
                 end_words(end));
        json_add_copy(finding->evidence, "overruled", json_get(cause, "summary"));
    } else if (fails) {
        conclude(finding, lacks_what_is_needed(pair) ? OUTCOME_FAIL : OUTCOME_WARN, "On %s: %s",
                 end_words(end), fact_text(cause, "summary"));
        advise(finding, "%s", fact_text(cause, "fix"));
        json_add_copy(finding->evidence, "check", json_get(cause, "id"));
    } else {
        conclude(finding, OUTCOME_PASS, "No check of %s fails.", end_words(end));
    }
    cJSON_Delete(own);
}

static void check_local_host(const void *pair, struct finding *finding)
{
    check_host(pair, END_LOCAL, finding);
}

static void check_remote_host(const void *pair, struct finding *finding)
{
    check_host(pair, END_PEER, finding);
}

/* ---- Flow control ---- */

static struct flow_control flow_control_at(const struct pair *pair, const struct path *path,
                                           enum end end)
{
    struct path_adapter adapter = adapter_of(pair, path, end);
    bool is_roce = json_text_is(adapter.port, "transport", "RoCE");
    return flow_control_of(pair->hosts[end].facts, adapter.device, is_roce ? adapter.port : NULL);
}

static void compare_flow_control(const struct flow_control flows[END_TOTAL],
                                 struct finding *finding)
{
    const struct flow_control *here = &flows[END_LOCAL];
    const struct flow_control *there = &flows[END_PEER];
    conclude(finding, OUTCOME_PASS, "This host has ");
    append_flow_control(finding, here);
    append_summary(finding, ", and the peer has ");
    append_flow_control(finding, there);
    append_summary(finding, ".");
    if (here->kind == FLOW_UNKNOWN || there->kind == FLOW_UNKNOWN) {
        finding->outcome = OUTCOME_SKIP;
        return;
    }
    bool differs = here->kind != there->kind ||
                   (here->kind == FLOW_PRIORITY && (here->lossless & there->lossless) == 0);
    FOR_EACH_END (end) {
        const struct flow_control *flow = &flows[end];
        if (differs || (!sends_lossy(flow, flow) && !sends_lossy(flow, &flows[other_end(end)])))
            continue;
        append_summary(finding, " But %s sends RDMA with priority %d.", end_words(end),
                       flow->priority);
        finding->outcome = OUTCOME_WARN;
    }
    if (!differs && finding->outcome == OUTCOME_PASS)
        return;
    finding->outcome = OUTCOME_WARN;
    append_summary(finding, " So RoCE may lose packets under load.");
    advise(finding, "Use one kind of flow control and one priority on both hosts and the switches. "
                    "Linux shows them with `dcb pfc show dev NAME` and `ethtool -a NAME`, and "
                    "Windows with `Get-NetAdapterQos`.");
}

static void check_flow_control(const void *subject, struct finding *finding)
{
    const struct pair *pair = subject;
    FOR_EACH_PATH (path, pair) {
        if (!path->provider->rdma)
            continue;
        const struct flow_control flows[END_TOTAL] = {
            [END_LOCAL] = flow_control_at(pair, path, END_LOCAL),
            [END_PEER] = flow_control_at(pair, path, END_PEER)};
        if (flows[END_LOCAL].kind != FLOW_UNKNOWN || flows[END_PEER].kind != FLOW_UNKNOWN) {
            compare_flow_control(flows, finding);
            return;
        }
    }
}

void judge_hosts(const struct pair *pair, cJSON *report)
{
    static const struct check checks[] = {
        {"control", check_control},
        {"local-host", check_local_host},
        {"remote-host", check_remote_host},
        {"providers", check_providers, {"local-host", "remote-host"}},
        {"flow-control", check_flow_control},
    };
    run_checks(report, checks, COUNT_OF(checks), pair);
}
