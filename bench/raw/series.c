/* Records and shows the intervals of a bandwidth test. */
#include "bench/raw/series.h"

#include <math.h>
#include <stdlib.h>

/* An interval that would end with the sample goes on until the last byte has arrived, so that no
 * very short one follows it. A sample that overruns still gets further points, which show a stall.
 */
static void open_interval(struct series *series, int64_t now)
{
    while (series->due <= now)
        series->due += series->interval;
    if (llabs(series->sample_ends - series->due) < series->interval / 10)
        series->due += series->interval;
}

void series_begin_sample(struct series *series, int64_t now, int64_t duration)
{
    if (series->points == NULL)
        series->points = cJSON_CreateArray();
    series->origin = now - series->length;
    series->sample_ends = now + duration;
    series->due = now;
    memset(series->bytes, 0, sizeof series->bytes);
    open_interval(series, now);
}

static void record(struct series *series, const struct interval *interval)
{
    if (series->count > POINT_LIMIT)
        return;
    cJSON *point = json_add_array(series->points, NULL);
    json_add_integer(point, NULL, interval->to);
    FOR_EACH_END (sender)
        json_add_number(point, NULL, round(interval->rates[sender]));
}

/* Bytes count in batches, so a very short interval would show a rate that the link never had. */
static void join_to_last(struct series *series, const struct interval *added)
{
    struct interval *last = &series->last;
    FOR_EACH_END (sender)
        last->rates[sender] = (last->rates[sender] * (double)(last->to - last->from) +
                               added->rates[sender] * (double)(added->to - added->from)) /
                              (double)(added->to - last->from);
    last->to = added->to;
    if (series->count <= POINT_LIMIT)
        cJSON_DeleteItemFromArray(series->points, (int)series->count - 1);
}

void series_add_point(struct series *series, int64_t now, const uint64_t bytes[END_TOTAL])
{
    struct interval interval = {series->label, series->length, now - series->origin};
    if (interval.to <= interval.from)
        return;
    FOR_EACH_END (sender) {
        interval.rates[sender] = (double)(bytes[sender] - series->bytes[sender]) * (double)SECOND /
                                 (double)(interval.to - interval.from);
        series->bytes[sender] = bytes[sender];
    }
    series->length = interval.to;
    open_interval(series, now);
    if (series->count > 0 && interval.to - interval.from < series->interval / 2) {
        join_to_last(series, &interval);
    } else {
        series->last = interval;
        series->count++;
        series->bench->show_interval(&interval);
    }
    record(series, &series->last);
}

void series_report(struct series *series, cJSON *result)
{
    if (series->count == 0)
        return;
    cJSON *member = json_add_object(result, "series");
    json_add_integer(member, "interval_ns", series->interval);
    json_add(member, "points", series->points);
    series->points = NULL;
}
