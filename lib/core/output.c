/* Chooses how packed records travel. */
#include "core/output.h"

struct writer fs_output_pack(const struct output *output, const struct remote_ring *ring)
{
    return (struct writer){output->slot,
                           ring->free > 0 ? MIN(output->slot_size, ring->slot_size) : 0};
}

void fs_output_send_packed(struct output *output, struct remote_ring *ring, struct writer packed)
{
    size_t length = (size_t)(packed.at - output->slot);
    if (length == 0)
        return;
    if (length + CONTROL_ROOM <= output->message.left) {
        SEND_FRAME(&output->message, FRAME_INLINE, .tail = {output->slot, length});
        return;
    }
    fs_output_write_slot(output, ring, length);
    output->packed_frame = output->message;
    SEND_FRAME(&output->message, FRAME_PACKED, .packed = {length});
}

void fs_output_write_slot(struct output *output, struct remote_ring *ring, size_t length)
{
    assert(ring->free > 0 && output->write.length == 0);
    output->write.source = output->slot;
    output->write.length = length;
    output->write.target = ring->grant;
    output->write.target.address += ring->next * ring->slot_size;
    ring->next = (ring->next + 1) % ring->slot_count;
    ring->free--;
}
