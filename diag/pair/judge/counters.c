/* The check of the counters that rose during a run, on the devices in use. */
#include "diag/pair/judge/judge.h"

#include "diag/counters.h"
#include "system/rdma_counters.h"

/* A smaller share of retransmissions is how a healthy link copes with a busy host. */
#define NOTABLE_SHARE 0.001

struct subject {
    const struct pair *pair;
    bool is_loss_ruled_out; /* for RDMA, by the check loss-PROVIDER */
};

struct tally {
    bool is_loss_ruled_out;
    size_t risen;
    bool is_notable;
    unsigned watched[END_TOTAL]; /* the kinds of trouble that every device in use counts */
};

/* `owner` is "eth0" or "mlx5_0/1". TCP's own counters are the whole host's, and so are left out. */
static bool is_in_use(const struct pair *pair, enum end end, const char *owner)
{
    FOR_EACH_PATH (path, pair) {
        const char *device = fact_text(path->hosts[end], "device");
        size_t length = strcspn(owner, "/");
        if (strlen(device) != length || strncmp(device, owner, length) != 0)
            continue;
        double number = fact_number(adapter_of(pair, path, end).port, "number");
        if (owner[length] == '\0' || number < 0 ||
            strcmp(owner + length, phrase("/%.0f", number).text) == 0)
            return true;
    }
    return false;
}

/* Finding the keys' byte order uses wrong keys, which an adapter counts as access errors. */
static void drop_expected_errors(const struct pair *pair, cJSON *counters)
{
    static const char *const names[] = {
        "req_remote_access_errors", "resp_remote_access_errors", "sq_num_rae",       "rq_num_rae",
        "remote_access_err",        "unrecoverable_err",         "nak_access_error", "OtherNak"};
    FOR_EACH_PATH (path, pair)
        for (size_t i = 0; i < COUNT_OF(names) && swaps_any_keys(path); i++)
            cJSON_DeleteItemFromObject(counters, names[i]);
}

static double packets_between(const cJSON *before, const cJSON *after)
{
    struct rdma_counts start = rdma_counts_of(before);
    struct rdma_counts end = rdma_counts_of(after);
    return MAX(end.of[RDMA_SENT] - start.of[RDMA_SENT],
               end.of[RDMA_RECEIVED] - start.of[RDMA_RECEIVED]);
}

static void list_risen(const struct pair *pair, enum end end, struct tally *tally,
                       struct finding *finding)
{
    const cJSON *before = json_get(pair->hosts[end].facts, "counters");
    const cJSON *after = pair->hosts[end].counters_after;
    cJSON *risen = counters_risen(before != NULL ? before : after, after);
    bool has_owner = false;
    JSON_EACH (owner, cJSON_IsObject(after) ? after : NULL) {
        if (!is_in_use(pair, end, owner->string))
            continue;
        const cJSON *earlier = json_get(before, owner->string);
        tally->watched[end] =
            troubles_watched(earlier, owner) & (has_owner ? tally->watched[end] : TROUBLE_ALL);
        has_owner = true;
        cJSON *changes = json_get(risen, owner->string);
        drop_expected_errors(pair, changes);
        json_add_copy(finding->evidence, phrase("%s %.64s", end_key(end), owner->string).text,
                      changes);
        JSON_EACH (counter, changes) {
            double rise = fact_number(counter, NULL);
            append_summary(finding, "%s %s by %.0f on %s", tally->risen++ > 0 ? "," : "",
                           counter->string, rise, end_words(end));
            /* A stream that overfills a queue is resent too, which is no fault of the link. */
            tally->is_notable |= trouble_counted_by(counter->string) != TROUBLE_RETRANSMISSIONS ||
                                 (!tally->is_loss_ruled_out &&
                                  rise >= NOTABLE_SHARE * packets_between(earlier, owner));
        }
    }
    cJSON_Delete(risen);
}

static void say_what_was_watched(const struct tally *tally, struct finding *finding)
{
    finding->outcome = OUTCOME_SKIP;
    finding->summary[0] = '\0';
    FOR_EACH_END (end) {
        append_summary(finding, "%s", end == END_LOCAL ? "This host's" : " The peer's");
        if (tally->watched[end] == 0) {
            append_summary(finding,
                           " devices in use do not all have counters that fabsync understands.");
            continue;
        }
        finding->outcome = OUTCOME_PASS;
        append_summary(finding, " devices in use counted no ");
        append_troubles(finding, tally->watched[end]);
        append_summary(finding, ".");
    }
    if (finding->outcome == OUTCOME_PASS &&
        (tally->watched[END_LOCAL] & tally->watched[END_PEER] & TROUBLE_RETRANSMISSIONS) == 0)
        append_summary(finding, " That says nothing of packets lost between them.");
}

static void check_counters(const void *context, struct finding *finding)
{
    const struct subject *subject = context;
    const struct pair *pair = subject->pair;
    FOR_EACH_END (end)
        if (pair->hosts[end].counters_after == NULL || pair->hosts[end].facts == NULL)
            return;
    struct tally tally = {subject->is_loss_ruled_out};
    conclude(finding, OUTCOME_PASS, "These counters rose during the run:");
    FOR_EACH_END (end)
        list_risen(pair, end, &tally, finding);
    append_summary(finding, ".");
    if (tally.risen == 0) {
        say_what_was_watched(&tally, finding);
    } else if (tally.is_notable) {
        finding->outcome = OUTCOME_WARN;
        advise(finding, "Packets are lost on the way. Check the cable and, for RoCE, flow control "
                        "at both ends and on the switches.");
    }
}

static bool is_only_reordered(const struct network *network)
{
    enum loss_state to_peer = loss_of(network, END_LOCAL).state;
    enum loss_state from_peer = loss_of(network, END_PEER).state;
    return (to_peer == LOSS_REORDERED || from_peer == LOSS_REORDERED) && to_peer != LOSS_PRESENT &&
           from_peer != LOSS_PRESENT;
}

void judge_counters(const struct pair *pair, cJSON *report)
{
    struct check check = {"counters", check_counters};
    struct subject subject = {pair};
    struct phrase losses[PROVIDER_LIMIT];
    size_t count = 0;
    bool has_failed_cell = false;
    FOR_EACH_PATH (path, pair)
        has_failed_cell |= first_failure(path) != NULL;
    if (has_failed_cell)
        check.causes[count++] = fact_text(first_cause(report), "id");
    for (size_t i = 0; i < pair->path_count; i++) {
        losses[i] = phrase("loss-%s", pair->paths[i].provider->name);
        check.causes[count++] = losses[i].text;
        const cJSON *loss = fact_find(json_get(report, "checks"), "id", losses[i].text);
        /* Packets that are only overtaken are resent too, and that check names them. */
        subject.is_loss_ruled_out |=
            pair->paths[i].provider->rdma &&
            (json_text_is(loss, "status", "pass") || is_only_reordered(&pair->paths[i].network));
    }
    run_checks(report, &check, 1, &subject);
}
