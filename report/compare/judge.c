/* Whether one metric got worse. */
#include "report/compare/judge.h"

#include "report/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Samples of one run share its conditions, so two runs differ by more than a test on their samples
 * expects. This is the standard deviation of that difference for each unit of their scatter. It and
 * the next two were chosen on runs of tests/report/gate. */
#define DEVIATION_PER_SCATTER 1.5
/* Caps the current run's scatter, so that a fault which also makes a run erratic is not excused. */
#define CURRENT_SCATTER_LIMIT 0.1
#define COLLAPSE_RATIO 3
#define FALSE_ALARM_RATE 0.05
/* With five samples in each run, this level tolerates one outlier. The allowance for noise makes
 * false alarms far rarer. */
#define TEST_LEVEL 0.1
#define FEWEST_FOR_USUAL 4

struct named_scatter {
    const char *name;
    double share; /* of the median */
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct named_scatter *)a)->name, ((const struct named_scatter *)b)->name);
}

static int by_name_and_share(const void *a, const void *b)
{
    double first = ((const struct named_scatter *)a)->share;
    double second = ((const struct named_scatter *)b)->share;
    int order = by_name(a, b);
    return order != 0 ? order : (first > second) - (first < second);
}

/* The scatter as a share of the median. It is capped, so that later arithmetic stays finite. */
static double share_of(struct spread spread)
{
    return spread.median != 0 ? fmin(spread.scatter / fabs(spread.median), 1) : 0;
}

/* Leaves one entry for each name that has enough of them: the middle one. */
static void keep_medians(struct usual_scatter *usual)
{
    struct named_scatter *entries = usual->entries;
    size_t count = usual->count;
    qsort(entries, count, sizeof *entries, by_name_and_share);
    usual->count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_name(&entries[first], &entries[end]) == 0)
            end++;
        if (end - first >= FEWEST_FOR_USUAL)
            entries[usual->count++] = entries[(first + end - 1) / 2];
    }
}

static int find_usual_scatter(const cJSON *report, struct usual_scatter *usual, struct error *error)
{
    size_t most = 1;
    JSON_EACH (result, json_get(report, "results"))
        most += (size_t)cJSON_GetArraySize(json_get(result, "metrics"));
    *usual = (struct usual_scatter){calloc(most, sizeof *usual->entries), 0};
    if (usual->entries == NULL)
        return FAIL_NO_MEMORY(error);
    JSON_EACH (result, json_get(report, "results"))
        JSON_EACH (metric, json_get(result, "metrics")) {
            struct spread spread = spread_of(metric);
            if (!is_finite(spread.median))
                return FAIL_NO_MEMORY(error);
            if (spread.count > 1 && spread.median != 0)
                usual->entries[usual->count++] =
                    (struct named_scatter){metric->string, share_of(spread)};
        }
    keep_medians(usual);
    return 0;
}

static size_t count_judged_metrics(const cJSON *report)
{
    size_t count = 0;
    JSON_EACH (result, json_get(report, "results"))
        JSON_EACH (metric, json_get(result, "metrics"))
            count += !json_text_is(metric, "better", "none");
    return count;
}

int criteria_init(struct criteria *criteria, const cJSON *baseline, const cJSON *current,
                  double threshold_percent, struct error *error)
{
    /* Bonferroni's correction. It goes into the noise, since few samples give no small p. */
    double chance = FALSE_ALARM_RATE / (double)MAX(count_judged_metrics(baseline), 1);
    *criteria = (struct criteria){
        .threshold_percent = threshold_percent,
        .noise_per_scatter = DEVIATION_PER_SCATTER * normal_quantile_above(chance),
    };
    int result = find_usual_scatter(baseline, &criteria->before, error);
    return result != 0 ? result : find_usual_scatter(current, &criteria->now, error);
}

void criteria_free(struct criteria *criteria)
{
    free(criteria->before.entries);
    free(criteria->now.entries);
}

/* One run's measurements of a metric. */
struct side {
    double value;
    double *samples; /* in rising order */
    size_t count;
    double scatter; /* as a share of the median */
};

/* Free its samples after a failure too. */
static bool read_side(const cJSON *metric, const struct usual_scatter *usual, struct side *side)
{
    struct spread spread = spread_of(metric);
    side->value = json_number(metric, "value", 0);
    side->samples = sorted_samples(metric, &side->count);
    if (side->samples == NULL || !is_finite(spread.median))
        return false;
    /* Samples that all lie to one side of the value are no evidence about it. */
    if (side->value < spread.least || side->value > spread.most) {
        side->samples[0] = side->value;
        side->count = 1;
    }
    /* Among dozens of results, some have five samples close together by chance. So a metric's
     * scatter counts as at least its usual scatter in that run. */
    struct named_scatter key = {.name = metric->string};
    const struct named_scatter *found =
        bsearch(&key, usual->entries, usual->count, sizeof key, by_name);
    side->scatter = fmax(share_of(spread), found != NULL ? found->share : 0);
    return true;
}

/* `sign` is 1 for a rise and -1 for a fall. */
static bool has_moved(double from, double to, int sign, double percent)
{
    return sign * (to - from) > percent * (fabs(from) / 100);
}

/* Of the pairs of one sample from each side, those that have not moved by more than `percent`. */
static uint64_t count_exceptions(const struct side *before, const struct side *now, int sign,
                                 double percent)
{
    uint64_t exceptions = 0;
    for (size_t i = 0; i < before->count; i++) {
        size_t low = 0;
        for (size_t high = now->count; low < high;) {
            size_t middle = (low + high) / 2;
            double sample = now->samples[sign > 0 ? middle : now->count - 1 - middle];
            if (has_moved(before->samples[i], sample, sign, percent))
                high = middle;
            else
                low = middle + 1;
        }
        exceptions += low;
    }
    return exceptions;
}

/* Where samples are too few to reach the test's level, they must be without exception. */
static bool samples_show(const struct side *before, const struct side *now, int sign,
                         double percent)
{
    uint64_t exceptions = count_exceptions(before, now, sign, percent);
    return exceptions == 0 || mann_whitney_p(before->count, now->count, exceptions) < TEST_LEVEL;
}

static double percent_of_ratio(double logarithm, int sign)
{
    return 100 * fabs(expm1(sign * logarithm));
}

static bool is_collapse(const struct side *before, const struct side *now, int sign)
{
    return has_moved(before->value, now->value, sign,
                     percent_of_ratio(log(COLLAPSE_RATIO), sign)) &&
           count_exceptions(before, now, sign, 0) == 0;
}

static struct judgement judge_sides(const struct criteria *criteria, const struct side *before,
                                    const struct side *now, bool lower_is_better)
{
    int sign = now->value > before->value ? 1 : -1;
    bool is_worse = (sign > 0) == lower_is_better;
    double scatter = before->scatter + fmin(now->scatter, CURRENT_SCATTER_LIMIT);
    double noise = percent_of_ratio(criteria->noise_per_scatter * scatter, sign);
    if (!has_moved(before->value, now->value, sign, criteria->threshold_percent))
        return (struct judgement){FINDING_SAME, noise};
    if (samples_show(before, now, sign, fmax(noise, criteria->threshold_percent)) ||
        is_collapse(before, now, sign))
        return (struct judgement){is_worse ? FINDING_WORSE : FINDING_BETTER, noise};
    return (struct judgement){is_worse ? FINDING_NOISY : FINDING_SAME, noise};
}

bool judge_metric(const struct criteria *criteria, const cJSON *baseline, const cJSON *current,
                  struct judgement *judgement)
{
    struct side before = {0};
    struct side now = {0};
    bool is_read =
        read_side(baseline, &criteria->before, &before) && read_side(current, &criteria->now, &now);
    if (is_read)
        *judgement =
            judge_sides(criteria, &before, &now, json_text_is(baseline, "better", "lower"));
    free(before.samples);
    free(now.samples);
    return is_read;
}
