/* fabsync_promote(): turns a replica's copy into a dataset.
 *
 * The replica's lock is held throughout. So no update is acknowledged that the dataset lacks, and
 * after a failure the replica has missed nothing. */
#include "replica/replica.h"

#include "publish/replication_service.h"

static int check_promotable(fabsync_replica *replica)
{
    struct store *store = &replica->store;
    if (atomic_load(&replica->stopped))
        return FAIL_CALL(FABSYNC_ECLOSED, "the replica was stopped or promoted already");
    if (!store_has_version(store))
        return FAIL_CALL(FABSYNC_ENOENT,
                         "the replica of \"%.200s\" has no version to promote yet; wait for one "
                         "with fabsync_acquire()",
                         replica->name);
    if (replica_view_count(replica) > 0)
        return FAIL_CALL(FABSYNC_EHELD,
                         "%zu views of \"%.200s\" are held; release them before you promote",
                         replica_view_count(replica), replica->name);
    return 0;
}

static int withdraw_from_readers(fabsync_replica *replica)
{
    if (replica->sharing == NULL || fs_owner_withdraw(&replica->sharing->owner))
        return 0;
    return FAIL_CALL(FABSYNC_EHELD,
                     "a reader of shared:%s holds a view; promote again once it is released",
                     replica->settings.share);
}

/* It cannot fail, and cannot be undone. It resumes the replica's saving, as the dataset's. */
static void hand_over(fabsync_replica *replica, fabsync_dataset *dataset)
{
    struct store *store = &replica->store;
    struct publisher *publisher = &dataset->publisher;
    /* A restored copy may not be what other replicas have under the same number. */
    if (!store->shown.unconfirmed)
        fs_publisher_set_origin(publisher, store->shown.epoch, store->shown.version, fs_now());
    dataset->serial_base = store->shown.serial;
    fs_prefault_thread_forget(&replica->prefault_thread);
    dataset->promoted = fs_store_promote(store, (struct term){publisher->term, publisher->epoch});
    replica->saving = NULL;
    if (replica->sharing != NULL)
        fs_owner_unshare(&replica->sharing->owner);
    fs_replica_stop(replica);
    fs_dataset_offer(dataset);
}

static int promote(fabsync_replica *replica, fabsync_server *server, uint64_t term,
                   struct publication *publication, fabsync_dataset **dataset)
{
    struct store *store = &replica->store;
    if (check_promotable(replica) != 0 ||
        fs_fence_next_number(&store->fence, term, &term, fs_last_error()) != 0 ||
        withdraw_from_readers(replica) != 0)
        return fs_last_error()->code;
    while (!store_is_settled(store))
        fs_replica_help_apply(replica);
    *publication = (struct publication){replica->name, store->image.bytes, store->shown.size, term,
                                        .saving = replica->saving};
    int result =
        fs_dataset_reserve(server_context(server, &fs_replication_service), publication, dataset);
    if (result == 0)
        hand_over(replica, *dataset);
    else if (replica->sharing != NULL)
        fs_owner_resume(&replica->sharing->owner);
    return result;
}

int fabsync_promote(fabsync_replica *replica, fabsync_server *server, uint64_t term, void **data,
                    size_t *size, fabsync_dataset **dataset)
{
    if (replica == NULL || server == NULL || data == NULL || size == NULL || dataset == NULL)
        return FAIL_NULL_ARGUMENT();
    *data = NULL;
    *size = 0;
    *dataset = NULL;
    if (settings_are_inherited(&replica->settings) || settings_are_inherited(&server->settings))
        return FAIL_INHERITED();
    if (replica->reader != NULL)
        return FAIL_CALL(FABSYNC_ENOTSUP,
                         "a reader of a shared copy cannot be promoted; promote its owner");
    fs_lock(&replica->term_lock);
    struct saving *saving = replica->saving;
    if (saving != NULL)
        fs_saving_pause(saving);
    fs_lock(&replica->lock);
    struct publication publication = {0};
    int result = promote(replica, server, term, &publication, dataset);
    fs_unlock(&replica->lock);
    if (result != 0 && saving != NULL)
        fs_saving_resume(saving, NULL);
    if (result == 0) {
        fs_sharing_finish(replica);
        fs_sharing_close(replica);
    }
    fs_unlock(&replica->term_lock);
    if (result != 0)
        return result;
    *data = publication.data;
    *size = publication.size;
    return 0;
}
