/* The check of an RDMA port's counters. It passes only on counters that were read and understood.
 */
#include "diag/host/checks.h"

#include "diag/counters.h"

/* A few retries are how a healthy link copes with a busy host. */
#define NOTABLE_RISE 32

/* Appends the counters to the summary, and returns the largest value. */
static double list_counters(const cJSON *counters, struct finding *finding)
{
    double largest = 0;
    JSON_EACH (counter, counters) {
        append_summary(finding, " %s %.0f%c", counter->string, fact_number(counter, NULL),
                       counter->next != NULL ? ',' : '.');
        largest = MAX(largest, fact_number(counter, NULL));
    }
    return largest;
}

static void judge_rise(const struct port *port, const cJSON *lately, struct finding *finding)
{
    conclude(finding, OUTCOME_PASS, "On %s these rose during the test:", port->name);
    if (list_counters(lately, finding) < NOTABLE_RISE)
        return;
    finding->outcome = OUTCOME_WARN;
    advise(finding, "Sequence errors, time-outs and discards are lost packets: check flow "
                    "control and the MTU along the path. Symbol and link errors are a cable.");
}

static void judge_totals(const struct port *port, const cJSON *now, const cJSON *ever,
                         struct finding *finding)
{
    unsigned watched = troubles_watched(now, now);
    if (ever != NULL) {
        conclude(finding, OUTCOME_PASS, "Since it started, %s has counted:", port->name);
        list_counters(ever, finding);
        append_stopped_counters(finding, now);
        return;
    }
    if (watched == 0) {
        conclude(finding, OUTCOME_SKIP, "%s has no counters that fabsync understands.", port->name);
        return;
    }
    conclude(finding, OUTCOME_PASS, "%s has counted no ", port->name);
    append_troubles(finding, watched);
    if (watched != TROUBLE_ALL) {
        append_summary(finding, ". It shows no count of ");
        append_troubles(finding, TROUBLE_ALL & ~watched);
    }
    append_summary(finding, ".");
}

void check_counters(const struct host *host, const struct port *port, struct finding *finding)
{
    if (host->is_windows) {
        conclude(finding, OUTCOME_SKIP, "fabsync reads no RDMA counters on Windows.");
        return;
    }
    char owner[96];
    (void)snprintf(owner, sizeof owner, "%.64s/%.0f", port->device_name,
                   fact_number(port->facts, "number"));
    const cJSON *now = host_part(host, "counters");
    const cJSON *before = host_part(host, "counters_before");
    cJSON *ever = counters_risen(NULL, now);
    cJSON *lately = counters_risen(before != NULL ? before : now, now);
    json_add_copy(finding->evidence, "since_start", json_get(ever, owner));
    json_add_copy(finding->evidence, "during_test", json_get(lately, owner));
    if (json_get(lately, owner) != NULL)
        judge_rise(port, json_get(lately, owner), finding);
    else
        judge_totals(port, json_get(now, owner), json_get(ever, owner), finding);
    cJSON_Delete(lately);
    cJSON_Delete(ever);
}
