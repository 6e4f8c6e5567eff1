/* Reaching the peer, choosing the provider, and what every result has. */
#include "bench/session.h"

#include "base/text.h"
#include "os/os.h"
#include "peer/describe.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PROBE_SIZE (16 * KIB)
#define TIME_FOR_LAST_WORDS SECOND
#define DESCRIPTION_LIMIT (16 * KIB)

int session_resume(struct session *session, struct error *error)
{
    const struct bench *bench = session->bench;
    if (session->run.channel != NULL)
        return 0;
    int result = run_join(bench->address, bench_jobs[0].name, bench->options, &session->run, error);
    if (result == 0)
        result = channel_expect(session->run.channel, "loaded",
                                fs_now() + session->run.patience + TIME_TO_START, NULL, error);
    if (result != 0)
        run_leave(&session->run);
    return result;
}

void session_abandon(struct session *session, struct error *error)
{
    /* A peer that fails closes its connections before it can say why. */
    struct channel *channel = session->run.channel;
    struct error why;
    int64_t deadline = fs_now() + TIME_FOR_LAST_WORDS;
    if (channel != NULL && error->code == FABSYNC_ECONNECTION &&
        channel_errors_heard(channel) == 0) {
        for (cJSON *unread; channel_receive(channel, deadline, &unread, &why) == 0;)
            cJSON_Delete(unread);
        if (why.code != FABSYNC_ETIMEDOUT && why.code != FABSYNC_ECONNECTION)
            *error = why;
    }
    run_leave(&session->run);
}

void session_close(struct session *session)
{
    run_close(&session->run);
}

void session_warn(const struct session *session, const char *format, ...)
{
    const fabsync_options *options = session->bench->options;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (options->log != NULL)
        options->log(options->log_context, FABSYNC_LOG_WARNING, text);
}

/* One small write, which is checked. It also shows each end where to bind. */
static int probe(struct session *session, struct error *error)
{
    struct trial trial = {.verb = VERB_WRITE,
                          .waiting = WAIT_BLOCK,
                          .size = PROBE_SIZE,
                          .window = 1,
                          .connections = 1,
                          .verifies = true,
                          .swaps_keys = session->swaps_keys};
    fs_text_copy(trial.provider, sizeof trial.provider, session->provider->name);
    int result = session_resume(session, error);
    if (result == 0)
        result = trial_lead(&session->end, &trial, &(struct yield){0}, error);
    if (result != 0)
        session_abandon(session, error);
    return result;
}

/* Between Linux and Windows, a memory key may work only with its bytes in the other order. */
static int try_provider(struct session *session, const struct provider *provider,
                        struct error *error)
{
    session->provider = provider;
    session->end.local.host[0] = '\0';
    int result = probe(session, error);
    bool was_connected = session->end.local.host[0] != '\0';
    if (result == 0 || !provider->rdma || !was_connected || result == FABSYNC_ECLOSED)
        return result;
    struct error second;
    session->swaps_keys = true;
    session->swaps_keys = probe(session, &second) == 0;
    return session->swaps_keys ? 0 : result;
}

static int choose_provider(struct session *session, struct selection *selection,
                           struct error *error)
{
    const char *wanted = session->bench->options->provider;
    int result = 0;
    if (wanted == NULL || strcmp(wanted, "auto") == 0)
        result = fs_provider_select(session->run.provider, selection, error);
    for (size_t i = 0; result == 0 && i < selection->rdma_count; i++) {
        if (try_provider(session, selection->rdma[i], error) == 0)
            return 0;
        if (session->preferred == NULL) {
            session->preferred = selection->rdma[i];
            session->why_not = *error;
        }
    }
    if (result == 0)
        result = try_provider(session, selection->first, error);
    /* Where only RMA is broken, the results will say so one by one. */
    bool was_connected = session->end.local.host[0] != '\0';
    return result != 0 && result != FABSYNC_ECLOSED && was_connected ? 0 : result;
}

/* A later release may say more than this one's schema allows, and any peer may say nonsense. */
static bool suits_schema(const cJSON *member)
{
    cJSON *report = report_new("bench", NULL);
    json_add_copy(json_add_object(report, "remote"), member->string, member);
    report_conclude(report, false);
    char *text = json_print(report, false);
    cJSON *parsed = NULL;
    struct error ignored;
    bool suits = text != NULL && report_parse(text, strlen(text), &parsed, &ignored) == 0 &&
                 report_validate_strictly(parsed, &ignored) == 0;
    cJSON_Delete(parsed);
    free(text);
    cJSON_Delete(report);
    return suits;
}

static int describe_peer(struct session *session, struct error *error)
{
    cJSON *answer;
    int result = session_resume(session, error);
    if (result != 0)
        return result;
    cJSON *order = message_new("describe");
    message_put_text(&order, "provider",
                     session->provider != NULL ? session->provider->name : "auto");
    result = channel_send(session->run.channel, order, error);
    if (result == 0)
        result = run_expect(&session->run, "describe", &answer, error);
    if (result != 0)
        return result;
    struct fields fields = {answer, error};
    field_copy(&fields, "cpus", session->peers_cpus, sizeof session->peers_cpus);
    const char *text = field_text(&fields, "host", DESCRIPTION_LIMIT);
    cJSON *host = NULL;
    result = fields.result != 0 ? fields.result : json_parse(text, strlen(text), &host, error);
    cJSON *remote = json_add_object(session->bench->report, "remote");
    JSON_EACH (member, host)
        if (member->string != NULL && suits_schema(member))
            json_add_copy(remote, member->string, member);
    cJSON_Delete(host);
    cJSON_Delete(answer);
    return result;
}

int session_open(struct session *session, const struct bench *bench, struct error *error)
{
    *session = (struct session){.bench = bench, .end = {.run = &session->run}};
    json_add(bench->report, "local", describe_host(NULL, NULL));
    struct placement placement;
    struct selection selection;
    int result = fs_placement_parse(bench->options->bind, &placement, error);
    if (result == 0)
        result = fs_provider_select(bench->options->provider, &selection, error);
    if (result == 0)
        result = run_configure(bench->options, bench->interrupted, &session->run, error);
    if (result == 0)
        result = session_resume(session, error);
    if (result != 0)
        return result;
    session->protection = session->run.sealed  ? "sealed"
                          : session->run.keyed ? "clear-bulk"
                                               : "none";
    struct address here = session->run.here;
    result = choose_provider(session, &selection, error);
    const struct address *local = session->end.local.host[0] != '\0' ? &session->end.local : &here;
    if (session->provider != NULL)
        json_add(bench->report, "local", describe_host(session->provider->name, local->host));
    /* The report of a failure needs both hosts most of all. */
    struct error later;
    int described = describe_peer(session, result == 0 ? error : &later);
    return result != 0 ? result : described;
}

cJSON *session_add_result(const struct session *session, const char *name,
                          const struct metric *metrics, const double *samples, size_t count)
{
    const struct bench *bench = session->bench;
    cJSON *result = report_add_result(bench->report, name, session->provider->name);
    if (session->preferred != NULL)
        result_set_fallback(result, session->preferred->name, session->why_not.text);
    json_add_text(json_get(result, "params"), "protection", session->protection);
    for (size_t i = 0; i < METRIC_LIMIT && metrics[i].name != NULL; i++)
        result_add_metric(result, metrics[i].name, metrics[i].unit, metrics[i].better,
                          samples + i * bench->repeats, count);
    cJSON *details = json_add_object(result, "details");
    if (session->end.binding.cpus[0] != '\0')
        json_add_text(details, "local_cpus", session->end.binding.cpus);
    if (session->peers_cpus[0] != '\0')
        json_add_text(details, "remote_cpus", session->peers_cpus);
    if (session->swaps_keys)
        json_add_bool(details, "swapped_keys", true);
    return result;
}
