/* How reports name hosts, cells and drivers. */
#include "diag/pair/judge/judge.h"

#include <stdarg.h>

struct phrase phrase(const char *format, ...)
{
    struct phrase made;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

const char *end_key(enum end end)
{
    return end == END_LOCAL ? "local" : "remote";
}

const char *direction_key(const struct cell *cell)
{
    return cell->from == END_LOCAL ? "to-peer" : "from-peer";
}

struct phrase cell_id(const struct path *path, const struct cell *cell)
{
    return phrase("%s/%s/%s", path->provider->name, operation_name(cell->operation),
                  direction_key(cell));
}

struct phrase cell_text(const struct cell *cell)
{
    return phrase("%s from %s to %s", operation_subject(cell->operation), end_words(cell->from),
                  end_words(other_end(cell->from)));
}

struct phrase driver_text(const struct path *path, enum end end)
{
    static const struct {
        const char *key;
        const char *lead;
    } parts[] = {
        {"driver_version", " "}, {"firmware", ", firmware "}, {"libfabric", ", libfabric "}};
    const cJSON *host = path->hosts[end];
    struct phrase text =
        phrase("%.48s", json_text(host, "driver", json_text(host, "device", "an unknown driver")));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*fact_text(host, parts[i].key) != '\0')
            text = phrase("%s%s%.48s", text.text, parts[i].lead, fact_text(host, parts[i].key));
    return text;
}

void describe_failure(struct finding *finding, const struct path *path, const struct cell *cell,
                      const char *outcome)
{
    append_summary(finding, "Over %s, %s %s: on %s, %s.", path->provider->name,
                   cell_text(cell).text, outcome, end_words(cell->failure.end), cell->failure.text);
}
