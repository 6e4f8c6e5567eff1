/* The table of what makes cells fail, and the causes that lie in a host or its driver. */
#include "diag/pair/judge/judge.h"

static void advise_driver_update(const struct symptom *symptom, struct finding *finding,
                                 const char *which)
{
    advise(finding,
           "Update the driver, firmware and libfabric of %s. If that does not help, send this "
           "report (--json FILE) to the vendor%s.",
           which, symptom->path->provider->rdma ? ", and use `--provider tcp` meanwhile" : "");
}

static bool is_hang(const struct symptom *symptom)
{
    return symptom->cell->failure.fault == FAULT_HUNG;
}

static void explain_hang(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "hangs inside a driver");
    advise_driver_update(symptom, finding, end_words(symptom->cell->failure.end));
}

static bool is_crash(const struct symptom *symptom)
{
    return symptom->cell->failure.fault == FAULT_CRASHED;
}

static void explain_crash(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "crashes a driver");
    advise_driver_update(symptom, finding, end_words(symptom->cell->failure.end));
}

static bool is_corruption(const struct symptom *symptom)
{
    return symptom->cell->failure.fault == FAULT_CORRUPTED;
}

static void explain_corruption(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "corrupts its data");
    advise(finding,
           "Trust no data that goes this way without a key. Update the driver and firmware, first "
           "of %s, which sends. If that does not help, turn off checksum offloads, then change the "
           "cable and the adapter.",
           end_words(symptom->cell->from));
}

static bool is_out_of_order(const struct symptom *symptom)
{
    return symptom->cell->failure.fault == FAULT_OUT_OF_ORDER;
}

static void explain_out_of_order(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "arrives before the write is complete");
    advise(finding,
           "Replication relies on that order. Turn off PCIe relaxed ordering and out-of-order "
           "placement on %s, and update its driver.",
           end_words(other_end(symptom->cell->from)));
}

/* Why the connecting host's libfabric is not expected to connect, or "". */
static const char *dial_defect(const struct symptom *symptom)
{
    const cJSON *providers = json_get(symptom->pair->hosts[symptom->cell->from].facts, "providers");
    return fact_text(fact_find(providers, "name", symptom->path->provider->name), "dial_defect");
}

static bool is_dial_defect(const struct symptom *symptom)
{
    return symptom->cell->operation == PAIR_CONNECT && was_lost(symptom->cell) &&
           *dial_defect(symptom) != '\0';
}

static void explain_dial_defect(const struct symptom *symptom, struct finding *finding)
{
    const char *dialer = end_words(symptom->cell->from);
    struct phrase lead = phrase("Over %s, connecting from %s fails. On %s, ",
                                symptom->path->provider->name, dialer, dialer);
    conclude_from_message(finding, finding->outcome, lead.text, dial_defect(symptom));
    json_add_text(finding->evidence, "caller", end_key(symptom->cell->from));
}

static bool is_refusal(const struct symptom *symptom)
{
    return symptom->cell->failure.fault == FAULT_REFUSED;
}

static void explain_refusal(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "cannot be set up");
    advise(finding, "Fix what that error names. `fabsync diag host` on %s may say more.",
           end_words(symptom->cell->failure.end));
}

static bool is_size_limit(const struct symptom *symptom)
{
    return symptom->cell->works_up_to != 0;
}

static void explain_size_limit(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell,
                     "fails, at a size too large to be an MTU problem");
    if (symptom->cell->failure.fault == FAULT_TIMED_OUT)
        advise(finding, "If a longer --timeout moves that size, the link is only slow or lossy. If "
                        "not, a driver takes less than it claims: update those of both hosts.");
    else
        advise_driver_update(symptom, finding, "both hosts");
}

static bool is_anything(const struct symptom *symptom)
{
    return has_failed(symptom->cell);
}

static void explain_operation(const struct symptom *symptom, struct finding *finding)
{
    describe_failure(finding, symptom->path, symptom->cell, "fails though the hosts connect");
    advise_driver_update(symptom, finding, "both hosts");
    bool is_mixed = json_text_is(symptom->path->hosts[END_LOCAL], "system", "Windows") !=
                    json_text_is(symptom->path->hosts[END_PEER], "system", "Windows");
    if (is_mixed && !symptom->path->provider->rdma && symptom->cell->operation == PAIR_SEND)
        advise(finding, "A debug build of libfabric.dll drops peers that are release builds; "
                        "FI_LOG_LEVEL=warn then shows \"invalid hdr sequence number\". Use a "
                        "release build.");
}

/* A cell's cause is the first row that fits it. */
static const struct cause {
    const char *id; /* before the provider's name */
    cause_test *fits;
    cause_explanation *explain;
    cause_exclusion *rule_out;
    bool is_byte_order;
} causes[] = {
    {"port-order", is_port_order, explain_port_order, rule_out_port_order, true},
    {"data-order", is_data_order, explain_data_order, rule_out_data_order, true},
    {"rma-order", is_rma_order, explain_rma_order, rule_out_rma_order, true},
    {"driver-hang", is_hang, explain_hang},
    {"driver-crash", is_crash, explain_crash},
    {"corruption", is_corruption, explain_corruption},
    {"ordering", is_out_of_order, explain_out_of_order},
    {"link-layer", is_link_layer, explain_link_layer, rule_out_link_layer},
    {"libfabric-build", is_dial_defect, explain_dial_defect},
    {"refusal", is_refusal, explain_refusal},
    {"path-mtu", is_mtu, explain_mtu},
    {"firewall", is_firewall, explain_firewall},
    {"unreachable", is_unreachable, explain_unreachable},
    {"size-limit", is_size_limit, explain_size_limit},
    {"operation", is_anything, explain_operation},
};

/* The cell whose failure explains this one's. A replication is made of the earlier operations, so
 * if one of those fails it has the same cause. */
static const struct cell *origin_of(const struct path *path, const struct cell *cell)
{
    if (cell->operation < PAIR_REPLICATION)
        return cell;
    FOR_EACH_CELL (earlier, path)
        if (has_failed(earlier) && earlier->operation < PAIR_REPLICATION &&
            earlier->operation != PAIR_CONNECT && earlier->operation != PAIR_READ)
            return earlier;
    return cell;
}

static const struct cause *cause_of(struct symptom symptom)
{
    const struct cause *cause = causes;
    symptom.cell = origin_of(symptom.path, symptom.cell);
    while (!cause->fits(&symptom))
        cause++;
    return cause;
}

static struct phrase id_of(const struct cause *cause, const struct path *path)
{
    return phrase("%s-%s", cause->id, path->provider->name);
}

struct phrase cause_id(const struct symptom *symptom)
{
    return id_of(cause_of(*symptom), symptom->path);
}

/* The first cell that has failed for that cause, or NULL. */
static const struct cell *first_affected_cell(const struct pair *pair, const struct path *path,
                                              const struct cause *cause)
{
    FOR_EACH_CELL (cell, path)
        if (has_failed(cell) && cause_of((struct symptom){pair, path, cell}) == cause)
            return cell;
    return NULL;
}

struct phrase byte_order_cause(const struct pair *pair, const struct path *path)
{
    for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        if (cause->is_byte_order && first_affected_cell(pair, path, cause) != NULL)
            return id_of(cause, path);
    return (struct phrase){""};
}

struct candidate {
    const struct cause *cause;
    struct symptom symptom; /* without a cell if none failed for this cause */
};

static void judge_candidate(const void *subject, struct finding *finding)
{
    const struct candidate *candidate = subject;
    const struct path *path = candidate->symptom.path;
    const struct cell *cell = candidate->symptom.cell;
    if (cell == NULL) {
        candidate->cause->rule_out(candidate->symptom.pair, path, finding);
        return;
    }
    finding->outcome = severity(path);
    candidate->cause->explain(&candidate->symptom, finding);
    if (cell->works_up_to != 0) {
        append_summary(finding, " Up to %zu bytes pass, and %zu do not.", cell->works_up_to,
                       cell->works_up_to + 1);
        json_add_count(finding->evidence, "breaks_at", cell->works_up_to + 1);
    }
    if (has_passed(&path->cells[cell->operation][other_end(cell->from)]))
        append_summary(finding, " The other direction works.");
    FOR_EACH_END (end)
        json_add_text(finding->evidence, phrase("%s_driver", end_key(end)).text,
                      driver_text(path, end).text);
}

static void add_candidate(const struct cause *cause, struct symptom symptom, cJSON *report)
{
    run_checks(report, &(struct check){id_of(cause, symptom.path).text, judge_candidate}, 1,
               &(struct candidate){cause, symptom});
}

void judge_causes(const struct pair *pair, const struct path *path, cJSON *report)
{
    /* In the cells' order, so that the first cause is that of the most basic operation. */
    FOR_EACH_CELL (cell, path) {
        struct symptom symptom = {pair, path, cell};
        if (has_failed(cell) && first_affected_cell(pair, path, cause_of(symptom)) == cell)
            add_candidate(cause_of(symptom), symptom, report);
    }
    for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        if (cause->rule_out != NULL && first_affected_cell(pair, path, cause) == NULL &&
            (pair->plan.only_byte_order || !cause->is_byte_order || swaps_any_keys(path)))
            add_candidate(cause, (struct symptom){pair, path}, report);
}
