/* LZ4 for the slots of a thin link. */
#ifndef FABSYNC_CORE_COMPRESSION_H
#define FABSYNC_CORE_COMPRESSION_H

#include "core/output.h"

/* Start it zeroed. After a slot that does not shrink, it lets more and more pass untried. */
struct compressor {
    unsigned pause;
    unsigned paused;
};

/* Shrinks `bytes` in place, by way of as much `scratch`. Returns their new length, or 0 if they are
 * as they were, which they are without `scratch`. */
size_t fs_compress(struct compressor *compressor, uint8_t *bytes, size_t length, uint8_t *scratch);
/* The same for an output's packed slot, if it has one. It needs no lock. */
void fs_compress_output(struct compressor *compressor, struct output *output, uint8_t *scratch);
/* Expands bytes that a peer may still be changing, by way of twice `limit` bytes of `scratch`. */
bool fs_expand(struct reader *bytes, size_t limit, uint8_t *scratch);

#endif
