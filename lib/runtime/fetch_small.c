/* Fetches small files of one folder with one request, and one wait for the disk. */
#include "runtime/fetch.h"

#include "files/batch.h"

/* From this many files on, flushing their whole file system is quicker than flushing each. */
#define VOLUME_FLUSH_COUNT 16

struct batch {
    struct hand *hand;
    struct task *tasks;
    size_t count;
    struct parcel parcels[RUN_LIMIT];
    struct partial partials[RUN_LIMIT]; /* open for those that are written and have not failed */
};

static int ask(struct batch *batch, struct error *error)
{
    struct hand *hand = batch->hand;
    uint8_t names[ASK_TAIL_LIMIT];
    struct writer writer = {names, sizeof names};
    for (size_t i = 0; i < batch->count; i++)
        write_bytes(&writer, batch->tasks[i].item->name, strlen(batch->tasks[i].item->name) + 1);
    struct query query = {
        .ask = {.ask.verb = VERB_BATCH, .tail = {names, sizeof names - writer.left}},
        .buffer = hand->chunks[0].bytes,
        .capacity = ANSWER_LIMIT,
    };
    fs_remote_submit(hand->fetch->remote, &query);
    int result = fs_hand_await(hand, &query, error);
    struct reader answer = {query.buffer, query.length};
    for (size_t i = 0; result == 0 && i < batch->count; i++) {
        struct parcel *parcel = &batch->parcels[i];
        result = fs_batch_read(&answer, parcel, error);
        parcel->is_there &= parcel->stamp.size <= hand->fetch->remote->settings.max_size;
    }
    return result;
}

static void give_up(struct batch *batch, size_t index, struct error *error)
{
    struct task *task = &batch->tasks[index];
    fs_partial_discard(batch->hand, task, &batch->partials[index]);
    fs_hand_finish(batch->hand, task, fs_fail_writing(batch->hand, task, error), error);
}

static void write_one(struct batch *batch, size_t index)
{
    const struct parcel *parcel = &batch->parcels[index];
    struct partial *partial = &batch->partials[index];
    struct error error;
    const struct task *task = &batch->tasks[index];
    partial->is_nameless =
        !task->has_old && fs_folder_make_nameless(&batch->hand->folder, task->leaf, &partial->file);
    int result = partial->is_nameless ? 0 : fs_partial_claim(batch->hand, task, partial, &error);
    if (result != 0)
        fs_hand_finish(batch->hand, task, result, &error);
    else if (fs_file_write(&partial->file, 0, parcel->bytes, parcel->stamp.size, &error) != 0 ||
             fs_partial_complete(partial, &parcel->stamp, &error) != 0)
        give_up(batch, index, &error);
}

static void flush(struct batch *batch)
{
    struct error error;
    /* Its failure may be that of anybody's file, so then each of these is asked. */
    if (fs_file_system.flushes_volumes && batch->count >= VOLUME_FLUSH_COUNT &&
        fs_folder_flush_volume(&batch->hand->folder, &error) == 0)
        return;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->partials[i].file.path != NULL)
            fs_file_start_flush(&batch->partials[i].file);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->partials[i].file.path != NULL &&
            fs_file_flush(&batch->partials[i].file, &error) != 0)
            give_up(batch, i, &error);
}

static void install_one(struct batch *batch, size_t index)
{
    struct task *task = &batch->tasks[index];
    struct error error;
    struct partial *partial = &batch->partials[index];
    if (partial->is_nameless) {
        /* If the name is taken after all, the file goes the longer way. */
        batch->parcels[index].is_there = fs_folder_give_name(&batch->hand->folder, &partial->file);
        batch->hand->has_new_names = true;
        fs_file_close(&partial->file);
    } else if (fs_partial_install(batch->hand, task, partial, &error) != 0) {
        give_up(batch, index, &error);
        return;
    }
    if (!batch->parcels[index].is_there)
        return;
    fs_hand_remember(batch->hand, task, &batch->parcels[index].stamp, true);
    fs_hand_count(batch->hand, task, task->item->listed.size);
    fs_hand_finish(batch->hand, task, FABSYNC_PROGRESS_SAVED, NULL);
}

void fs_fetch_small(struct hand *hand, struct task *tasks, size_t count)
{
    struct batch batch = {hand, tasks, count};
    struct error error;
    int result = ask(&batch, &error);
    for (size_t i = 0; i < count; i++) {
        if (result != 0)
            fs_hand_finish(hand, &tasks[i], result, &error);
        else if (batch.parcels[i].is_there)
            write_one(&batch, i);
    }
    if (result != 0)
        return;
    if (!fetch_has(hand->fetch, FABSYNC_FETCH_NO_FLUSH))
        flush(&batch);
    for (size_t i = 0; i < count; i++)
        if (batch.partials[i].file.path != NULL)
            install_one(&batch, i);
    for (size_t i = 0; i < count; i++)
        if (!batch.parcels[i].is_there)
            fs_fetch_large(hand, &tasks[i]);
}
