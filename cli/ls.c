/* fabsync ls: what a server has. */
#include "remote_command.h"
#include "times.h"

#include "base/text.h"
#include "system/interrupt.h"
#include "system/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const struct flag flag_long = {"--long", NULL,
                                      "add the size, the time, and whether it is being written"};

static const char *state_of(const fabsync_entry *entry)
{
    if ((entry->flags & FABSYNC_ENTRY_DATASET) != 0)
        return "memory";
    if ((entry->flags & FABSYNC_ENTRY_BUSY) != 0)
        return "busy";
    return (entry->flags & FABSYNC_ENTRY_RECENT) != 0 ? "recent" : "-";
}

static void print_entry(const fabsync_entry *entry, bool is_long, FILE *stream)
{
    char name[NAME_LIMIT + 1];
    char line[sizeof name + 128];
    fs_text_copy(name, sizeof name, entry->name);
    if (is_long)
        (void)snprintf(line, sizeof line, "%13" PRIu64 "  %s  %-6s  %s\n", entry->size,
                       time_text(entry->modified_ns).text, state_of(entry), name);
    else
        (void)snprintf(line, sizeof line, "%s\n", name);
    write_text(stream, line);
}

static void report_entry(cJSON *report, const fabsync_entry *entry)
{
    cJSON *file = report_add_file(report, entry->name, entry->error);
    if (entry->error != NULL)
        return;
    json_add_count(file, "size", entry->size);
    json_add_time(file, "modified", entry->modified_ns / MILLISECOND);
    json_add_bool(file, "busy", (entry->flags & FABSYNC_ENTRY_BUSY) != 0);
}

static enum status list(struct remote_job *job)
{
    const fabsync_listing *listing;
    int result = fabsync_list(job->remote, &job->filter, -1, &listing);
    if (result != 0)
        return remote_job_fail(job, result);
    struct reporting *reporting = &job->reporting;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < listing->count && !is_interrupted(); i++) {
        const fabsync_entry *entry = listing->entries[i];
        if ((entry->flags & FABSYNC_ENTRY_BUSY) != 0 && (job->flags & FABSYNC_OPEN_SKIP_BUSY) != 0)
            continue;
        if (reporting->is_wanted)
            report_entry(reporting->report, entry);
        if (entry->error != NULL) {
            complain("the server cannot offer %s: %s", entry->name, entry->error);
            status = STATUS_FAILED;
        } else if (reporting->text == stdout) {
            print_entry(entry, has_flag(job->arguments, &flag_long), stdout);
        }
    }
    fabsync_listing_free(listing);
    if (is_interrupted())
        return remote_job_fail(job, FABSYNC_ECLOSED);
    if (!flush_output())
        return reporting_fail(reporting, STATUS_FAILED, "cannot write standard output: %s",
                              strerror(errno));
    return status;
}

static enum status ls(const struct arguments *arguments)
{
    return run_remote_command(arguments, "ls", list);
}

const struct command ls_command = {
    .name = "ls",
    .operands = "HOST:PORT[/PATTERN]",
    .summary = "List a server's files and datasets",
    .example = "fabsync ls '127.0.0.1:7420/**/*.dat' --long --since 2h",
    .flags = FLAGS(&flag_long, BOUND_FLAGS, &flag_skip_busy, &flag_json, NETWORK_FLAGS),
    .fewest_operands = 1,
    .most_operands = 1,
    .run = ls,
};
