/* Dates in UTC. */
#include "report/calendar.h"

#include <stdio.h>

#define DAYS_BEFORE_1970 719162

int64_t days_in(int64_t year, int64_t month)
{
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return month == 2 ? 28 + is_leap : 30 + (month + month / 8) % 2;
}

int64_t start_of_year(int64_t year)
{
    int64_t past = year - 1;
    return (past * 365 + past / 4 - past / 100 + past / 400 - DAYS_BEFORE_1970) * DAY;
}

struct time_text calendar_text(int64_t seconds)
{
    int year = (int)(1971 + seconds / (365 * DAY));
    while (start_of_year(year) > seconds)
        year--;
    seconds -= start_of_year(year);
    int month = 1;
    while (seconds >= days_in(year, month) * DAY)
        seconds -= days_in(year, month++) * DAY;
    struct time_text result;
    (void)snprintf(result.text, sizeof result.text, "%d-%02d-%02dT%02d:%02d:%02d", year, month,
                   (int)(seconds / DAY + 1), (int)(seconds % DAY / HOUR),
                   (int)(seconds % HOUR / MINUTE), (int)(seconds % MINUTE));
    return result;
}
