/* A relay's state machine for one follower. */
#include "core/relay.h"

int fs_relay_open(struct relay *relay, const struct frame *tap, uint64_t epoch, struct error *error)
{
    if (epoch == 0 || tap->tap.epoch != epoch)
        return FAIL(error, FABSYNC_ENOENT,
                    "no replica of that dataset relays here; check the `relay` option's address");
    if (tap->tap.slot_count == 0)
        return fs_frame_reject(tap, "its ring is too small", error);
    relay->ring = (struct remote_ring){.grant = {tap->tap.ring_address, tap->tap.ring_key},
                                       .slot_size = tap->tap.slot_size,
                                       .slot_count = tap->tap.slot_count};
    relay->epoch = epoch;
    relay->is_accepted = false;
    relay->asked = relay->answered = 0;
    return 0;
}

int fs_relay_receive(struct relay *relay, const struct frame *frame, struct error *error)
{
    if (frame->type != FRAME_PULL)
        return fs_frame_reject(frame, "a follower does not send that", error);
    struct range_list *list = &relay->pulls[relay->asked % PULL_LIMIT];
    if (relay->asked - relay->answered == PULL_LIMIT ||
        !fs_range_list_read(list, frame->tail, UINT64_MAX, relay->ring.slot_size) ||
        list->count == 0)
        return fs_frame_reject(frame, "it asks for too much, or for nothing", error);
    relay->asked++;
    return 0;
}

void fs_relay_output(struct relay *relay, const struct store *store, struct patch_index *index,
                     struct output *output)
{
    if (!relay_has_output(relay))
        return;
    /* A follower pulls only when it has a slot free. */
    relay->ring.free = 1;
    if (!relay->is_accepted) {
        fs_output_write_probe(output, &relay->ring, relay->epoch);
        SEND_FRAME(&output->message, FRAME_ACCEPT, .accept = {relay->epoch});
        relay->is_accepted = true;
        return;
    }
    const struct range_list *list = &relay->pulls[relay->answered++ % PULL_LIMIT];
    bool has_them =
        list->bytes <= output->slot_size && fs_patch_index_read(index, store, list, output->slot);
    if (has_them)
        fs_output_write_slot(output, &relay->ring, list->bytes);
    SEND_FRAME(&output->message, FRAME_PULLED, .pulled = {has_them ? list->bytes : 0});
}
