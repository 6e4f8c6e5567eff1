/* Times as users write them. */
#include "times.h"

#include <string.h>

#define DIGITS "0123456789"
#define SECONDS_LIMIT (INT64_MAX / SECOND - 1)

static const struct {
    const char *unit;
    int64_t seconds;
} ages[] = {{"s", 1}, {"m", MINUTE}, {"h", HOUR}, {"d", DAY}};

/* Takes one of `marks`, unless that is empty, and then exactly `count` digits. Or takes nothing. */
static bool take(const char **text, const char *marks, size_t count, int64_t most, int64_t *value)
{
    const char *at = *text;
    if (*marks != '\0' && (*at == '\0' || strchr(marks, *at++) == NULL))
        return false;
    if (count == 0 || count > 12 || strspn(at, DIGITS) < count)
        return false;
    int64_t number = 0;
    while (count-- > 0)
        number = 10 * number + (*at++ - '0');
    if (number > most)
        return false;
    *text = at;
    *value = number;
    return true;
}

struct time_text time_text(int64_t time_ns)
{
    struct time_text result = calendar_text(time_ns / SECOND - (time_ns % SECOND < 0));
    memcpy(result.text + strlen(result.text), "Z", sizeof "Z");
    return result;
}

static bool take_date(const char **text, int64_t *seconds)
{
    int64_t year;
    int64_t month;
    int64_t day;
    if (!take(text, "", 4, 2261, &year) || year < 1678 || !take(text, "-", 2, 12, &month) ||
        month == 0 || !take(text, "-", 2, days_in(year, month), &day) || day == 0)
        return false;
    *seconds = start_of_year(year) + (day - 1) * DAY;
    while (--month > 0)
        *seconds += days_in(year, month) * DAY;
    return true;
}

static int64_t take_fraction(const char **text)
{
    int64_t fraction = 0;
    if (**text != '.' || strspn(*text + 1, DIGITS) == 0)
        return 0;
    ++*text;
    for (int64_t digit, scale = SECOND / 10; take(text, "", 1, 9, &digit); scale /= 10)
        fraction += digit * scale;
    return fraction;
}

static bool parse_date(const char *text, int64_t *time_ns)
{
    int64_t seconds;
    int64_t clock[3] = {0};
    int64_t zone[2] = {0};
    int64_t fraction = 0;
    if (!take_date(&text, &seconds))
        return false;
    if (take(&text, "Tt ", 2, 23, &clock[0]) && take(&text, ":", 2, 59, &clock[1]) &&
        take(&text, ":", 2, 60, &clock[2]))
        fraction = take_fraction(&text);
    int64_t sign = *text == '-' ? -1 : 1;
    if (*text == 'Z' || *text == 'z')
        text++;
    else if (take(&text, "+-", 2, 23, &zone[0]))
        take(&text, *text == ':' ? ":" : "", 2, 59, &zone[1]);
    seconds += (clock[0] - sign * zone[0]) * HOUR + (clock[1] - sign * zone[1]) * MINUTE + clock[2];
    *time_ns = seconds * SECOND + fraction;
    return *text == '\0';
}

bool parse_time(const char *text, int64_t now_ns, int64_t *time_ns)
{
    int64_t number;
    const char *rest = text;
    if (*text == '@' && take(&rest, "@", strspn(text + 1, DIGITS), SECONDS_LIMIT, &number)) {
        *time_ns = number * SECOND + take_fraction(&rest);
        return *rest == '\0';
    }
    if (!take(&rest, "", strspn(text, DIGITS), SECONDS_LIMIT, &number))
        return false;
    for (size_t i = 0; i < COUNT_OF(ages); i++) {
        if (strcmp(rest, ages[i].unit) == 0 && number * ages[i].seconds <= SECONDS_LIMIT) {
            *time_ns = now_ns - number * ages[i].seconds * SECOND;
            return true;
        }
    }
    return parse_date(text, time_ns);
}
