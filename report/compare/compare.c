/* Comparing two reports: adds a check for each finding. */
#include "report/compare/compare.h"

#include "report/compare/judge.h"
#include "report/compare/pairing.h"
#include "report/quantity.h"
#include "report/text_buffer.h"

#include <math.h>
#include <stdlib.h>

#define RENEW_BASELINE "If the change is meant, save this run as the new baseline."

static const char *const finding_names[] = {"same", "better", "noisy", "worse"};

/* A difference in one of these can change the figures. Versions of fabsync are what is compared. */
static const char *const hardware_fields[] = {
    "system", "machine",        "cpu",      "cores",      "device",      "driver",
    "mtu",    "driver_version", "firmware", "link_speed", "environment",
};

struct comparison {
    cJSON *report;
    struct criteria criteria;
    size_t findings[COUNT_OF(finding_names)];
};

/* Takes the summary from the buffer. */
static cJSON *add_finding(struct comparison *comparison, const char *id, enum outcome outcome,
                          struct text_buffer *summary, const char *fix)
{
    cJSON *check = report_add_check(comparison->report, id, outcome, "", fix);
    json_add_written(check, "summary", summary);
    return check;
}

/* Returns its evidence. */
static cJSON *add_result_finding(struct comparison *comparison, const cJSON *result,
                                 enum outcome outcome, struct text_buffer *summary, const char *fix)
{
    cJSON *check = add_finding(comparison, json_text(result, "name", ""), outcome, summary, fix);
    cJSON *evidence = json_get(check, "evidence");
    json_add_copy(evidence, "provider", json_get(result, "provider"));
    json_add_copy(evidence, "params", json_get(result, "params"));
    return evidence;
}

static enum outcome compare_metric(struct comparison *comparison, const cJSON *before,
                                   const cJSON *now, cJSON *rows, struct text_buffer *summary)
{
    const char *joint = summary->length > 0 ? "; " : "";
    if (!have_same(before, now, "unit") || !have_same(before, now, "better")) {
        put_format(summary, "%s%s %s", joint, before->string,
                   now == NULL ? "is missing" : "has another unit or direction");
        return OUTCOME_FAIL;
    }
    struct judgement judgement = {0};
    summary->failed |= !judge_metric(&comparison->criteria, before, now, &judgement);
    enum finding finding = judgement.finding;
    comparison->findings[finding]++;
    const char *unit = json_text(before, "unit", "");
    double from = json_number(before, "value", 0);
    double to = json_number(now, "value", 0);
    cJSON *row = json_add_object(rows, before->string);
    json_add_copy(row, "baseline", json_get(before, "value"));
    json_add_copy(row, "current", json_get(now, "value"));
    json_add_text(row, "unit", unit);
    json_add_number(row, "change_percent",
                    to == from ? 0 : round((to - from) / fabs(from) * 1e4) / 100);
    json_add_number(row, "noise_percent", round(judgement.by_chance * 100) / 100);
    json_add_text(row, "finding", finding_names[finding]);
    if (finding < FINDING_NOISY)
        return OUTCOME_PASS;
    put_format(summary, "%s%s %s from %s to %s%s", joint, before->string,
               to > from ? "rose" : "fell", quantity_text(from, unit).text,
               quantity_text(to, unit).text,
               finding == FINDING_NOISY ? ", but the samples vary too much to tell" : "");
    return finding == FINDING_NOISY ? OUTCOME_WARN : OUTCOME_FAIL;
}

static void compare_metrics(struct comparison *comparison, const cJSON *before, const cJSON *now)
{
    static const char *const fixes[] = {
        [OUTCOME_WARN] = "Measure with a longer --duration, or on a quieter machine.",
        [OUTCOME_FAIL] = RENEW_BASELINE};
    struct text_buffer summary = {0};
    cJSON *rows = cJSON_CreateObject();
    enum outcome worst = OUTCOME_PASS;
    JSON_EACH (metric, json_get(before, "metrics")) {
        if (json_text_is(metric, "better", "none"))
            continue;
        const cJSON *partner = json_get(json_get(now, "metrics"), metric->string);
        enum outcome outcome = compare_metric(comparison, metric, partner, rows, &summary);
        worst = MAX(worst, outcome);
    }
    if (worst == OUTCOME_PASS)
        put(&summary, "no worse than the baseline");
    json_add(add_result_finding(comparison, now, worst, &summary, fixes[worst]), "metrics", rows);
}

/* One of the two may be NULL. */
static void compare_result(struct comparison *comparison, const cJSON *before, const cJSON *now)
{
    struct text_buffer summary = {0};
    enum outcome outcome = OUTCOME_FAIL;
    const char *fix = NULL;
    if (now == NULL) {
        put(&summary, "is missing from the current run");
        fix = "Run the command that made the baseline. " RENEW_BASELINE;
    } else if (outcome_of(now) == OUTCOME_FAIL) {
        put_format(&summary, "failed: %s", json_text(now, "error", "no cause is given"));
    } else if (json_get(now, "fallback") != NULL) {
        const cJSON *fallback = json_get(now, "fallback");
        put_format(&summary, "fell back from %s to %s: %s",
                   json_text(fallback, "wanted", "another provider"),
                   json_text(now, "provider", ""),
                   json_text(fallback, "reason", "no cause is given"));
        fix = "Find the cause with fabsync diag, or name the provider to measure with --provider.";
    } else if (before == NULL) {
        put(&summary, "is not in the baseline");
        outcome = OUTCOME_SKIP;
    } else if (outcome_of(before) == OUTCOME_FAIL) {
        put(&summary, "failed in the baseline, so there is nothing to judge it by");
        outcome = OUTCOME_WARN;
        fix = "Save this run as the new baseline.";
    } else if (!have_same_settings(before, now)) {
        put(&summary, "is missing: the baseline has it with [");
        put_members(&summary, json_get(before, "params"));
        put(&summary, "], and the current run with [");
        put_members(&summary, json_get(now, "params"));
        put(&summary, "]");
        fix = "Run the command that made the baseline. " RENEW_BASELINE;
    } else if (!have_same(before, now, "provider")) {
        put_format(&summary, "ran over %s, and in the baseline over %s",
                   json_text(now, "provider", ""), json_text(before, "provider", ""));
        fix = "Find the cause with fabsync diag. " RENEW_BASELINE;
    } else {
        compare_metrics(comparison, before, now);
        return;
    }
    add_result_finding(comparison, now != NULL ? now : before, outcome, &summary, fix);
}

/* A check that fails now fails here. One that got worse in any other way is a warning. */
static void compare_check(struct comparison *comparison, const cJSON *before, const cJSON *now)
{
    enum outcome was = before != NULL ? outcome_of(before) : OUTCOME_SKIP;
    enum outcome is = now != NULL ? outcome_of(now) : OUTCOME_SKIP;
    bool is_lost = is == OUTCOME_SKIP && was != OUTCOME_SKIP;
    if (is != OUTCOME_FAIL && !is_lost && (is != OUTCOME_WARN || was >= OUTCOME_WARN))
        return;
    struct text_buffer summary = {0};
    put_format(&summary, "%s (in the baseline: %s)",
               json_text(now, "summary", "is missing from the current run"),
               before != NULL ? outcome_name(was) : "missing");
    add_finding(comparison, json_text(now != NULL ? now : before, "id", ""), MAX(is, OUTCOME_WARN),
                &summary, json_text(now, "fix", NULL));
}

/* Frees the pairs. */
static void compare_pairs(struct comparison *comparison, struct pair *pairs,
                          void (*compare)(struct comparison *, const cJSON *, const cJSON *))
{
    for (const struct pair *pair = pairs; pair->before != NULL || pair->now != NULL; pair++)
        compare(comparison, pair->before, pair->now);
    free(pairs);
}

static int compare_parts(struct comparison *comparison, const cJSON *baseline, const cJSON *current,
                         struct error *error)
{
    struct pair *pairs;
    if (match_results(baseline, current, &pairs, error) != 0)
        return error->code;
    compare_pairs(comparison, pairs, compare_result);
    if (match_checks(baseline, current, &pairs, error) != 0)
        return error->code;
    compare_pairs(comparison, pairs, compare_check);
    return 0;
}

static void put_field(struct text_buffer *buffer, const cJSON *host, const char *key)
{
    if (json_get(host, key) != NULL)
        put_value(buffer, json_get(host, key));
    else
        put(buffer, "not given");
}

static void compare_hardware(struct comparison *comparison, const cJSON *before, const cJSON *now)
{
    static const char *const sides[] = {"local", "remote"};
    struct text_buffer summary = {0};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        const cJSON *was = json_get(before, sides[side]);
        const cJSON *is = json_get(now, sides[side]);
        json_add_copy(comparison->report, sides[side], is);
        for (size_t i = 0; i < COUNT_OF(hardware_fields); i++) {
            if (have_same(was, is, hardware_fields[i]))
                continue;
            put_format(&summary, "%s%s %s was ",
                       summary.length > 0 ? "; " : "the hardware differs: ", sides[side],
                       hardware_fields[i]);
            put_field(&summary, was, hardware_fields[i]);
            put(&summary, " and is ");
            put_field(&summary, is, hardware_fields[i]);
        }
    }
    if (summary.length > 0 || summary.failed)
        add_finding(comparison, "hardware", OUTCOME_WARN, &summary,
                    "Make the baseline on the hardware that is measured.");
}

static void check_is_whole(struct comparison *comparison, const cJSON *run, const char *id,
                           enum outcome outcome)
{
    struct text_buffer summary = {0};
    if (json_is_true(run, "interrupted"))
        put(&summary, "the run was interrupted");
    else if (json_get(run, "error") != NULL)
        put_format(&summary, "the run failed: %s", json_text(run, "error", ""));
    else
        return;
    add_finding(comparison, id, outcome, &summary, "Run it again, to its end.");
}

static void conclude(struct comparison *comparison, const cJSON *baseline, const cJSON *current)
{
    cJSON *report = comparison->report;
    const size_t *findings = comparison->findings;
    size_t judged = findings[FINDING_SAME] + findings[FINDING_BETTER] + findings[FINDING_NOISY] +
                    findings[FINDING_WORSE];
    /* A current run that failed fails the comparison, even if no metric could be judged. */
    if (report_conclude(report, false) != OUTCOME_FAIL && outcome_of(current) == OUTCOME_FAIL)
        report_add_check(report, "current", OUTCOME_FAIL, "the run failed", NULL);
    else if (outcome_of(report) != OUTCOME_FAIL && judged == 0 &&
             (json_text_is(baseline, "kind", "bench") ||
              json_first(json_get(baseline, "checks")) == NULL))
        report_add_check(report, "baseline", OUTCOME_FAIL, "it has nothing to judge by",
                         "Save a run that succeeded as the baseline.");
    struct text_buffer verdict = {0};
    put(&verdict, findings[FINDING_WORSE] > 0                      ? "Regression."
                  : report_conclude(report, false) == OUTCOME_FAIL ? "The comparison fails."
                                                                   : "No regression.");
    if (judged > 0)
        put_format(&verdict,
                   " Metrics at a threshold of %g%%: %zu worse, %zu too noisy to tell, %zu the "
                   "same, %zu better.",
                   comparison->criteria.threshold_percent, findings[FINDING_WORSE],
                   findings[FINDING_NOISY], findings[FINDING_SAME], findings[FINDING_BETTER]);
    json_add_written(report, "verdict", &verdict);
}

int report_compare(const cJSON *baseline, const cJSON *current, double threshold_percent,
                   cJSON *report, struct error *error)
{
    if (!have_same(baseline, current, "kind"))
        return FAIL(error, FABSYNC_EINVAL,
                    "the baseline is a report of %s and the current one of %s; compare two runs of "
                    "one command",
                    json_text(baseline, "kind", ""), json_text(current, "kind", ""));
    struct comparison comparison = {.report = report};
    check_is_whole(&comparison, current, "current", OUTCOME_FAIL);
    check_is_whole(&comparison, baseline, "baseline", OUTCOME_WARN);
    compare_hardware(&comparison, baseline, current);
    int code = criteria_init(&comparison.criteria, baseline, current, threshold_percent, error);
    if (code == 0)
        code = compare_parts(&comparison, baseline, current, error);
    criteria_free(&comparison.criteria);
    if (code != 0)
        return code;
    conclude(&comparison, baseline, current);
    return json_is_complete(report) ? 0 : FAIL_NO_MEMORY(error);
}
