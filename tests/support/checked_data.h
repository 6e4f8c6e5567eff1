/* A dataset that proves itself whole: its first block holds its version and a checksum of all the
 * other blocks, which the writer keeps up to date at the cost of the change alone. */
#ifndef FABSYNC_TESTS_CHECKED_DATA_H
#define FABSYNC_TESTS_CHECKED_DATA_H

#include <fabsync.h>

#include <stdbool.h>

#define BLOCK ((size_t)4096)
/* Each buffer has this much room beyond its first size. */
#define ROOM_TO_GROW ((size_t)1 << 20)

struct checked_data {
    fabsync_dataset *dataset;
    uint8_t *bytes;
    size_t size; /* at least two blocks */
    uint64_t checksum;
    uint64_t version;
    uint64_t random;
    bool is_promoted; /* so the bytes are the library's */
    /* If set, it is called with the bytes of each new version before any replica can have them. */
    void (*before_commit)(const struct checked_data *data, uint64_t version);
};

/* The same seed and size give the same bytes. These return fabsync's codes. */
int checked_publish(struct checked_data *data, fabsync_server *server, const char *name,
                    size_t size, uint64_t seed);
int checked_promote(struct checked_data *data, fabsync_replica *replica, fabsync_server *server,
                    uint64_t term);
/* Once it is unpublished. */
void checked_free(struct checked_data *data);
/* Changes every byte of the range, which is clipped to what follows the first block. */
int checked_change(struct checked_data *data, size_t offset, size_t length);
int checked_change_anywhere(struct checked_data *data, size_t length);
/* Makes the range zeros, clipped likewise. */
int checked_clear(struct checked_data *data, size_t offset, size_t length);
/* Adds or cuts off bytes at the end, with fabsync_resize(). */
int checked_resize_in_place(struct checked_data *data, size_t size);
int checked_commit(struct checked_data *data);
/* These two commit another buffer. The second puts `length` bytes from behind the first block at
 * the end, after `added` new ones. */
int checked_resize(struct checked_data *data, size_t size);
int checked_rotate(struct checked_data *data, size_t length, size_t added);

/* Also gives the checksum. A promotion and a repair make a version without a new header, so with a
 * term the header may have another number. */
bool is_whole(const fabsync_view *view, uint64_t *checksum);

#endif
