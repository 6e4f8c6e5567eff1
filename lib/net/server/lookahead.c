/* Prepares a path's outputs one ahead of those that it sends. */
#include "net/server/lookahead.h"

#include "net/server/shared_job.h"

#include <stdlib.h>

/* A shorter slot is finished in less time than another thread takes to wake. */
#define SHORTEST_SHARED (256 * KIB)

struct prepared {
    struct shared_job job;
    struct inbound *inbound;
    struct compressor compressor;
    struct output output;
    uint8_t frames[MESSAGE_ROOM];
};

struct lookahead {
    struct prepared each[SOURCE_SLOTS]; /* by their number */
    uint64_t prepared_count;
    uint64_t sent_count;
};

static bool is_much_work(const struct inbound *inbound, const struct output *output)
{
    bool is_compressed =
        inbound_has_feature(inbound, FEATURE_COMPRESS) && output->packed_frame.at != NULL;
    return is_compressed || (output->unfinished != NULL && output->write.length >= SHORTEST_SHARED);
}

static void finish(struct shared_job *job, struct server_thread *thread)
{
    struct prepared *prepared = CONTAINER_OF(job, struct prepared, job);
    fs_inbound_finish(prepared->inbound, prepared->inbound->service, &prepared->output,
                      &prepared->compressor, thread);
}

/* Without memory for it, the path goes on as before. */
void fs_lookahead_consider(struct inbound_path *path, const struct output *output)
{
    if (output->write.length < SHORTEST_SHARED || !is_much_work(path->inbound, output))
        return;
    path->lookahead = malloc(sizeof *path->lookahead);
    if (path->lookahead == NULL)
        return;
    path->lookahead->prepared_count = path->lookahead->sent_count = 0;
    for (size_t i = 0; i < SOURCE_SLOTS; i++) {
        path->lookahead->each[i].job = (struct shared_job){finish, &path->task};
        path->lookahead->each[i].compressor = path->compressor;
    }
}

/* Counting from the oldest. NULL if there are not that many. */
static struct prepared *unsent(struct lookahead *lookahead, uint64_t index)
{
    uint64_t number = lookahead->sent_count + index;
    return number < lookahead->prepared_count ? &lookahead->each[number % SOURCE_SLOTS] : NULL;
}

void fs_lookahead_end(struct inbound_path *path)
{
    struct lookahead *lookahead = path->lookahead;
    if (lookahead == NULL)
        return;
    for (size_t i = 0; i < SOURCE_SLOTS; i++)
        fs_shared_job_await(path->thread, &lookahead->each[i].job);
    path->compressor = lookahead->each[0].compressor;
    path->lookahead = NULL;
    free(lookahead);
}

/* Returns as the service does, and sets `*added` if that has put something out. */
static int prepare(struct inbound_path *path, struct opportunity *opportunity,
                   struct prepared **added, struct error *error)
{
    struct inbound *inbound = path->inbound;
    struct prepared *next = &path->lookahead->each[path->lookahead->prepared_count % SOURCE_SLOTS];
    size_t slot_size;
    uint8_t *slot = fs_link_reserve_slot(path->link, &slot_size);
    if (slot != NULL) {
        next->output = (struct output){
            {next->frames, sizeof next->frames}, slot, slot_size, fs_link_in_flight(path->link)};
        opportunity->output = &next->output;
    }
    fs_lock(&inbound->lock);
    int result = fs_inbound_offer(path, opportunity, error);
    fs_unlock(&inbound->lock);
    if (slot == NULL)
        return result;
    if (result < 0 ||
        (next->output.message.at == next->frames && next->output.unfinished == NULL)) {
        fs_link_return_slot(path->link, slot);
        return result;
    }
    next->inbound = inbound;
    path->lookahead->prepared_count++;
    *added = next;
    return result;
}

static void send_oldest(struct inbound_path *path, struct writer frames, int64_t now)
{
    const struct prepared *prepared = unsent(path->lookahead, 0);
    const struct output *output = &prepared->output;
    fs_link_return_slot(path->link, output->slot);
    fs_link_post_write(path->link, &output->write);
    write_bytes(&frames, prepared->frames, sizeof prepared->frames - output->message.left);
    fs_link_send(path->link, frames, now);
    path->lookahead->sent_count++;
}

int fs_lookahead_send(struct inbound_path *path, struct opportunity *opportunity,
                      struct error *error)
{
    struct prepared *due = unsent(path->lookahead, 0);
    struct prepared *added = NULL;
    struct writer frames;
    int result = prepare(path, opportunity, &added, error);
    if (result < 0)
        return result;
    bool may_send =
        due != NULL && fs_link_may_write(path->link) && fs_link_compose(path->link, &frames);
    bool is_shared = added != NULL && may_send && is_much_work(path->inbound, &added->output) &&
                     fs_shared_job_submit(path->thread, &added->job);
    if (added != NULL && !is_shared)
        finish(&added->job, path->thread);
    bool sends = due != NULL && fs_shared_job_complete(path->thread, &due->job) && may_send;
    if (sends)
        send_oldest(path, frames, opportunity->now);
    if (opportunity->output != NULL && unsent(path->lookahead, 0) == NULL)
        fs_lookahead_end(path);
    if (result > 0 || added != NULL || sends)
        return 1;
    /* The writer may be waiting for the newer one's read, so it is not left in the queue. */
    struct prepared *newer = path->lookahead != NULL ? unsent(path->lookahead, 1) : NULL;
    if (newer != NULL)
        fs_shared_job_complete(path->thread, &newer->job);
    return 0;
}
