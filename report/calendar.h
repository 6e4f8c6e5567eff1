/* Dates in UTC. gmtime() is not safe in threads, and on Windows it ends with the year 3000. */
#ifndef FABSYNC_REPORT_CALENDAR_H
#define FABSYNC_REPORT_CALENDAR_H

#include "base/basics.h"

/* Here times are seconds since 1970. */
#define MINUTE ((int64_t)60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

int64_t start_of_year(int64_t year);
int64_t days_in(int64_t year, int64_t month);

struct time_text {
    char text[64];
};

/* As in 2030-01-31T12:00:00, with no zone. */
struct time_text calendar_text(int64_t seconds);

#endif
