/* The threads of a client's further paths. Each has its own settings, with keys, and does not log.
 */
#include "net/client/outbound_bond.h"

#include <stdlib.h>

struct path_thread {
    struct thread thread;
    struct wakeup wakeup;
    struct settings settings;
    struct outbound_path path;
};

void fs_member_set_address(struct bond_member *member)
{
    struct outbound_bond *bond = member->bond;
    struct dialer *dialer = &member->path->dialer;
    const struct path_ends *ends =
        &bond->plan.paths[(bond->first_address + member_index(member)) % bond->plan.count];
    struct address_text peer = fs_address_text(&ends->server);
    dialer->target = ends->server;
    dialer->local = ends->local;
    dialer->keeps_host = member->path->settings->paths.choice != PATHS_COUNTED;
    fs_dialer_free(dialer);
    fs_lock(&bond->lock);
    if (strcmp(member->status.peer.text, peer.text) != 0) {
        member->status = (struct path_status){.peer = peer};
    }
    /* The last connection's end says nothing of this path. */
    if (member_index(member) > 0)
        member->status.error.code = 0;
    if (member->status.provider == NULL || member_index(member) > 0)
        fs_phase_set(&member->status.phase, FABSYNC_STATE_CONNECTING);
    fs_unlock(&bond->lock);
}

static bool has_ended(struct outbound_bond *bond, struct error *why)
{
    fs_lock(&bond->lock);
    bool has = bond->ending.code != 0;
    if (has)
        *why = bond->ending;
    fs_unlock(&bond->lock);
    return has;
}

static void run(void *argument)
{
    struct bond_member *member = argument;
    struct outbound_path *path = member->path;
    struct error why;
    while (!has_ended(member->bond, &why)) {
        int64_t deadline = NEVER;
        if (!fs_member_step(member, fs_now(), &deadline))
            fs_fabric_wait(&path->fabric, path->fabric != NULL, member->wakeup, deadline);
    }
    fs_member_leave(member, &why);
    fs_outbound_path_reset(path);
    fs_outbound_path_free(path);
}

static void destroy(struct path_thread *thread)
{
    fs_settings_free(&thread->settings);
    fs_wakeup_close(&thread->wakeup);
    free(thread);
}

static int start(struct outbound_bond *bond, size_t index, struct error *error)
{
    struct bond_member *member = &bond->members[index];
    struct path_thread *thread = calloc(1, sizeof *thread);
    if (thread == NULL)
        return FAIL_NO_MEMORY(error);
    if (fs_wakeup_open(&thread->wakeup, error) != 0) {
        free(thread);
        return error->code;
    }
    if (fs_settings_copy(&thread->settings, bond->members[0].path->settings, error) != 0)
        goto fail;
    thread->settings.log = NULL;
    fs_outbound_path_init(&thread->path, &thread->settings, &bond->plan.paths[0].server,
                          &thread->wakeup);
    member->path = &thread->path;
    member->wakeup = &thread->wakeup;
    member->counted_messages = 0;
    fs_member_set_address(member);
    if (fs_thread_start(&thread->thread, "fabsync-path", run, member, error) != 0)
        goto fail;
    bond->threads[index] = thread;
    return 0;

fail:
    destroy(thread);
    return error->code;
}

void fs_path_threads_start(struct outbound_bond *bond)
{
    fs_lock(&bond->lock);
    bond->member_count = bond->plan.count;
    fs_unlock(&bond->lock);
    for (size_t i = 1; i < bond->plan.count; i++) {
        struct error error;
        bond->members[i].bond = bond;
        if (start(bond, i, &error) != 0)
            fs_member_set_failure(&bond->members[i], &error);
    }
}

void fs_path_threads_stop(struct outbound_bond *bond, const struct error *why)
{
    fs_lock(&bond->lock);
    if (bond->ending.code == 0)
        bond->ending = *why;
    fs_unlock(&bond->lock);
    for (size_t i = 1; i < PATH_LIMIT; i++)
        if (bond->threads[i] != NULL)
            fs_wakeup_raise(&bond->threads[i]->wakeup);
    for (size_t i = 1; i < PATH_LIMIT; i++)
        if (bond->threads[i] != NULL)
            fs_thread_join(&bond->threads[i]->thread);
    /* Until then, one thread could still have woken another. */
    for (size_t i = 1; i < PATH_LIMIT; i++) {
        if (bond->threads[i] != NULL)
            destroy(bond->threads[i]);
        bond->threads[i] = NULL;
    }
}
