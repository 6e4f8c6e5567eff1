/* Finds a dataset, and takes the locks around the core's snapshot of it. */
#include "publish/snapshot_reader.h"

#include "os/pause.h"

#define COMMIT_WAIT SECOND

struct dataset_stamp fs_dataset_stamp(const fabsync_dataset *dataset)
{
    const struct publisher *publisher = &dataset->publisher;
    return (struct dataset_stamp){publisher->size, fs_wall_time_of(publisher->committed_at),
                                  publisher->epoch, publisher->version};
}

static void detach(struct snapshot_reader *reader, fabsync_dataset *dataset)
{
    fs_snapshot_drop(&reader->snapshot, &dataset->publisher);
    list_remove(&reader->node);
}

void fs_snapshot_readers_detach(fabsync_dataset *dataset)
{
    fs_lock(&dataset->lock);
    FOR_EACH_IN_LIST (reader, &dataset->snapshot_readers, struct snapshot_reader, node) {
        detach(reader, dataset);
        reader->dataset = NULL;
    }
    fs_unlock(&dataset->lock);
}

/* Returns the dataset locked, or NULL if it has been unpublished. */
static fabsync_dataset *lock_dataset(const struct snapshot_reader *reader)
{
    fs_lock(&reader->table->lock);
    fabsync_dataset *dataset = reader->dataset;
    if (dataset != NULL)
        fs_lock(&dataset->lock);
    fs_unlock(&reader->table->lock);
    return dataset;
}

/* Returns false if there is no such dataset. */
static bool attach(struct snapshot_reader *reader, struct dataset_table *table, const char *name)
{
    fs_lock(&table->lock);
    fabsync_dataset *dataset = fs_dataset_find(table, name, strlen(name));
    *reader = (struct snapshot_reader){.table = table, .dataset = dataset};
    if (dataset != NULL) {
        fs_lock(&dataset->lock);
        reader->stamp.epoch = dataset->publisher.epoch;
        list_append(&dataset->snapshot_readers, &reader->node);
        fs_snapshot_take(&reader->snapshot, &dataset->publisher);
        fs_unlock(&dataset->lock);
    }
    fs_unlock(&table->lock);
    return dataset != NULL;
}

/* Returns false while the snapshot has no version. */
static bool fill_stamp(struct snapshot_reader *reader)
{
    fabsync_dataset *dataset = lock_dataset(reader);
    reader->stamp.version = reader->snapshot.version;
    reader->stamp.size = reader->snapshot.size;
    reader->stamp.modified_ns = fs_wall_time_of(reader->snapshot.committed_at);
    if (dataset != NULL)
        fs_unlock(&dataset->lock);
    return reader->stamp.version != 0;
}

int fs_snapshot_reader_open(struct snapshot_reader *reader, struct dataset_table *table,
                            const char *name, const atomic_bool *abandoned, struct error *error)
{
    if (!attach(reader, table, name))
        return FABSYNC_ENOENT;
    for (int64_t end = fs_now() + COMMIT_WAIT; !fill_stamp(reader);) {
        if (fs_now() >= end || !pause_for(MILLISECOND, abandoned)) {
            fs_snapshot_reader_close(reader);
            return FAIL(error, FABSYNC_EBUSY, "%.200s is being written: it has uncommitted writes",
                        name);
        }
    }
    return 0;
}

void fs_snapshot_reader_close(struct snapshot_reader *reader)
{
    fabsync_dataset *dataset = lock_dataset(reader);
    if (dataset == NULL)
        return;
    detach(reader, dataset);
    fs_unlock(&dataset->lock);
}

static int read_locked(const struct snapshot *snapshot, const fabsync_dataset *dataset,
                       struct range range, uint8_t *bytes, struct error *error)
{
    /* A stopped dataset saves no old bytes any more, so its buffer may hold anything. */
    if (dataset_is_stopped(dataset))
        return FAIL(error, FABSYNC_ECONNECTION, "the server was stopped");
    if (snapshot->state == SNAPSHOT_DROPPED)
        return FAIL(error, FABSYNC_ECHANGED,
                    "more of %.200s changed while it was read than the server's budget holds; "
                    "subscribe to it, or raise the budget",
                    dataset->name);
    fs_snapshot_read(snapshot, &dataset->publisher, range, bytes);
    return 0;
}

int fs_snapshot_reader_read(struct snapshot_reader *reader, struct range range, uint8_t *bytes,
                            struct error *error)
{
    fabsync_dataset *dataset = lock_dataset(reader);
    if (dataset == NULL)
        return FAIL(error, FABSYNC_ECHANGED, "the dataset was unpublished while it was read");
    int result = read_locked(&reader->snapshot, dataset, range, bytes, error);
    fs_unlock(&dataset->lock);
    return result;
}
