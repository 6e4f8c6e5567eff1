/* Moves a replica's connection to the source that has been chosen. A new term goes to the state
 * folder first, so that no restart can undo the move. */
#include "replica/replica.h"

#define TERM_SAVE_RETRY (500 * MILLISECOND)

static int save_term(fabsync_replica *replica, struct term highest)
{
    struct error error;
    fs_lock(&replica->term_lock);
    struct saving *saving = replica->saving;
    int result = saving != NULL ? fs_saving_record_term(saving, highest, &error) : 0;
    if (result != 0)
        fs_saving_report(saving,
                         replica->list != NULL ? "the replica follows no publisher"
                                               : "a restart would forget the term",
                         &error);
    fs_unlock(&replica->term_lock);
    if (result != 0 && replica->list != NULL) {
        fs_lock(&replica->lock);
        replica->error = error;
        fs_unlock(&replica->lock);
    }
    return result;
}

static void leave_source(fabsync_replica *replica)
{
    static const struct error why = {FABSYNC_ECLOSED,
                                     "it is no longer the publisher that the replica follows"};
    fs_outbound_disconnect(&replica->outbound, &why);
    replica->followed = NO_SOURCE;
}

static void dial_source(fabsync_replica *replica, size_t index, uint64_t term)
{
    const struct address *address = &replica->list->watches[index].address;
    fs_outbound_set_server(&replica->outbound, address);
    replica->followed = index;
    replica->followed_term = term;
    fs_lock(&replica->lock);
    replica->server = fs_address_text(address);
    replica->error.code = 0;
    fs_unlock(&replica->lock);
}

static void act_on_change(fabsync_replica *replica)
{
    struct source_list *list = replica->list;
    fs_lock(&replica->lock);
    struct term highest = replica->store.fence.highest;
    bool is_stopped = atomic_load(&replica->stopped);
    size_t chosen = list != NULL ? list->sources.chosen : 0;
    fs_unlock(&replica->lock);
    /* The replica's own connection may have raised the fence. */
    if (list != NULL)
        fs_wakeup_raise(&list->wakeup);
    if (is_stopped)
        return;
    if (list != NULL && replica->followed != NO_SOURCE &&
        (chosen != replica->followed || highest.number != replica->followed_term))
        leave_source(replica);
    bool is_saved = save_term(replica, highest) == 0;
    replica->next_term_save = is_saved || list == NULL ? NEVER : fs_now() + TERM_SAVE_RETRY;
    if (is_saved && replica->followed == NO_SOURCE && chosen != NO_SOURCE)
        dial_source(replica, chosen, highest.number);
}

bool fs_replica_follow(fabsync_replica *replica, int64_t now, int64_t *deadline)
{
    bool has_changed =
        atomic_load(&replica->has_term_change) && atomic_exchange(&replica->has_term_change, false);
    if (has_changed || now >= replica->next_term_save)
        act_on_change(replica);
    *deadline = MIN(*deadline, replica->next_term_save);
    return replica->followed != NO_SOURCE;
}
