/* A connected endpoint: registration, sends, receives, and RMA writes and reads.
 *
 * Operations are numbered from 0 in each direction and count as done in that order. The endpoint
 * never lets a queue of the provider overrun; that the peer has a receive for each send is the
 * caller's business, and link.h sees to it. */
#ifndef FABSYNC_FABRIC_ENDPOINT_H
#define FABSYNC_FABRIC_ENDPOINT_H

#include "fabric/fabric.h"

#define TRANSMIT_DEPTH 48
#define RECEIVE_DEPTH 16
/* For an endpoint that dials over TCP, whose link may be long. */
#define LONG_RECEIVE_DEPTH 256
#define SMALLEST_SIZE_LIMIT (64 * KIB)

struct endpoint;
struct region;

enum endpoint_state {
    ENDPOINT_CONNECTING,
    ENDPOINT_CONNECTED,
    ENDPOINT_LOST
};

struct buffer {
    void *bytes;
    size_t length;
    struct region *region; /* from fs_region_open() */
};

/* Answers a listener's oldest request, or prepares to dial. Post receives, then start it. */
int fs_endpoint_open(struct fabric *fabric, struct endpoint **opened, struct error *error);
/* From now on, fs_fabric_take_ready() reports the endpoint, as `owner`. */
void fs_endpoint_set_owner(struct endpoint *endpoint, void *owner);
/* Sets the token that starting it will send. */
void fs_endpoint_set_own_token(struct endpoint *endpoint, const struct token *token);
int fs_endpoint_start(struct endpoint *endpoint, struct error *error);
/* On return the provider touches none of the endpoint's memory any more, whatever was under way. */
void fs_endpoint_close(struct endpoint *endpoint);

enum endpoint_state fs_endpoint_state(const struct endpoint *endpoint);
/* Why it was lost. */
const struct error *fs_endpoint_error(const struct endpoint *endpoint);
const struct address *fs_endpoint_peer(const struct endpoint *endpoint);
/* Leaves `address` alone if the provider does not say. */
void fs_endpoint_local(const struct endpoint *endpoint, struct address *address);
/* The token that the other end sent, once connected. */
const struct token *fs_endpoint_token(const struct endpoint *endpoint);
/* The longest operation: at least SMALLEST_SIZE_LIMIT, less a length prefix where there is one. */
size_t fs_endpoint_size_limit(const struct endpoint *endpoint);

size_t fs_endpoint_transmit_room(const struct endpoint *endpoint);
/* These three need room, and return the operation's number. A failure loses the endpoint. */
uint64_t fs_endpoint_send(struct endpoint *endpoint, struct buffer buffer);
uint64_t fs_endpoint_write(struct endpoint *endpoint, struct buffer buffer, struct grant target);
uint64_t fs_endpoint_read(struct endpoint *endpoint, struct buffer buffer, struct grant source);
/* How many are done with their buffers. Only the peer's answer proves that one arrived. */
uint64_t fs_endpoint_transmitted(const struct endpoint *endpoint);

/* How many receives may be posted and not yet looked at: the fabric's depth, or if it has none, at
 * least RECEIVE_DEPTH. */
size_t fs_endpoint_receive_depth(const struct endpoint *endpoint);
void fs_endpoint_receive(struct endpoint *endpoint, struct buffer buffer);
/* The filled part of the buffer of receive `number`, if that is done. */
bool fs_endpoint_received(const struct endpoint *endpoint, uint64_t number, struct buffer *buffer);

enum access {
    ACCESS_SOURCE,    /* local, and only read */
    ACCESS_BUFFER,    /* local */
    ACCESS_READ_INTO, /* what fs_endpoint_read() fills; on iWARP the peer can write there too */
    ACCESS_REMOTE_WRITE,
    ACCESS_REMOTE_READ,
};

/* Where the provider needs no registration of local memory, the region is NULL. `grant` is set
 * for remote access, and may be NULL otherwise. */
int fs_region_open(struct endpoint *endpoint, const void *bytes, size_t length, enum access access,
                   struct region **opened, struct grant *grant, struct error *error);
/* Takes NULL too. It need not stop a write that has begun; closing the endpoint does. */
void fs_region_close(struct region *region);
/* A key with its bytes in the other order, as some pairs of drivers need. */
uint64_t fs_region_swap_key(const struct endpoint *endpoint, uint64_t key);

#endif
