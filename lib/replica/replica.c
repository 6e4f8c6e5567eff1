/* Subscribing, stopping and closing a replica. */
#include "replica/replica.h"

#include "base/text.h"

#include <stdlib.h>

/* This much memory is left free. A smaller need is granted without asking the system. */
#define MEMORY_MARGIN (16 * MIB)
/* A promoted copy can grow only in place, so even a small one gets this many addresses. */
#define LEAST_RESERVED (KIB * MIB)

static bool has_available(uint64_t size)
{
    if (size < MEMORY_MARGIN)
        return true;
    uint64_t available = fs_memory_available();
    return available > MEMORY_MARGIN && size <= available - MEMORY_MARGIN;
}

static const struct memory_source system_memory = {
    .page = 64 * KIB, /* a multiple of every system's */
    .reserve = fs_memory_reserve,
    .reserve_large = fs_memory_reserve_large,
    .commit = fs_memory_commit,
    .discard = fs_memory_discard,
    .discard_lazily = fs_memory_discard_lazily,
    .release = fs_memory_release,
    .has_available = has_available,
};

static void initialise(fabsync_replica *replica, const struct address *server)
{
    bool second_copy =
        (replica->settings.flags & FABSYNC_SECOND_COPY) != 0 && !replica_is_once(replica);
    struct store_limits limits = {
        .memory = &system_memory,
        .max_size = replica->settings.max_size,
        .least_reserved = fs_memory_limits_addresses() ? 0 : LEAST_RESERVED,
        .segment_size = 32 * MIB,
        .backlog = 16 * MIB,
        /* A reader may have to wait for the lock while this much is copied. */
        .apply_effort = second_copy ? 256 * KIB : 4 * MIB,
        .move_block = 4 * KIB,
        .min_changes = 16 * KIB,
        .second_copy = second_copy,
        /* With a second copy, no reader may wait for a prefault thread that has lost its core. */
        .runner = {&replica->prefault_thread, second_copy ? NULL : fs_prefault_thread_run_job},
    };
    fs_prefault_thread_init(&replica->prefault_thread);
    fs_store_init(&replica->store, &limits);
    fs_outbound_init(&replica->outbound, &replica->settings, server, &replica->wakeup,
                     &fs_publisher_connection, replica);
    fs_events_init(&replica->events, &replica->settings);
    fs_mutex_init(&replica->term_lock);
    fs_mutex_init(&replica->lock);
    fs_condition_init(&replica->changed);
    fs_phase_set(&replica->phase, FABSYNC_STATE_CONNECTING);
    replica->spin.is_endless = settings_spin(&replica->settings);
    replica->server = fs_address_text(server);
    replica->next_term_save = NEVER;
    replica->meter.marked_at = fs_now();
    fs_staleness_init(&replica->staleness, fs_now());
    replica->provider = replica->settings.selection.first;
    fs_text_copy(replica->provider_reason, sizeof replica->provider_reason,
                 replica->settings.selection.rdma_count > 0 ? "auto: not yet chosen"
                                                            : replica->settings.selection.reason);
}

static void destroy_reader(fabsync_replica *replica)
{
    if (replica->reader != NULL)
        fs_reader_free(replica->reader);
    fs_events_free(&replica->events);
    fs_settings_free(&replica->settings);
    free(replica);
}

void fs_replica_destroy(fabsync_replica *replica)
{
    if (replica->reader != NULL) {
        destroy_reader(replica);
        return;
    }
    fs_sharing_close(replica);
    fs_prefault_thread_free(&replica->prefault_thread);
    fs_source_list_free(replica->list);
    fs_outbound_free(&replica->outbound);
    fs_store_free(&replica->store);
    fs_events_free(&replica->events);
    fs_condition_destroy(&replica->changed);
    fs_mutex_destroy(&replica->lock);
    fs_mutex_destroy(&replica->term_lock);
    fs_wakeup_close(&replica->wakeup);
    fs_settings_free(&replica->settings);
    free(replica);
}

static int start(fabsync_replica *replica, const struct source_text *source, struct error *error)
{
    const struct settings *settings = &replica->settings;
    if (fs_outbound_use_paths(&replica->outbound, error) != 0)
        return error->code;
    if (settings->relay != NULL && fs_relaying_start(replica, settings->relay, error) != 0)
        return error->code;
    if (settings->state_folder != NULL && fs_replica_open_folder(replica, error) != 0)
        return error->code;
    if (settings->share != NULL && fs_sharing_start(replica, error) != 0)
        return error->code;
    if (source->is_list && fs_source_list_start(replica, source, error) != 0)
        return error->code;
    if (fs_sharing_start_thread(replica, error) != 0)
        return error->code;
    return fs_thread_start(&replica->thread, "fabsync-replica", fs_replica_run, replica, error);
}

static int start_reader(fabsync_replica *replica, const char *name, const fabsync_options *options,
                        struct error *error)
{
    const struct settings *settings = &replica->settings;
    if (fs_settings_make_local(options, &replica->settings, error) != 0)
        return error->code;
    if (settings->share != NULL || settings->state_folder != NULL || settings->relay != NULL)
        return FAIL(error, FABSYNC_EINVAL,
                    "a reader of a shared copy has none of its own to share, save or relay; give "
                    "those options to the owner");
    return fs_reader_open(name, settings, &replica->events, &replica->reader, error);
}

static int subscribe_to_share(const char *name, const fabsync_options *options,
                              fabsync_replica **replica)
{
    fabsync_replica *created = calloc(1, sizeof *created);
    if (created == NULL)
        return FAIL_NO_MEMORY(fs_last_error());
    fs_events_init(&created->events, &created->settings);
    struct error failure;
    if (start_reader(created, name, options, &failure) != 0) {
        destroy_reader(created);
        return fs_report(failure.code, &failure);
    }
    *replica = created;
    return 0;
}

int fabsync_subscribe(const char *source, const fabsync_options *options, fabsync_replica **replica)
{
    if (source == NULL || replica == NULL)
        return FAIL_NULL_ARGUMENT();
    *replica = NULL;
    if (fs_shared_source_name(source) != NULL)
        return subscribe_to_share(fs_shared_source_name(source), options, replica);
    struct error *error = fs_last_error();
    struct source_text parsed;
    int result = fs_source_parse(source, &parsed, error);
    if (result != 0)
        return result;
    const char *name = parsed.name;
    fabsync_replica *created = calloc(1, sizeof *created + strlen(name) + 1);
    if (created == NULL)
        return FAIL_NO_MEMORY(error);
    memcpy(created->name, name, strlen(name) + 1);

    struct error failure;
    if (fs_settings_make(options, &created->settings, &failure) != 0 ||
        fs_random(&created->id, &failure) != 0 || fs_wakeup_open(&created->wakeup, &failure) != 0) {
        fs_settings_free(&created->settings);
        free(created);
        return fs_report(failure.code, &failure);
    }
    initialise(created, &parsed.servers[0]);
    result = start(created, &parsed, &failure);
    if (result != 0) {
        fs_source_list_join(created->list);
        fs_relaying_end(created);
        fs_replica_close_folder(created);
        fs_sharing_finish(created);
        fs_replica_destroy(created);
        return fs_report(result, &failure);
    }
    *replica = created;
    return 0;
}

void fs_replica_stop(fabsync_replica *replica)
{
    atomic_store(&replica->stopped, true);
    fs_phase_set(&replica->phase, FABSYNC_STATE_STOPPED);
    fs_condition_broadcast(&replica->changed);
    saving_notify(replica->saving);
    fs_sharing_wake(replica);
    fs_wakeup_raise(&replica->wakeup);
    if (replica->relaying != NULL)
        fabsync_server_stop(replica->relaying->server);
}

void fabsync_replica_stop(fabsync_replica *replica)
{
    if (replica == NULL || settings_are_inherited(&replica->settings))
        return;
    if (replica->reader != NULL) {
        fs_reader_stop(replica->reader);
        return;
    }
    fs_lock(&replica->lock);
    fs_replica_stop(replica);
    fs_unlock(&replica->lock);
}

/* Returns true if no view is held. */
static bool end_threads(fabsync_replica *replica)
{
    fs_thread_join(&replica->thread);
    fs_source_list_join(replica->list);
    fs_events_join(&replica->events);
    fs_relaying_end(replica);
    fs_replica_close_folder(replica);
    fs_sharing_finish(replica);
    fs_lock(&replica->lock);
    replica->closed = true;
    bool unused = replica_view_count(replica) == 0;
    fs_unlock(&replica->lock);
    return unused;
}

void fabsync_replica_close(fabsync_replica *replica)
{
    if (replica == NULL || settings_are_inherited(&replica->settings))
        return;
    atomic_store(&replica->is_close_called, true);
    fabsync_replica_stop(replica);
    if (replica->reader != NULL ? fs_reader_close(replica->reader) : end_threads(replica))
        fs_replica_destroy(replica);
}

fabsync_events *fabsync_replica_events(fabsync_replica *replica)
{
    return replica != NULL ? &replica->events : NULL;
}
