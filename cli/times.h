/* Times as users write them. */
#ifndef FABSYNC_CLI_TIMES_H
#define FABSYNC_CLI_TIMES_H

#include "report/calendar.h"

/* A date with an optional time and zone, which is UTC if left out; @SECONDS; or an age such as 10m.
 * Times are nanoseconds since 1970, and so lie between the years 1678 and 2261. */
bool parse_time(const char *text, int64_t now_ns, int64_t *time_ns);

/* To the second, in UTC. */
struct time_text time_text(int64_t time_ns);

#endif
