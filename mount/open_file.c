/* Reads for a program, and ahead of it.
 *
 * A file that is read in order gets one of the volume's streams: a window of blocks that have been
 * requested. All other reads go straight to the server. */
#include "mount/open_file.h"

#include <stdlib.h>

#define STREAM_COUNT 8
#define BLOCK_SIZE CHUNK_SIZE
/* The window is never longer than what has been read in order, and begins only after this much. */
#define SHORTEST_RUN (512 * KIB)
#define FEWEST_BLOCKS_AHEAD 4
#define MOST_BLOCKS_AHEAD (IN_FLIGHT_LIMIT / 2)
/* Another file may take a stream that has not been used for this long. */
#define IDLE_TIME SECOND

struct block {
    struct list_node node;
    struct range range;
    enum {
        BLOCK_READING,
        BLOCK_CONFIRMING,
        BLOCK_DONE
    } state;
    struct file_request request; /* once it is done, its error is the block's */
    uint8_t chain[DIGEST_SIZE];
    uint8_t bytes[];
};

struct stream {
    /* Under the volume's lock. The owner changes only while there are no users. */
    const struct open_file *owner;
    size_t users;
    int64_t used_at;

    struct mutex lock; /* guards the rest, and is held while a read waits for a block */
    const struct open_file *filled_for;
    struct handle *handle;
    struct list blocks; /* with no gaps */
    struct list spare;  /* the most recently used last */
};

static struct block *block_at(struct list_node *node)
{
    return LIST_ITEM(node, struct block, node);
}

/* ---- Blocks ---- */

/* Waits for the block's request, and makes the next one that the block needs. */
static void await_block(struct call *call, const struct stream *stream, struct block *block)
{
    fabsync_file *file = stream->handle->file;
    struct file_request *request = &block->request;
    struct error error = {0};
    struct reading reading = {{block->range.start, block->range.start}};
    if (fs_remote_await(file->remote, request, call_deadline(call), &error) == 0 &&
        block->state == BLOCK_READING) {
        fs_reading_add(&reading, request);
        if (request->length != request->capacity)
            fs_error_set(&error, FABSYNC_EPROTOCOL, "the server sent less than was asked for");
    }
    if (error.code == 0 && reading.needs_confirming) {
        *request = fs_confirm_request(&reading, file, block->chain);
        fs_remote_submit(file->remote, request);
        block->state = BLOCK_CONFIRMING;
        return;
    }
    request->error = error;
    block->state = BLOCK_DONE;
}

/* A request that is withdrawn while the server may write to it can cost the connection, so this
 * waits for it. */
static void recycle_block(struct call *call, struct stream *stream, struct block *block)
{
    struct error ignored;
    if (block->state != BLOCK_DONE)
        fs_remote_await(call->volume->remote, &block->request,
                        call_deadline(&(struct call){call->volume, .tries_once = true}), &ignored);
    list_append(&stream->spare, &block->node);
}

static void drop_blocks(struct call *call, struct stream *stream)
{
    while (stream->blocks.last != NULL)
        recycle_block(call, stream, block_at(stream->blocks.last));
    handle_release(stream->handle);
    stream->handle = NULL;
}

static bool request_block(struct stream *stream, uint64_t start)
{
    struct block *block = block_at(stream->spare.last);
    if (block == NULL && (block = calloc(1, sizeof *block + BLOCK_SIZE)) == NULL)
        return false;
    fabsync_file *file = stream->handle->file;
    block->range = (struct range){start, MIN(start + BLOCK_SIZE, file->stamp.size)};
    block->state = BLOCK_READING;
    block->request = fs_chunk_request(file, block->range, block->bytes);
    fs_remote_submit(file->remote, &block->request);
    list_append(&stream->blocks, &block->node);
    return true;
}

/* ---- The window ---- */

static struct range window_of(const struct stream *stream)
{
    if (stream->blocks.count == 0)
        return (struct range){0};
    return (struct range){block_at(stream->blocks.first)->range.start,
                          block_at(stream->blocks.last)->range.end};
}

/* The kernel's own read-ahead may arrive a little out of order, so some of what has been read
 * stays. */
static void slide_window(struct call *call, struct stream *stream, struct range range,
                         uint64_t in_order)
{
    FOR_EACH_IN_LIST (block, &stream->blocks, struct block, node)
        if (block->range.end + BLOCK_SIZE / 2 <= range.start)
            recycle_block(call, stream, block);
    fabsync_remote *remote = call->volume->remote;
    uint64_t size = stream->handle->file->stamp.size;
    uint64_t next = stream->blocks.count > 0 ? window_of(stream).end : range.start;
    size_t depth = MIN(MAX(fs_remote_depth(remote), FEWEST_BLOCKS_AHEAD), MOST_BLOCKS_AHEAD);
    uint64_t end = MIN(range.end + MIN(in_order, depth * BLOCK_SIZE), size);
    while (next < end && request_block(stream, next))
        next += BLOCK_SIZE;
    /* Confirmations are asked for early, so that they are not waited for in turn. */
    FOR_EACH_IN_LIST (block, &stream->blocks, struct block, node)
        if (block->state == BLOCK_READING && fs_remote_is_done(remote, &block->request))
            await_block(call, stream, block);
}

/* Returns 0 where reading the range by itself may help, since that reconnects and waits. */
static int fail_block(struct call *call, struct stream *stream, struct version *version,
                      const struct block *block)
{
    call->error = block->request.error;
    int result = call->error.code;
    if (result == FABSYNC_ECHANGED)
        version_note_overwritten(version);
    drop_blocks(call, stream);
    return result == FABSYNC_ECHANGED || result == FABSYNC_ETIMEDOUT ? result : 0;
}

/* Leaves the pieces empty if the range has to be read by itself. */
static int read_window(struct call *call, struct stream *stream, const struct open_file *file,
                       struct range range, uint64_t in_order, struct reader pieces[2])
{
    struct range window = window_of(stream);
    if (stream->filled_for != file || stream->handle == NULL ||
        range.start > window.end + BLOCK_SIZE || range.end + 2 * BLOCK_SIZE < window.start ||
        range.end > stream->handle->file->stamp.size) {
        drop_blocks(call, stream);
        stream->filled_for = file;
        int result = version_acquire_handle(call, file->version, &stream->handle);
        if (result != 0)
            return result;
    }
    slide_window(call, stream, range, in_order);
    window = window_of(stream);
    if (range.start < window.start || range.end > window.end)
        return 0;
    size_t count = 0;
    FOR_EACH_IN_LIST (block, &stream->blocks, struct block, node) {
        struct range part = {MAX(range.start, block->range.start),
                             MIN(range.end, block->range.end)};
        if (part.start >= part.end)
            continue;
        while (block->state != BLOCK_DONE)
            await_block(call, stream, block);
        if (block->request.error.code != 0) {
            pieces[0] = (struct reader){0};
            return fail_block(call, stream, file->version, block);
        }
        pieces[count++] =
            (struct reader){block->bytes + (part.start - block->range.start), range_length(part)};
    }
    return 0;
}

/* ---- Sharing the streams ---- */

struct stream *streams_make(void)
{
    struct stream *streams = calloc(STREAM_COUNT, sizeof *streams);
    for (size_t i = 0; streams != NULL && i < STREAM_COUNT; i++)
        fs_mutex_init(&streams[i].lock);
    return streams;
}

void streams_free(struct stream *streams)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        FOR_EACH_IN_LIST (block, &streams[i].spare, struct block, node)
            free(block);
        fs_mutex_destroy(&streams[i].lock);
    }
    free(streams);
}

/* With the volume's lock held. The file's stream, or with `takes_one` any that is free or idle. */
static struct stream *use_stream(struct volume *volume, const struct open_file *file,
                                 bool takes_one)
{
    int64_t now = fs_now();
    struct stream *found = NULL;
    for (struct stream *each = volume->streams; each < volume->streams + STREAM_COUNT; each++)
        if (each->owner == file || (takes_one && found == NULL && each->users == 0 &&
                                    (each->owner == NULL || now - each->used_at > IDLE_TIME)))
            found = each;
    if (found != NULL) {
        found->owner = file;
        found->users++;
        found->used_at = now;
    }
    return found;
}

static void leave_stream(struct volume *volume, struct stream *stream, bool gives_it_up)
{
    fs_lock(&volume->lock);
    stream->users--;
    stream->owner = gives_it_up ? NULL : stream->owner;
    fs_unlock(&volume->lock);
}

/* ---- Open files ---- */

struct open_file *open_file_make(struct version *version)
{
    struct open_file *file = calloc(1, sizeof *file);
    if (file != NULL)
        file->version = version;
    return file;
}

void open_file_close(struct open_file *file)
{
    struct volume *volume = file->version->volume;
    fs_lock(&volume->lock);
    struct stream *stream = use_stream(volume, file, false);
    fs_unlock(&volume->lock);
    if (stream != NULL) {
        fs_lock(&stream->lock);
        drop_blocks(&(struct call){volume}, stream);
        fs_unlock(&stream->lock);
        leave_stream(volume, stream, true);
    }
    version_release(file->version);
    free(file);
}

/* With the volume's lock held. Neighbouring reads may have changed places. */
static uint64_t note_read(struct open_file *file, struct range range)
{
    uint64_t slack = 2 * range_length(range);
    bool is_in_order = range.start <= file->next + slack && file->next <= range.end + slack;
    file->in_order = (is_in_order ? file->in_order : 0) + range_length(range);
    file->next = is_in_order ? MAX(file->next, range.end) : range.end;
    return file->in_order - range_length(range);
}

static int read_alone(struct call *call, struct version *version, struct range range,
                      deliver_fn *deliver)
{
    uint8_t *bytes = malloc(range_length(range));
    int result =
        bytes != NULL ? version_read(call, version, range, bytes) : FAIL_NO_MEMORY(&call->error);
    if (result == 0)
        deliver(call->context, (struct reader[2]){{bytes, range_length(range)}});
    free(bytes);
    return result;
}

int open_file_read(struct call *call, struct open_file *file, struct range range,
                   deliver_fn *deliver)
{
    assert(range_length(range) > 0 && range_length(range) <= READ_LIMIT);
    struct volume *volume = call->volume;
    fs_lock(&volume->lock);
    volume->bytes_read += range_length(range);
    uint64_t in_order = note_read(file, range);
    struct stream *stream = in_order >= SHORTEST_RUN ? use_stream(volume, file, true) : NULL;
    fs_unlock(&volume->lock);
    if (stream == NULL)
        return read_alone(call, file->version, range, deliver);
    struct reader pieces[2] = {0};
    fs_lock(&stream->lock);
    int result = read_window(call, stream, file, range, in_order, pieces);
    if (pieces[0].at != NULL)
        deliver(call->context, pieces);
    fs_unlock(&stream->lock);
    leave_stream(volume, stream, false);
    return result != 0 || pieces[0].at != NULL ? result
                                               : read_alone(call, file->version, range, deliver);
}
