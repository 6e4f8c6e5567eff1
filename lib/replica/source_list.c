/* The thread that watches the terms of a replica's sources. */
#include "replica/replica.h"

#include "base/text.h"
#include "wire/greeting.h"

#include <stdio.h>
#include <stdlib.h>

/* Without this wait, a replica could follow a deposed publisher because that answered first. */
#define FIRST_CHOICE_WAIT SECOND
/* How often a server without terms is asked whether it has been upgraded. */
#define OLD_SERVER_INTERVAL (2 * SECOND)

static size_t index_of(const struct term_watch *watch)
{
    return (size_t)(watch - watch->list->watches);
}

static struct source *source_of(const struct term_watch *watch)
{
    return &watch->list->sources.each[index_of(watch)];
}

static bool knows_terms(const struct term_watch *watch)
{
    return (watch->outbound.features & FEATURE_TERMS) != 0;
}

/* ---- One connection ---- */

static void begin(void *context)
{
    struct term_watch *watch = context;
    watch->has_asked = false;
    watch->told = (struct term){0};
}

static int receive(void *context, struct reader *message, int64_t now, struct error *error)
{
    (void)now;
    struct term_watch *watch = context;
    fabsync_replica *replica = watch->list->replica;
    struct frame frame;
    int result = 0;
    fs_lock(&replica->lock);
    while (result == 0 && (result = fs_frame_take(message, &frame, error)) > 0)
        result = fs_source_receive(source_of(watch), &frame, error);
    bool has_answered = source_of(watch)->state >= SOURCE_IDLE;
    watch->failure.code = 0;
    fs_unlock(&replica->lock);
    if (result == 0 && has_answered)
        fs_outbound_note_accepted(&watch->outbound);
    return result;
}

static int compose(void *context, struct writer *message, int64_t now, struct error *error)
{
    (void)now;
    struct term_watch *watch = context;
    fabsync_replica *replica = watch->list->replica;
    if (!knows_terms(watch))
        return FAIL(error, FABSYNC_ECLOSED, "it only asked whether the server has terms");
    if (message == NULL)
        return 0;
    if (!watch->has_asked)
        SEND_FRAME(message, FRAME_TERM_WATCH,
                   .tail = {(const uint8_t *)replica->name, strlen(replica->name)});
    watch->has_asked = true;
    fs_lock(&replica->lock);
    struct term term =
        fs_sources_term_to_tell(&watch->list->sources, &replica->store.fence, index_of(watch));
    fs_unlock(&replica->lock);
    if (!terms_are_equal(term, watch->told))
        SEND_FRAME(message, FRAME_TERM, .term = {term.number, term.epoch});
    watch->told = term;
    return 0;
}

static void note_unreachable(void *context, const struct error *why)
{
    struct term_watch *watch = context;
    fabsync_replica *replica = watch->list->replica;
    fs_lock(&replica->lock);
    source_of(watch)->state = SOURCE_UNREACHABLE;
    watch->failure = *why;
    fs_unlock(&replica->lock);
}

static enum attempt_outcome end(void *context, const struct error *why)
{
    struct term_watch *watch = context;
    fabsync_replica *replica = watch->list->replica;
    if (knows_terms(watch))
        return watch->outbound.state == OUTBOUND_ACCEPTED ? ATTEMPT_WORKED
               : error_is_lasting(why->code)              ? ATTEMPT_REFUSED
                                                          : ATTEMPT_UNPROVEN;
    watch->redial_at = fs_now() + OLD_SERVER_INTERVAL;
    fs_lock(&replica->lock);
    *source_of(watch) = (struct source){SOURCE_WITHOUT_TERMS};
    fs_unlock(&replica->lock);
    return ATTEMPT_WORKED;
}

static const struct outbound_handler handler = {
    .peer_prefix = "the source ",
    .begin = begin,
    .receive = receive,
    .compose = compose,
    .end = end,
    .round_failed = note_unreachable,
};

/* ---- The thread ---- */

/* Returns true if there may be more to do at once. */
static bool step(struct term_watch *watch, int64_t now, int64_t *deadline)
{
    if (now < watch->redial_at) {
        *deadline = MIN(*deadline, watch->redial_at);
        return false;
    }
    if (watch->redial_at != 0)
        fs_outbound_set_server(&watch->outbound, &watch->address);
    watch->redial_at = 0;
    return fs_outbound_step(&watch->outbound, now, deadline);
}

/* Returns true if a source has yet to be told something. */
static bool review(struct source_list *list, int64_t now, int64_t *deadline)
{
    fabsync_replica *replica = list->replica;
    fs_lock(&replica->lock);
    struct term highest = replica->store.fence.highest;
    int code = list->problem.code;
    bool warns = fs_source_list_review(list, now);
    bool has_changed =
        code != list->problem.code || !terms_are_equal(highest, replica->store.fence.highest);
    if (list->first_choice_by > now)
        *deadline = MIN(*deadline, list->first_choice_by);
    fs_unlock(&replica->lock);
    /* Only this thread changes the problem. */
    if (warns)
        fs_log(&replica->settings, FABSYNC_LOG_WARNING, "%s", list->problem.text);
    return has_changed;
}

static void run(void *argument)
{
    struct source_list *list = argument;
    size_t count = list->sources.count;
    while (!atomic_load(&list->stopped)) {
        int64_t now = fs_now();
        int64_t deadline = NEVER;
        bool is_busy = false;
        struct fabric *fabrics[SOURCE_LIMIT];
        size_t fabric_count = 0;
        for (struct term_watch *watch = list->watches; watch < list->watches + count; watch++) {
            is_busy |= step(watch, now, &deadline);
            if (watch->outbound.path.fabric != NULL)
                fabrics[fabric_count++] = watch->outbound.path.fabric;
        }
        is_busy |= review(list, now, &deadline);
        if (!is_busy)
            fs_fabric_wait(fabrics, fabric_count, &list->wakeup, deadline);
    }
    for (size_t i = 0; i < count; i++)
        fs_outbound_close(&list->watches[i].outbound);
}

/* ---- Starting and ending ---- */

static void add_source(struct source_list *list, const struct address *address)
{
    struct term_watch *watch = &list->watches[list->sources.count++];
    watch->list = list;
    watch->address = *address;
    fs_outbound_init(&watch->outbound, &list->settings, address, &list->wakeup, &handler, watch);
    size_t used = strlen(list->text.text);
    (void)snprintf(list->text.text + used, sizeof list->text.text - used, "%s%s",
                   used > 0 ? "," : "", fs_address_text(address).text);
}

int fs_source_list_start(fabsync_replica *replica, const struct source_text *source,
                         struct error *error)
{
    if (replica->settings.paths.choice == PATHS_LISTED)
        return FAIL(error, FABSYNC_EINVAL,
                    "the option `paths` lists addresses of one server, but the source lists "
                    "several servers; use \"auto\" or a number of paths");
    struct source_list *list = calloc(1, sizeof *list + source->count * sizeof *list->watches);
    if (list == NULL)
        return FAIL_NO_MEMORY(error);
    if (fs_settings_copy(&list->settings, &replica->settings, error) != 0 ||
        fs_wakeup_open(&list->wakeup, error) != 0) {
        fs_settings_free(&list->settings);
        free(list);
        return error->code;
    }
    list->replica = replica;
    list->sources.chosen = NO_SOURCE;
    list->first_choice_by = fs_now() + FIRST_CHOICE_WAIT;
    for (size_t i = 0; i < source->count; i++)
        add_source(list, &source->servers[i]);
    fs_lock(&replica->lock);
    replica->list = list;
    replica->server = list->text;
    replica->followed = NO_SOURCE;
    replica->store.fence.mode = FENCE_ON;
    fs_unlock(&replica->lock);
    int result = fs_thread_start(&list->thread, "fabsync-sources", run, list, error);
    list->has_thread = result == 0;
    return result;
}

void fs_source_list_stop(struct source_list *list)
{
    atomic_store(&list->stopped, true);
    fs_wakeup_raise(&list->wakeup);
}

void fs_source_list_join(struct source_list *list)
{
    if (list == NULL || !list->has_thread)
        return;
    fs_source_list_stop(list);
    fs_thread_join(&list->thread);
}

void fs_source_list_free(struct source_list *list)
{
    if (list == NULL)
        return;
    for (size_t i = 0; i < list->sources.count; i++)
        fs_outbound_free(&list->watches[i].outbound);
    fs_wakeup_close(&list->wakeup);
    fs_settings_free(&list->settings);
    free(list);
}
