/* Makes a report of what was found: the checks, a check for each cell, and the verdict. */
#include "diag/pair/judge/judge.h"

#include "diag/pair/representation.h"
#include "diag/rates.h"

/* ---- Cells ---- */

static void explain_untried(const struct symptom *symptom, struct finding *finding)
{
    const struct cell *blocker = symptom->cell->blocker;
    if (symptom->path->left_out[0] != '\0')
        conclude(finding, OUTCOME_SKIP, "Not tried: %s.", symptom->path->left_out);
    else if (blocker != NULL && has_failed(blocker))
        conclude(finding, OUTCOME_SKIP, "Not tried, as it needs %s.", cell_text(blocker).text);
    else
        conclude(finding, OUTCOME_SKIP, "Not tried: the run ended before it.");
}

static void judge_cell(const void *subject, struct finding *finding)
{
    const struct symptom *symptom = subject;
    const struct cell *cell = symptom->cell;
    cJSON *evidence = finding->evidence;
    json_add_text(evidence, "provider", symptom->path->provider->name);
    json_add_text(evidence, "operation", operation_name(cell->operation));
    json_add_text(evidence, "direction", direction_key(cell));
    if (!cell->was_tried) {
        explain_untried(symptom, finding);
        return;
    }
    json_add_integer(evidence, "duration_ns", cell->duration);
    if (cell->size != 0)
        json_add_count(evidence, "size", cell->size);
    if (cell->works_up_to != 0)
        json_add_count(evidence, "breaks_at", cell->works_up_to + 1);
    if (cell->operation >= PAIR_REPLICATION)
        json_add_bool(evidence, "encrypted", cell->was_encrypted);
    if (has_passed(cell)) {
        conclude(finding, OUTCOME_PASS, "It works%s%s.", cell->remark[0] != '\0' ? ", though " : "",
                 cell->remark);
        return;
    }
    json_add_text(evidence, "fate", fault_names[cell->failure.fault]);
    json_add_text(evidence, "seen_by", end_key(cell->failure.end));
    conclude(finding, severity(symptom->path), "On %s, %s.", end_words(cell->failure.end),
             cell->failure.text);
}

static void judge_cells(const struct pair *pair, const struct path *path, cJSON *report)
{
    FOR_EACH_CELL (cell, path) {
        if (cell->operation >= operations_planned(&pair->plan))
            return;
        struct symptom symptom = {pair, path, cell};
        struct phrase id = cell_id(path, cell);
        struct phrase cause = has_failed(cell) ? cause_id(&symptom) : (struct phrase){""};
        run_checks(report, &(struct check){id.text, judge_cell, {cause.text}}, 1, &symptom);
    }
}

/* ---- Byte order ---- */

static bool was_tried(const struct path *path)
{
    return path->cells[PAIR_CONNECT][END_LOCAL].was_tried;
}

/* Whether nothing was tested that could show byte order: no connection, and no swapped port. */
static bool says_nothing_of_order(const struct path *path)
{
    return !has_passed(&path->cells[PAIR_CONNECT][END_LOCAL]) &&
           !has_passed(&path->cells[PAIR_CONNECT][END_PEER]) && !path->port_was_swapped;
}

static struct phrase first_byte_order_cause(const struct pair *pair)
{
    struct phrase id = {""};
    FOR_EACH_PATH (path, pair)
        id = id.text[0] != '\0' ? id : byte_order_cause(pair, path);
    return id;
}

static void check_byte_order(const void *subject, struct finding *finding)
{
    const struct pair *pair = subject;
    bool is_unknown = pair->control.code != 0 || pair->path_count == 0;
    bool has_failures = false;
    const struct path *swapping = NULL;
    FOR_EACH_PATH (path, pair) {
        if (byte_order_cause(pair, path).text[0] != '\0') {
            conclude(finding, severity(path), "Byte order is the cause.");
            return;
        }
        is_unknown |= path->is_wanted && says_nothing_of_order(path);
        has_failures |= first_failure(path) != NULL;
        swapping = swaps_any_keys(path) ? path : swapping;
    }
    if (swapping != NULL) {
        conclude(finding, OUTCOME_PASS,
                 "Byte order does not stop fabsync, but other programs must swap the bytes of "
                 "memory keys over %s.",
                 swapping->provider->name);
        return;
    }
    if (!has_failures && !pair->plan.only_byte_order)
        return;
    if (is_unknown)
        conclude(finding, OUTCOME_SKIP, "Byte order could not be tested.");
    else
        conclude(finding, OUTCOME_PASS, "Byte order is not the cause.");
}

/* ---- Disk or network ---- */

static void judge_rates(const struct pair *pair, cJSON *report)
{
    cJSON *rates = cJSON_Duplicate(pair->plan.rates, true);
    const struct path *path = pair->measured;
    if (path != NULL)
        rates_set_link(rates, pair->link_rate,
                       phrase("that of RMA writes to %s over %s",
                              pair->plan.address != NULL ? path->addresses[END_PEER]
                                                         : "a second process on this host",
                              path->provider->name)
                           .text);
    rates_judge(rates, report);
    cJSON_Delete(rates);
}

/* ---- The verdict ---- */

static const char *state_of(const struct pair *pair, const struct path *path)
{
    enum pair_operation last = operations_planned(&pair->plan) - 1;
    if (first_failure(path) == NULL)
        return path->cells[last][END_PEER].was_tried ? "works both ways" : "was not tried in full";
    FOR_EACH_CELL (cell, path)
        if (has_passed(cell))
            return "works only in part";
    return "does not work";
}

/* "Between these hosts, verbs does not work, and tcp works both ways." */
static void put_providers(const struct pair *pair, struct text_buffer *verdict)
{
    const char *lead = pair->plan.address != NULL ? "Between these hosts," : "Within this host,";
    size_t count = 0;
    FOR_EACH_PATH (path, pair)
        if (was_tried(path) && (path->is_wanted || first_failure(path) != NULL))
            put_format(verdict, "%s %s %s", count++ > 0 ? ", and" : lead, path->provider->name,
                       state_of(pair, path));
    put(verdict, count > 0 ? "." : "No provider could be tested.");
}

static void give_verdict(const struct pair *pair, cJSON *report)
{
    const cJSON *checks = json_get(report, "checks");
    const cJSON *byte_order = fact_find(checks, "id", "byte-order");
    const cJSON *rates = json_get(fact_find(checks, "id", "bottleneck"), "evidence");
    const char *limit = json_text(rates, "limit", NULL);
    bool was_interrupted = pair->control.code == FABSYNC_ECLOSED;
    bool has_begun = pair->was_reached || was_interrupted;
    bool leads_with_byte_order = pair->plan.only_byte_order && has_begun;
    struct text_buffer verdict = {0};
    if (was_interrupted)
        put(&verdict, "The run was interrupted. ");
    if (leads_with_byte_order)
        put_format(&verdict, "%s ", fact_text(byte_order, "summary"));
    if (has_begun)
        put_providers(pair, &verdict);
    put_first_cause(&verdict, report);
    if (!leads_with_byte_order && byte_order != NULL &&
        (pair->plan.only_byte_order || outcome_of(byte_order) != OUTCOME_SKIP))
        put_format(&verdict, " %s", fact_text(byte_order, "summary"));
    if (limit != NULL)
        put_format(&verdict, " The %s limits a transfer, to %s.", limit,
                   quantity_text(fact_number(rates, limit), "B/s").text);
    json_add_written(report, "verdict", &verdict);
}

/* ---- The report ---- */

/* Copies only those members of a host's description that the schema allows. */
static void add_host(const struct pair *pair, enum end end, cJSON *report)
{
    const cJSON *host = json_get(pair->hosts[end].facts, "host");
    for (size_t i = pair->path_count; i-- > 0;)
        host = pair->paths[i].hosts[end] != NULL ? pair->paths[i].hosts[end] : host;
    cJSON *scratch = report_new("diag", NULL);
    struct error error;
    JSON_EACH (field, cJSON_IsObject(host) ? host : NULL) {
        json_add_copy(json_add_object(scratch, end_key(end)), field->string, field);
        if (report_validate_strictly(scratch, &error) == 0)
            json_add_copy(json_get(report, end_key(end)), field->string, field);
    }
    cJSON_Delete(scratch);
}

void pair_judge(const struct pair *pair, cJSON *report)
{
    FOR_EACH_END (end)
        add_host(pair, end, report);
    judge_hosts(pair, report);
    FOR_EACH_PATH (path, pair)
        if (was_tried(path))
            judge_causes(pair, path, report);
    run_checks(report,
               &(struct check){"byte-order", check_byte_order, {first_byte_order_cause(pair).text}},
               1, pair);
    if (pair->plan.only_byte_order && pair->was_reached)
        representation_judge(json_get(pair->hosts[END_LOCAL].facts, "representation"),
                             json_get(pair->hosts[END_PEER].facts, "representation"), report);
    FOR_EACH_PATH (path, pair)
        judge_cells(pair, path, report);
    FOR_EACH_PATH (path, pair)
        if (path->network.provider != NULL)
            network_judge(&path->network, report);
    judge_counters(pair, report);
    if (pair->plan.rates != NULL)
        judge_rates(pair, report);
    give_verdict(pair, report);
}
