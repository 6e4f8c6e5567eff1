/* A link is an endpoint with flow control and heartbeats. It owns the buffers, never sends a
 * message that the peer has no receive for, and notices a silent peer. It belongs to its fabric's
 * thread. */
#ifndef FABSYNC_FABRIC_LINK_H
#define FABSYNC_FABRIC_LINK_H

#include "base/bytes.h"
#include "fabric/endpoint.h"

#define MESSAGE_SIZE (8 * KIB)
#define LARGEST_PACKET (4 * KIB) /* the payload, on InfiniBand and RoCE */
#define SLOT_SIZE MIB
#define RING_SLOTS 3
#define SOURCE_SLOTS 2
/* The frames of one message. The rest is for the link's header, its own frames and the seal. */
#define MESSAGE_ROOM (MESSAGE_SIZE - 132)

/* A listener's links write, from slots of their own. A link that dials is written to, and has a
 * ring of slots for that. */
struct link;

/* Accepts the listener's oldest request, or dials. `timeout` is for connecting and for silence. */
int fs_link_open(struct fabric *fabric, int64_t timeout, struct link **opened, struct error *error);
/* Fails if an accepted link could not register its slots. It can still send the peer that error. */
int fs_link_check(const struct link *link, struct error *error);
/* Checks that a link could be accepted on that adapter, by acquiring and freeing its resources. It
 * sends nothing. */
int fs_link_check_adapter(const struct provider *provider, const struct address *adapter,
                          struct error *error);
/* On return nothing that was given to the link is touched any more. */
void fs_link_close(struct link *link);

struct endpoint *fs_link_endpoint(const struct link *link);

struct link_secrets {
    const uint8_t *outgoing;
    const uint8_t *incoming;
    const uint8_t *bulk; /* NULL leaves writes in the clear */
};

/* From now on, all that is sent is sealed and all that is taken has been checked. */
int fs_link_protect(struct link *link, const struct link_secrets *secrets, struct error *error);
/* Whether a seal failed or one of the link's own frames was bad. Nothing passes after that, and
 * fs_link_tend() gives the cause. */
bool fs_link_protection_failed(const struct link *link);

/* Lets the peer write to the ring: for a link that dials, once it trusts that peer. */
int fs_link_open_ring(struct link *link, struct error *error);
/* Where a write can be read, once a message that was sent after it has been taken. */
const uint8_t *fs_link_ring(const struct link *link, struct grant *grant);
/* Lets the peer write to other memory. NULL if that cannot be done, or not safely. */
struct region *fs_link_grant(struct link *link, void *bytes, size_t length, struct grant *grant);

/* Bytes of messages both ways, and of writes from here. */
uint64_t fs_link_bytes(const struct link *link);
/* Bytes of the bounced writes that have come. */
uint64_t fs_link_bounced_bytes(const struct link *link);

/* The next message, which lasts until the next call. */
bool fs_link_receive(struct link *link, int64_t now, struct reader *message);

/* Room for a message, if one may be sent now. Nothing is used up until it is sent. It must be a row
 * of frames: see link_length.c. */
bool fs_link_compose(struct link *link, struct writer *message);
/* Sends what was written, and returns false if that is nothing. */
bool fs_link_send(struct link *link, struct writer message, int64_t now);

/* A free slot, if a write and a message may follow now; else NULL. No write is longer than `size`.
 */
uint8_t *fs_link_slot(struct link *link, size_t *size);
/* The same in three steps, to fill a slot while another is sent. A slot that is returned is the one
 * for the next write, which needs fs_link_may_write(). */
uint8_t *fs_link_reserve_slot(struct link *link, size_t *size);
bool fs_link_may_write(struct link *link);
void fs_link_return_slot(struct link *link, const uint8_t *slot);
/* May write more than `length`, up to the provider's shortest write, or the first time up to
 * LARGEST_PACKET. After either kind of write, send the message that was composed before it: a long
 * write may go in pieces (link_pace.h), and holds that message back until the last. */
void fs_link_write_slot(struct link *link, size_t length, struct grant target);
/* The same for bytes that may lie elsewhere, and may be up to SLOT_SIZE long. */
void fs_link_write_copy(struct link *link, const uint8_t *source, size_t length,
                        struct grant target);
/* Writes from the caller's memory, without a copy if that can be registered. `extent` bytes from
 * `source` on are registered at once, for the writes that follow. */
void fs_link_write_borrowed(struct link *link, const uint8_t *source, size_t length, size_t extent,
                            struct grant target);
/* Returns true once for each such write that is done with its source, oldest first. */
bool fs_link_return_borrowed(struct link *link);
bool fs_link_has_borrowed(const struct link *link);

/* Heartbeats go often enough for the shorter of the two ends' timeouts. */
void fs_link_set_peer_timeout(struct link *link, int64_t timeout);
/* Sends credits alone, if they are due. Between two long writes, that lets the peer go on. */
void fs_link_return_credits(struct link *link, int64_t now);
/* Call it after taking all messages, and by the deadline. It sends credits, heartbeats and the
 * pieces of a long write, and fails once the peer is lost. */
int fs_link_tend(struct link *link, int64_t now, struct error *error);
int64_t fs_link_deadline(const struct link *link);
/* When the last message or heartbeat was taken. */
int64_t fs_link_last_heard(const struct link *link);

/* ---- With FEATURE_PATHS ---- */

/* From now on the link's own frames pass, and it has as much in flight as fills it. */
void fs_link_enable_frames(struct link *link);
/* The bytes that fill the link, as the end that writes has found. 0 without those frames, and at
 * the other end, until that is more than its ring holds. */
uint64_t fs_link_in_flight(const struct link *link);
/* The shortest so far, or 0. */
int64_t fs_link_round_trip(const struct link *link);

/* For a link that dials, after its ring is open. All writes then go to bounce slots, which are the
 * only memory that the peer can reach, and the owner moves them to their targets. */
void fs_link_bounce_writes(struct link *link, bool swaps_keys);
bool fs_link_bounces(const struct link *link);

/* What came with a message, besides its frames. */
struct envelope {
    uint64_t number;     /* from its SEQUENCE, or 0 */
    size_t length;       /* of its bounced write, at most SLOT_SIZE; or 0 */
    struct grant target; /* of that write, as the peer claims */
};

/* Of the message that fs_link_receive() last gave. */
const struct envelope *fs_link_envelope(const struct link *link);
/* Copies or decrypts its write to `target`. A write that is not read is skipped. If its check
 * fails, the target holds rubbish; see fs_link_protection_failed(). */
void fs_link_read_bounced(struct link *link, uint8_t *target);
/* Is done with that message, so that the next one that is sent confirms it. */
void fs_link_release(struct link *link);

/* Gives the next message that is sent a SEQUENCE. It is sent even if it has no frames. */
void fs_link_number(struct link *link, uint64_t number);
/* How many such messages the peer has taken, and the link is done with. */
uint64_t fs_link_confirmed(struct link *link);

#endif
