/* Acts on what a replica's sources say: chooses among them, and explains what is wrong. */
#include "replica/replica.h"

#include <inttypes.h>

static bool have_all_answered(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->each[i].state == SOURCE_UNASKED)
            return false;
    return true;
}

static void explain_source(const struct source_list *list, size_t index, struct error *why)
{
    const struct source *source = &list->sources.each[index];
    const struct error *failure = &list->watches[index].failure;
    if (source->state == SOURCE_PUBLISHING)
        fs_error_set(why, FABSYNC_EDEPOSED, "it has only term %" PRIu64, source->term.number);
    else if (source->state == SOURCE_WITHOUT_TERMS)
        fs_error_set(why, FABSYNC_EDEPOSED, "its fabsync is too old to have a term");
    else if (failure->code != 0)
        *why = *failure;
    else if (source->state == SOURCE_IDLE)
        fs_error_set(why, FABSYNC_ENOENT, "it does not publish that");
    else
        fs_error_set(why, FABSYNC_ECONNECTION, "no answer yet");
}

/* The code is a lasting one only if every source has it. */
static int combine_codes(int a, int b)
{
    if (a == b || a == 0)
        return b;
    if (a == FABSYNC_EDEPOSED || b == FABSYNC_EDEPOSED)
        return FABSYNC_EDEPOSED;
    return a == FABSYNC_ENOENT || b == FABSYNC_ENOENT ? FABSYNC_ENOENT : FABSYNC_ECONNECTION;
}

static void explain_no_choice(const struct source_list *list, struct error *problem)
{
    const fabsync_replica *replica = list->replica;
    fs_error_set(problem, 0, "\"%.100s\" has no publisher with term %" PRIu64 " or higher",
                 replica->name, replica->store.fence.highest.number);
    for (size_t i = 0; i < list->sources.count; i++) {
        struct error why;
        explain_source(list, i, &why);
        fs_error_set(problem, combine_codes(problem->code, why.code), "%s. %s: %s", problem->text,
                     fs_address_text(&list->watches[i].address).text, why.text);
    }
}

static void explain(const struct source_list *list, struct error *problem)
{
    const struct sources *sources = &list->sources;
    const fabsync_replica *replica = list->replica;
    const struct fence *fence = &replica->store.fence;
    size_t conflicting = fs_sources_find_conflict(sources, fence);
    problem->code = 0;
    if (sources->chosen != NO_SOURCE && sources->each[sources->chosen].deposed_by != 0)
        fs_error_set(problem, FABSYNC_EDEPOSED,
                     "%s/%.100s: it is deposed by term %" PRIu64
                     ", whose publisher this replica cannot reach; check the list and the network",
                     fs_address_text(&list->watches[sources->chosen].address).text, replica->name,
                     sources->each[sources->chosen].deposed_by);
    else if (conflicting != NO_SOURCE)
        fs_error_set(problem, FABSYNC_ECONFLICT,
                     "%s/%.100s: conflict: the replica has seen another publication with term "
                     "%" PRIu64 ", and keeps to that; promote the copy that should count to a "
                     "higher term",
                     fs_address_text(&list->watches[conflicting].address).text, replica->name,
                     fence->highest.number);
    else if (sources->chosen == NO_SOURCE)
        explain_no_choice(list, problem);
}

/* Returns true if it is worth a warning. */
static bool set_problem(struct source_list *list, const struct error *problem)
{
    fabsync_replica *replica = list->replica;
    int before = list->problem.code;
    if (problem->code != 0)
        list->problem = *problem;
    list->problem.code = problem->code;
    if (problem->code == before)
        return false;
    list->problem_since_ns = fs_wall_clock_ms() * MILLISECOND;
    bool is_chosen = list->sources.chosen != NO_SOURCE;
    bool fails_acquire =
        !is_chosen && (error_is_lasting(problem->code) || replica_is_once(replica));
    bool changes_behind =
        is_chosen && (problem->code == FABSYNC_EDEPOSED || before == FABSYNC_EDEPOSED);
    replica->finished |= !is_chosen && replica_is_once(replica);
    fs_events_raise(
        &replica->events,
        (fails_acquire ? FABSYNC_EVENT_ERROR : 0U) |
            (changes_behind && replica_is_connected(replica) ? FABSYNC_EVENT_BEHIND : 0U));
    fs_condition_broadcast(&replica->changed);
    fs_wakeup_raise(&replica->wakeup);
    return problem->code != 0 && !fails_acquire;
}

bool fs_source_list_review(struct source_list *list, int64_t now)
{
    fabsync_replica *replica = list->replica;
    struct fence *fence = &replica->store.fence;
    if (atomic_load(&replica->stopped) ||
        (now < list->first_choice_by && !have_all_answered(&list->sources)))
        return false;
    struct term highest = fence->highest;
    size_t chosen = list->sources.chosen;
    fs_sources_choose(&list->sources, fence);
    if (chosen != list->sources.chosen || !terms_are_equal(highest, fence->highest)) {
        atomic_store(&replica->has_term_change, true);
        fs_wakeup_raise(&replica->wakeup);
    }
    /* A one-time reader gives up at the first problem, so it must have heard all sources. */
    if (replica_is_once(replica) && list->sources.chosen == NO_SOURCE &&
        !have_all_answered(&list->sources))
        return false;
    struct error problem;
    explain(list, &problem);
    return set_problem(list, &problem);
}

/* A source that neither connection reaches is given up. So is a server without terms, until it is
 * next asked, so that another gets its turn. */
void fs_source_list_on_failure(struct source_list *list, size_t index, const struct error *why)
{
    struct source *source = &list->sources.each[index];
    if (source->state != SOURCE_WITHOUT_TERMS && source->state != SOURCE_UNREACHABLE)
        return;
    *source = (struct source){SOURCE_UNREACHABLE};
    list->watches[index].failure = *why;
    fs_wakeup_raise(&list->wakeup);
}

void fs_source_list_describe(const struct source_list *list, fabsync_status *status)
{
    const struct fence *fence = &list->replica->store.fence;
    if (fence->mode == FENCE_PROMOTED || list->problem.code == 0)
        return;
    if (list->problem.code == FABSYNC_ECONFLICT ||
        fs_sources_find_conflict(&list->sources, fence) != NO_SOURCE)
        status->flags |= FABSYNC_STATUS_CONFLICT;
    if (status->error == 0)
        fs_status_set_error(status, &list->problem);
    if (list->problem.code == FABSYNC_EDEPOSED && status->state == FABSYNC_STATE_LIVE) {
        status->state = FABSYNC_STATE_BEHIND;
        status->since_ns = list->problem_since_ns;
    }
}
