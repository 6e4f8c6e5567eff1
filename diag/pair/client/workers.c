/* Sends requests to the workers, and tells a hang, a crash and a lost peer apart when no response
 * comes. */
#include "diag/pair/client/workers.h"

#include "base/text.h"
#include "diag/pair/jobs.h"
#include "os/os.h"

/* A worker whose response is this much later than its timeout has hung. */
#define RESPONSE_GRACE (2 * SECOND)
#define LOADING_MS 20000
#define REDIAL_PAUSE (100 * MILLISECOND)

static int join(struct workers *workers, enum end end, struct error *error)
{
    const struct pair_plan *plan = &workers->pair->plan;
    struct worker_channel *worker = &workers->channels[end];
    worker->failure.code = 0;
    worker->has_libfabric = false;
    return run_join(end == END_PEER ? plan->address : NULL, PAIR_JOB, &plan->options, &worker->run,
                    error);
}

static int open_worker(struct workers *workers, enum end end, struct error *error)
{
    const struct pair_plan *plan = &workers->pair->plan;
    /* A child on this host needs no key. */
    fabsync_options options = plan->options;
    options.key_file = end == END_PEER ? options.key_file : NULL;
    int result = run_configure(&options, plan->interrupted, &workers->channels[end].run, error);
    return result != 0 ? result : join(workers, end, error);
}

bool workers_open(struct workers *workers, struct pair *pair)
{
    *workers = (struct workers){.pair = pair};
    struct error error;
    if (open_worker(workers, END_PEER, &error) != 0) {
        pair->control = error;
        return false;
    }
    if (open_worker(workers, END_LOCAL, &error) != 0) {
        pair->control = error;
        pair->lacks_worker = true;
        return false;
    }
    const struct run *run = &workers->channels[END_PEER].run;
    fs_text_copy(workers->addresses[END_LOCAL], sizeof workers->addresses[0], run->here.host);
    fs_text_copy(workers->addresses[END_PEER], sizeof workers->addresses[0], run->there.host);
    pair->is_keyed = run->keyed;
    pair->was_reached = true;
    return true;
}

void workers_close(struct workers *workers)
{
    FOR_EACH_END (end)
        run_close(&workers->channels[end].run);
}

/* Retries until the timeout, since a peer that is restarting refuses connections for a while. */
static int reopen(struct workers *workers, enum end end, struct error *error)
{
    int64_t deadline = fs_now() + workers->pair->plan.timeout_ms * MILLISECOND;
    run_leave(&workers->channels[end].run);
    int result;
    while ((result = join(workers, end, error)) == FABSYNC_ECONNECTION && fs_now() < deadline)
        socket_wait(NULL, 0, fs_now() + REDIAL_PAUSE);
    return result;
}

/* Never less than the user's timeout, so that a request with a short one does not make a slow host
 * look hung. */
static int64_t patience_for(const struct workers *workers, const struct request *request)
{
    return MAX((int64_t)request->wait_ms, workers->pair->plan.timeout_ms) * MILLISECOND +
           RESPONSE_GRACE;
}

static int await_response(struct workers *workers, enum end end, int64_t deadline,
                          struct response *response, struct error *error)
{
    struct channel *channel = workers->channels[end].run.channel;
    struct worker_channel *idle = &workers->channels[other_end(end)];
    cJSON *message;
    int result;
    do {
        /* Keep the other channel alive: the peer drops a client that it does not hear from. */
        struct error failure;
        if (idle->failure.code == 0 && channel_check(idle->run.channel, &failure) != 0)
            idle->failure = failure;
        int64_t until = fs_now() + INTERRUPT_TICK;
        result = channel_expect(channel, "answer", MIN(deadline, until), &message, error);
    } while (result == FABSYNC_ETIMEDOUT && fs_now() < deadline);
    if (result != 0)
        return result;
    result = response_from_message(message, response, error);
    cJSON_Delete(message);
    return result;
}

/* Whether the worker has hung, rather than its host. `fabsync peer` keeps sending heartbeats while
 * its worker hangs, and a local worker has no host to lose. */
static bool is_worker_stuck(const struct run *run, const struct error *why)
{
    return why->code == FABSYNC_ETIMEDOUT &&
           (run->is_own || fs_now() - channel_last_received(run->channel) < RESPONSE_GRACE);
}

static void recover(struct workers *workers, enum end end, const struct request *request,
                    const struct error *why, struct response *response)
{
    struct pair *pair = workers->pair;
    const struct run *run = &workers->channels[end].run;
    bool is_stuck = is_worker_stuck(run, why);
    const char *loss = why->code == FABSYNC_ETIMEDOUT ? "it fell silent" : why->text;
    struct error error;
    response_fail(response, FAULT_CONTROL_LOST, "%s", loss);
    if (why->code != FABSYNC_ETIMEDOUT && why->code != FABSYNC_ESYSTEM &&
        why->code != FABSYNC_ECONNECTION) {
        pair->control = *why;
    } else if (reopen(workers, end, &error) != 0) {
        fs_error_set(&pair->control, error.code, "%s, and reconnecting %s%s", loss,
                     error.code == FABSYNC_ETIMEDOUT ? "got no answer" : "failed: ",
                     error.code == FABSYNC_ETIMEDOUT ? "" : error.text);
    } else if (is_stuck) {
        response_fail(response, FAULT_HUNG, "a libfabric call did not return within %.1f s",
                      (double)patience_for(workers, request) / (double)SECOND);
    } else if (why->code == FABSYNC_ESYSTEM || run->is_own) {
        const char *how = strstr(why->text, "the worker process");
        response_fail(response, FAULT_CRASHED, "%s", how != NULL ? how : why->text);
    } else {
        fs_error_set(&pair->last_loss, why->code, "%s", loss);
        pair->reconnects++;
    }
}

static int send_and_await(struct workers *workers, enum end end, const struct request *request,
                          struct response *response, struct error *error)
{
    struct worker_channel *worker = &workers->channels[end];
    int64_t deadline = fs_now() + patience_for(workers, request);
    *error = worker->failure;
    if (error->code != 0)
        return error->code;
    int result = channel_send(worker->run.channel, request_to_message(request), error);
    return result != 0 ? result : await_response(workers, end, deadline, response, error);
}

static void exchange(struct workers *workers, enum end end, const struct request *request,
                     struct response *response)
{
    struct error error;
    if (send_and_await(workers, end, request, response, &error) != 0)
        recover(workers, end, request, &error, response);
}

static uint64_t loading_ms(const struct workers *workers)
{
    return MIN(LOADING_MS + 4 * (uint64_t)workers->pair->plan.timeout_ms, WAIT_LIMIT_MS);
}

/* Has the worker load libfabric, so that this does not count against a cell's timeout. */
static void load_libfabric(struct workers *workers, enum end end, const struct request *next,
                           struct response *response)
{
    struct request request = {.type = REQUEST_OFFER, .wait_ms = loading_ms(workers)};
    memcpy(request.provider, next->provider, sizeof request.provider);
    workers->channels[end].has_libfabric = true;
    exchange(workers, end, &request, response);
    cJSON_Delete(response->tree);
    response->tree = NULL;
}

/* In the library's messages "the peer" is the other host, but in a report it is always the remote
 * one. */
static void set_failure_text(struct failure *failure, const char *text)
{
    static const char peer[] = "the peer ";
    if (strncmp(text, peer, strlen(peer)) == 0)
        (void)snprintf(failure->text, sizeof failure->text, "the other host %.480s",
                       text + strlen(peer));
    else
        fs_text_copy(failure->text, sizeof failure->text, text);
}

bool workers_request(struct workers *workers, enum end end, const struct request *request,
                     struct response *response, struct failure *failure)
{
    *response = (struct response){.fault = is_over(workers) ? FAULT_CONTROL_LOST : FAULT_NONE};
    if (response->fault == FAULT_NONE && request->type >= REQUEST_LISTEN &&
        request->type < REQUEST_CHECK && !workers->channels[end].has_libfabric)
        load_libfabric(workers, end, request, response);
    if (response->fault == FAULT_NONE)
        exchange(workers, end, request, response);
    if (response->fault > failure->fault) {
        *failure = (struct failure){response->fault, end, response->swapped_width};
        set_failure_text(failure, response->text);
    }
    /* Only the types before REQUEST_LISTEN respond with a tree. */
    if (request->type >= REQUEST_LISTEN) {
        cJSON_Delete(response->tree);
        response->tree = NULL;
    }
    return response->fault == FAULT_NONE;
}

cJSON *workers_request_tree(struct workers *workers, enum end end, struct request request,
                            struct failure *failure)
{
    struct response response;
    request.wait_ms = loading_ms(workers);
    /* Once more if the peer restarted meanwhile. */
    if (!workers_request(workers, end, &request, &response, failure) &&
        response.fault == FAULT_CONTROL_LOST) {
        *failure = (struct failure){0};
        workers_request(workers, end, &request, &response, failure);
    }
    return response.tree;
}
