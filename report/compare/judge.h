/* Whether one metric got worse. docs/reports.md gives the rule. */
#ifndef FABSYNC_REPORT_COMPARE_JUDGE_H
#define FABSYNC_REPORT_COMPARE_JUDGE_H

#include "report/json.h"

enum finding {
    FINDING_SAME,
    FINDING_BETTER,
    FINDING_NOISY, /* worse by more than the threshold, but the samples do not bear it out */
    FINDING_WORSE
};

/* How much each metric usually varies in one run. It points into that run's report. */
struct usual_scatter {
    struct named_scatter *entries;
    size_t count;
};

/* What the judging of every metric of two runs shares. */
struct criteria {
    double threshold_percent;
    double noise_per_scatter;
    struct usual_scatter before;
    struct usual_scatter now;
};

/* Free it after a failure too. */
int criteria_init(struct criteria *criteria, const cJSON *baseline, const cJSON *current,
                  double threshold_percent, struct error *error);
void criteria_free(struct criteria *criteria);

struct judgement {
    enum finding finding;
    double by_chance; /* the largest change in this direction that noise explains, in percent */
};

/* Both have the same unit and direction, which is not "none". False if memory ran out. */
bool judge_metric(const struct criteria *criteria, const cJSON *baseline, const cJSON *current,
                  struct judgement *judgement);

#endif
