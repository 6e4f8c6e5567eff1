/* Starts the tool, and reads what it says and reports. */
#include "tool.h"

#include "secure/keys.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OUTPUT_LIMIT (4 * MIB)

const char *bench_program(void)
{
    return program("FABSYNC_TEST_BENCH", "fabsync");
}

struct process start_bench(const char *arguments)
{
    return start(text("exec %s bench %s --json - 2>&1", bench_program(), arguments));
}

/* The report comes last, and alone starts a line with a brace. */
struct outcome_of_run finish_bench(struct process *process)
{
    struct outcome_of_run outcome = {0};
    char *json = malloc(OUTPUT_LIMIT);
    cr_assert(json != NULL);
    size_t length = 0;
    for (const char *line; (line = read_line(process)) != NULL;) {
        size_t said = strlen(outcome.said);
        if (length > 0 || line[0] == '{')
            length += (size_t)snprintf(json + length, OUTPUT_LIMIT - length, "%s\n", line);
        else
            (void)snprintf(outcome.said + said, sizeof outcome.said - said, "%s\n", line);
        cr_assert(length < OUTPUT_LIMIT);
    }
    outcome.status = wait_for(process);
    struct error error;
    cr_assert(length == 0 || report_parse(json, length, &outcome.report, &error) == 0, "%s",
              error.text);
    cr_assert(length == 0 || report_validate_strictly(outcome.report, &error) == 0, "%s",
              error.text);
    free(json);
    return outcome;
}

struct outcome_of_run bench(const char *arguments)
{
    struct process process = start_bench(arguments);
    return finish_bench(&process);
}

cJSON *measure(const char *arguments)
{
    struct outcome_of_run outcome = bench(text("%s --provider %s", arguments, test_provider()));
    cr_assert(outcome.status == 0 && outcome.report != NULL, "%d: %s", outcome.status,
              outcome.said);
    JSON_EACH (result, json_get(outcome.report, "results"))
        cr_assert(json_text_is(result, "status", "pass"), "%s", outcome.said);
    return outcome.report;
}

struct running_peer start_peer(const char *flags)
{
    static const char ready[] = "listening on ";
    struct running_peer peer = {
        start(text("exec %s peer --listen %s:0 --verbose %s 2>&1",
                   program("FABSYNC_TEST_PEER", "fabsync"), test_host(), flags))};
    const char *line = read_line(&peer.process);
    cr_assert(line != NULL && strncmp(line, ready, strlen(ready)) == 0, "%s", peer.process.line);
    (void)snprintf(peer.address, sizeof peer.address, "%.100s", line + strlen(ready));
    return peer;
}

void await_log(struct running_peer *peer, const char *words)
{
    const char *line;
    while ((line = read_line(&peer->process)) != NULL && strstr(line, words) == NULL)
        continue;
    cr_assert(line != NULL, "the peer ended without saying \"%s\"", words);
}

/* Sanitizers' reports on the peer and its workers come here too. */
void stop_peer(struct running_peer *peer)
{
    kill(peer->process.pid, SIGINT);
    for (const char *line; (line = read_line(&peer->process)) != NULL;)
        cr_assert(strstr(line, "Sanitizer") == NULL && strstr(line, "runtime error") == NULL, "%s",
                  line);
    cr_assert_eq(wait_for(&peer->process), 0);
}

static pid_t first_child(pid_t parent)
{
    char line[32] = "";
    FILE *list = fopen(text("/proc/%d/task/%d/children", parent, parent), "re");
    cr_assert(list != NULL);
    bool has_line = fgets(line, sizeof line, list) != NULL;
    (void)fclose(list);
    return has_line ? (pid_t)strtol(line, NULL, 10) : 0;
}

pid_t worker_of(const struct process *parent)
{
    pid_t worker;
    WAIT_UNTIL((worker = first_child(parent->pid)) > 0);
    return worker;
}

static char key_paths[4][64];
static size_t key_count;

void remove_keys(void)
{
    while (key_count > 0)
        unlink(key_paths[--key_count]);
}

const char *new_key(void)
{
    cr_assert(key_count < COUNT_OF(key_paths));
    char *path = key_paths[key_count++];
    (void)snprintf(path, sizeof key_paths[0], "/tmp/fabsync-key-XXXXXX");
    char line[KEY_LINE_SIZE];
    struct error error;
    int fd = mkstemp(path);
    cr_assert(fd >= 0 && fs_key_generate(line, &error) == 0 && dprintf(fd, "%s\n", line) > 0);
    close(fd);
    return path;
}

const cJSON *result_named(const cJSON *report, const char *name)
{
    JSON_EACH (result, json_get(report, "results"))
        if (json_text_is(result, "name", name))
            return result;
    cr_assert_fail("there is no result %s", name);
    return NULL;
}

double metric_of(const cJSON *result, const char *name)
{
    const cJSON *metric = json_get(json_get(result, "metrics"), name);
    cr_assert(metric != NULL, "%s has no %s", json_text(result, "name", ""), name);
    return json_number(metric, "value", -1);
}
