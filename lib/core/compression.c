/* LZ4 for the slots of a thin link. */
#include "core/compression.h"

#include <lz4.h>

/* Saving less than this share is not worth the other end's time. */
#define WORTHWHILE_SHARE 8
#define PAUSE_LIMIT 16

size_t fs_compress(struct compressor *compressor, uint8_t *bytes, size_t length, uint8_t *scratch)
{
    if (scratch == NULL)
        return 0;
    if (compressor->paused < compressor->pause) {
        compressor->paused++;
        return 0;
    }
    int shrunk = LZ4_compress_default((const char *)bytes, (char *)scratch, (int)length,
                                      (int)(length - length / WORTHWHILE_SHARE));
    compressor->paused = 0;
    compressor->pause = shrunk > 0 ? 0 : MIN(2 * compressor->pause + 1, PAUSE_LIMIT);
    if (shrunk <= 0)
        return 0;
    memcpy(bytes, scratch, (size_t)shrunk);
    return (size_t)shrunk;
}

void fs_compress_output(struct compressor *compressor, struct output *output, uint8_t *scratch)
{
    if (output->packed_frame.at == NULL)
        return;
    size_t length = fs_compress(compressor, output->slot, output->write.length, scratch);
    if (length == 0)
        return;
    output->write.length = length;
    SEND_FRAME(&output->packed_frame, FRAME_COMPRESSED, .packed = {length});
}

bool fs_expand(struct reader *bytes, size_t limit, uint8_t *scratch)
{
    assert(bytes->left <= limit);
    memcpy(scratch + limit, bytes->at, bytes->left);
    int length = LZ4_decompress_safe((const char *)scratch + limit, (char *)scratch,
                                     (int)bytes->left, (int)limit);
    *bytes = (struct reader){scratch, (size_t)MAX(length, 0)};
    return length > 0;
}
