/* Runs all tests of a pair: examines both hosts, finds the providers that they share, and tests
 * each. */
#include "diag/pair/client/attempt.h"

#include "base/text.h"
#include "system/fact_tree.h"

static struct request request_about(enum request_type type, const char *provider, const char *host)
{
    struct request request = {.type = type};
    fs_text_copy(request.provider, sizeof request.provider, provider);
    fs_text_copy(request.host, sizeof request.host, host);
    return request;
}

static void examine_host(struct workers *workers, enum end end)
{
    struct pair_host *host = &workers->pair->hosts[end];
    const char *there = workers->addresses[other_end(end)];
    host->facts = workers_request_tree(workers, end, request_about(REQUEST_GATHER, "", there),
                                       &host->gathering);
    for (size_t i = 0; i < PROVIDER_LIMIT; i++) {
        struct request request = request_about(REQUEST_OFFER, fs_provider_at(i)->name, "");
        /* libfabric starts all its providers together, so what hangs once hangs for each. */
        if (i > 0 && host->gathering.fault == FAULT_HUNG &&
            host->refusals[i - 1].fault == FAULT_HUNG)
            host->refusals[i] = host->refusals[i - 1];
        else
            host->offers[i] = workers_request_tree(workers, end, request, &host->refusals[i]);
    }
}

static size_t shared_prefix(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] != '\0' && a[length] == b[length])
        length++;
    return length;
}

/* Chooses the adapter that has the address that the user gave, or else the two whose addresses
 * share the longest prefix. */
static void choose_adapters(const struct workers *workers, const cJSON *local, const cJSON *remote,
                            struct path *path)
{
    size_t best = 0;
    JSON_EACH (near, json_get(local, "adapters")) {
        JSON_EACH (far, json_get(remote, "adapters")) {
            const char *here = fact_text(near, NULL);
            const char *there = fact_text(far, NULL);
            size_t score = 1 + shared_prefix(here, there);
            if (strcmp(there, workers->addresses[END_PEER]) == 0)
                score += strcmp(here, workers->addresses[END_LOCAL]) == 0 ? 2000 : 1000;
            if (score <= best || (strchr(here, ':') == NULL) != (strchr(there, ':') == NULL))
                continue;
            best = score;
            fs_text_copy(path->addresses[END_LOCAL], sizeof path->addresses[0], here);
            fs_text_copy(path->addresses[END_PEER], sizeof path->addresses[0], there);
        }
    }
}

/* A name may stand for another provider on one host, as netdir does for verbs. */
static bool is_asked_for(const struct pair *pair, const struct provider *provider)
{
    const char *name = pair->plan.options.provider;
    if (name == NULL)
        return provider->automatic || !pair->plan.only_byte_order;
    for (size_t i = 0; i < PROVIDER_LIMIT; i++)
        FOR_EACH_END (end)
            if (strcmp(fs_provider_at(i)->name, name) == 0 &&
                json_text_is(pair->hosts[end].offers[i], "provider", provider->name))
                return true;
    return false;
}

/* A provider is tested only against itself: a tcp client crashes a sockets listener. */
static void find_paths(struct workers *workers)
{
    struct pair *pair = workers->pair;
    for (size_t i = 0; i < PROVIDER_LIMIT; i++) {
        const struct provider *provider = fs_provider_at(i);
        const cJSON *local = pair->hosts[END_LOCAL].offers[i];
        const cJSON *remote = pair->hosts[END_PEER].offers[i];
        if (!is_asked_for(pair, provider) || !json_text_is(local, "provider", provider->name) ||
            !json_text_is(remote, "provider", provider->name))
            continue;
        struct path *path = pair_add_path(pair, provider);
        if (provider->rdma)
            choose_adapters(workers, local, remote, path);
        else
            memcpy(path->addresses, workers->addresses, sizeof path->addresses);
        FOR_EACH_END (end) {
            struct request request =
                request_about(REQUEST_DESCRIBE, provider->name, path->addresses[end]);
            if (request.host[0] != '\0')
                path->hosts[end] =
                    workers_request_tree(workers, end, request, &(struct failure){0});
        }
    }
}

static bool has_failures(const struct pair *pair)
{
    FOR_EACH_PATH (path, pair)
        if (first_failure(path) != NULL)
            return true;
    return false;
}

static bool are_alike(const struct path *path)
{
    static const char *const traits[] = {"system", "byte_order", "libfabric"};
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (!json_text_is(path->hosts[END_LOCAL], traits[i],
                          fact_text(path->hosts[END_PEER], traits[i])))
            return false;
    return true;
}

static const char *reason_to_leave_out(const struct pair *pair, const struct path *path)
{
    if (path->addresses[END_PEER][0] == '\0')
        return "no adapter of the peer has an address that it listens on and this host can connect "
               "to";
    if (!path->is_wanted && !are_alike(path))
        return "it seldom works across systems or libfabric versions, and `auto` never uses it";
    if (!path->is_wanted && has_failures(pair))
        return "a better provider has failed already, and `auto` never uses it";
    return "";
}

static void show(const struct pair *pair, const struct path *path, const char *activity)
{
    char line[96];
    (void)snprintf(line, sizeof line, "%s: %s", path->provider->name, activity);
    pair->plan.show_progress(line);
}

static void try_path(struct workers *workers, struct path *path)
{
    const struct pair *pair = workers->pair;
    bool examines_network = path->is_wanted && !pair->plan.only_byte_order;
    if (examines_network)
        start_meters(workers, path);
    for (size_t operation = 0; operation < operations_planned(&pair->plan); operation++) {
        FOR_EACH_END (from) {
            struct cell *cell = &path->cells[operation][from];
            show(pair, path, operation_name(cell->operation));
            try_cell(workers, path, cell);
            if (path->provider->rdma && (operation == PAIR_WRITE || operation == PAIR_READ))
                try_swapped_key(workers, path, cell);
            if (operation != PAIR_LARGE || !has_failed(cell) || cell->size <= SMALL_SIZE)
                continue;
            show(pair, path, "finding the size at which it breaks");
            find_largest_size(workers, path, cell);
        }
    }
    show(pair, path, "byte orders");
    try_other_byte_orders(workers, path, pair->plan.only_byte_order);
    if (!examines_network)
        return;
    show(pair, path, "loss and windows");
    examine_network(workers, path);
}

static void run_tests(struct workers *workers)
{
    struct pair *pair = workers->pair;
    pair->plan.show_progress("examining both hosts");
    FOR_EACH_END (end)
        examine_host(workers, end);
    find_paths(workers);
    for (struct path *path = pair->paths; path < pair->paths + pair->path_count; path++) {
        fs_text_copy(path->left_out, sizeof path->left_out, reason_to_leave_out(pair, path));
        if (path->left_out[0] == '\0')
            try_path(workers, path);
        if (pair->plan.rates != NULL && pair->measured == NULL) {
            show(pair, path, "measuring the link");
            pair->link_rate = measure_link(workers, path);
            pair->measured = pair->link_rate > 0 ? path : NULL;
        }
    }
    FOR_EACH_END (end)
        if (!pair->plan.only_byte_order)
            pair->hosts[end].counters_after = workers_request_tree(
                workers, end, request_about(REQUEST_COUNT, "", ""), &(struct failure){0});
}

void pair_run_tests(struct pair *pair)
{
    struct workers workers;
    if (workers_open(&workers, pair))
        run_tests(&workers);
    workers_close(&workers);
    pair->plan.show_progress("");
}
