/* A dataset that proves itself whole. Its numbers are little-endian, for tests across platforms. */
#include "checked_data.h"

#include "random.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define HEADER 16

/* Of the blocks that the range touches. */
static uint64_t sum_blocks(const uint8_t *bytes, size_t size, size_t start, size_t end)
{
    uint64_t sum = 0;
    for (size_t at = start - start % BLOCK; at < end; at += BLOCK)
        sum += XXH3_64bits_withSeed(bytes + at, size - at < BLOCK ? size - at : BLOCK, at);
    return sum;
}

static void make_header(uint8_t *header, uint64_t version, uint64_t checksum)
{
    for (int i = 0; i < 8; i++) {
        header[i] = (uint8_t)(version >> 8 * i);
        header[8 + i] = (uint8_t)(checksum >> 8 * i);
    }
}

static void seal_buffer(struct checked_data *data)
{
    data->checksum = sum_blocks(data->bytes, data->size, BLOCK, data->size);
    make_header(data->bytes, ++data->version, data->checksum);
}

int checked_publish(struct checked_data *data, fabsync_server *server, const char *name,
                    size_t size, uint64_t seed)
{
    *data =
        (struct checked_data){.bytes = malloc(size + ROOM_TO_GROW), .size = size, .random = seed};
    if (data->bytes == NULL)
        return FABSYNC_ENOMEM;
    random_fill(&data->random, data->bytes, size);
    seal_buffer(data);
    return fabsync_publish(server, name, data->bytes, size, &data->dataset);
}

int checked_promote(struct checked_data *data, fabsync_replica *replica, fabsync_server *server,
                    uint64_t term)
{
    void *bytes;
    *data = (struct checked_data){.version = 1, .random = 1, .is_promoted = true};
    int result = fabsync_promote(replica, server, term, &bytes, &data->size, &data->dataset);
    data->bytes = bytes;
    data->checksum = sum_blocks(data->bytes, data->size, BLOCK, data->size);
    return result;
}

void checked_free(struct checked_data *data)
{
    if (!data->is_promoted)
        free(data->bytes);
    *data = (struct checked_data){0};
}

/* Quick, so that this writer outruns any link. */
static void fill(struct checked_data *data, uint8_t *bytes, size_t length)
{
    size_t filled = length < BLOCK ? length : BLOCK - 1;
    random_fill(&data->random, bytes, filled);
    for (size_t step; filled < length; filled += step) {
        step = filled < length - filled ? filled : length - filled;
        memcpy(bytes + filled, bytes, step);
    }
}

static int overwrite(struct checked_data *data, size_t offset, size_t length, bool with_zeros)
{
    size_t end = offset + length < data->size ? offset + length : data->size;
    offset = offset > BLOCK ? offset : BLOCK;
    int result = offset < end ? fabsync_will_write(data->dataset, offset, end - offset) : 0;
    if (result != 0 || offset >= end)
        return result;
    data->checksum -= sum_blocks(data->bytes, data->size, offset, end);
    if (with_zeros)
        memset(data->bytes + offset, 0, end - offset);
    else
        fill(data, data->bytes + offset, end - offset);
    data->checksum += sum_blocks(data->bytes, data->size, offset, end);
    return 0;
}

int checked_change(struct checked_data *data, size_t offset, size_t length)
{
    return overwrite(data, offset, length, false);
}

int checked_clear(struct checked_data *data, size_t offset, size_t length)
{
    return overwrite(data, offset, length, true);
}

int checked_resize_in_place(struct checked_data *data, size_t size)
{
    size_t common = size < data->size ? size : data->size;
    int result = fabsync_resize(data->dataset, size);
    if (result != 0)
        return result;
    data->checksum -= sum_blocks(data->bytes, data->size, common - 1, data->size);
    random_fill(&data->random, data->bytes + common, size - common);
    data->size = size;
    data->checksum += sum_blocks(data->bytes, size, common - 1, size);
    return 0;
}

int checked_change_anywhere(struct checked_data *data, size_t length)
{
    return checked_change(data, random_between(&data->random, BLOCK, data->size - length), length);
}

int checked_commit(struct checked_data *data)
{
    uint8_t header[HEADER];
    make_header(header, data->version + 1, data->checksum);
    int result = fabsync_write(data->dataset, 0, header, sizeof header);
    if (result == 0 && data->before_commit != NULL)
        data->before_commit(data, data->version + 1);
    return result != 0 ? result : fabsync_commit(data->dataset, &data->version);
}

/* Takes over `bytes`. */
static int replace(struct checked_data *data, uint8_t *bytes, size_t size)
{
    struct checked_data old = *data;
    data->bytes = bytes;
    data->size = size;
    seal_buffer(data);
    if (data->before_commit != NULL)
        data->before_commit(data, data->version);
    int result = fabsync_replace(data->dataset, bytes, size, &data->version);
    data->is_promoted = false;
    if (result == 0) {
        checked_free(&old);
        return 0;
    }
    free(bytes);
    *data = old;
    return result;
}

int checked_resize(struct checked_data *data, size_t size)
{
    size_t common = size < data->size ? size : data->size;
    uint8_t *bytes = malloc(size + ROOM_TO_GROW);
    if (bytes == NULL)
        return FABSYNC_ENOMEM;
    memcpy(bytes, data->bytes, common);
    random_fill(&data->random, bytes + common, size - common);
    return replace(data, bytes, size);
}

int checked_rotate(struct checked_data *data, size_t length, size_t added)
{
    size_t middle = data->size - length;
    uint8_t *bytes = malloc(data->size + added + ROOM_TO_GROW);
    if (bytes == NULL)
        return FABSYNC_ENOMEM;
    memcpy(bytes, data->bytes, BLOCK);
    memcpy(bytes + BLOCK, data->bytes + BLOCK + length, middle - BLOCK);
    random_fill(&data->random, bytes + middle, added);
    memcpy(bytes + middle + added, data->bytes + BLOCK, length);
    return replace(data, bytes, data->size + added);
}

bool is_whole(const fabsync_view *view, uint64_t *checksum)
{
    uint8_t header[HEADER];
    *checksum = sum_blocks(view->data, view->size, BLOCK, view->size);
    make_header(header, view->version, *checksum);
    size_t from = view->term != 0 ? 8 : 0;
    return view->size >= BLOCK &&
           memcmp(header + from, (const uint8_t *)view->data + from, sizeof header - from) == 0;
}
