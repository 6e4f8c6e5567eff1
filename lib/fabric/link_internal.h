/* What the files of a link share. */
#ifndef FABSYNC_FABRIC_LINK_INTERNAL_H
#define FABSYNC_FABRIC_LINK_INTERNAL_H

#include "fabric/link.h"
#include "fabric/link_pace.h"
#include "secure/seal.h"
#include "wire/frame.h"

/* A message starts with `credits:3` and `notes:1`. */
#define HEADER_SIZE 4
#define HEADER_NOTES 3

/* A note tells of a sealed write: `address:8`, `length:4`, and its tag. */
#define NOTE_SIZE (12 + TAG_SIZE)
#define NOTE_LIMIT 4
#define SEAL_ROOM (NOTE_LIMIT * NOTE_SIZE + TAG_SIZE)
/* A link that has frames of its own sends no notes with them, so they take that room. */
#define LINK_FRAMES_ROOM (NOTE_LIMIT * NOTE_SIZE)

_Static_assert(HEADER_SIZE + MESSAGE_ROOM + SEAL_ROOM == MESSAGE_SIZE, "a message fits its buffer");

#define BOUNCE_SLOT_LIMIT (MOST_IN_FLIGHT / SLOT_SIZE)
/* The ring, and then rows that each double the slots. */
#define ROW_LIMIT 7

struct protection {
    struct seal outgoing;
    struct seal incoming;
    struct seal bulk; /* closed if writes go in the clear */
    bool has_heard;   /* a sealed message has come */
    uint8_t *ring;    /* the decrypted copy */
    uint8_t notes[NOTE_LIMIT][NOTE_SIZE];
    size_t note_count;
};

struct borrowed {
    uint64_t busy_until;
    struct region *region; /* shared with its neighbours, and closed with the last of them */
};

/* A write that goes in pieces, from the link's current slot. Nothing else but heartbeats is sent
 * until it is all posted. */
struct split_write {
    struct buffer rest; /* its length is 0 if there is no such write */
    struct grant target;
    uint8_t frames[MESSAGE_ROOM]; /* of the message that follows the write */
    size_t frames_length;
};

/* Bounce slots that lie side by side. A row after the first comes with more receive buffers. */
struct row {
    size_t slot_count;
    struct grant grant;
    /* At the end that dials. The first row is the ring, and owns none of these. */
    uint8_t *memory; /* the slots, and then the receive buffers */
    size_t memory_size;
    struct region *slots;
    struct region *buffers;
};

/* What link_frames.c and link_bounce.c add with FEATURE_PATHS. */
struct link_frames {
    bool are_enabled;
    bool bounces;
    struct row rows[ROW_LIMIT];
    size_t row_count;
    size_t slot_count;         /* that the rows stand for, even if the link does not bounce */
    size_t wanted;             /* slots, as last requested */
    int64_t confirm_due;       /* when credits must go back, or NEVER */
    int64_t taken_confirm_due; /* the same for the message that is not released yet */

    /* For the next message. One that is not due has the type 0. */
    struct frame link_grant;
    struct frame bounced;
    struct frame sequence;
    uint8_t tag[TAG_SIZE];

    /* The end that writes. */
    size_t slot;
    uint64_t slot_busy_until[BOUNCE_SLOT_LIMIT]; /* until this many bounced writes are confirmed */
    uint64_t confirmed;                          /* see fs_link_confirmed() */

    /* The end that dials. */
    bool swaps_keys;
    bool cannot_grow;
    uint64_t bounced_bytes;
    struct envelope envelope;
    const uint8_t *unread; /* the envelope's write, until it is read or skipped */
    uint8_t unread_tag[TAG_SIZE];
};

/* A buffer is busy until the endpoint has transmitted `busy_until` operations. */
struct link {
    struct endpoint *endpoint;
    uint8_t *memory; /* receive buffers, send buffers, slots */
    size_t memory_size;
    struct region *local;
    uint8_t *slots;
    struct error defect; /* why the slots are not registered */
    bool writes;
    struct protection *protection;
    struct error failure; /* of a seal, or of the link's own frames; nothing passes after it */
    uint64_t bytes;

    uint64_t messages_taken;
    struct buffer taken; /* the last message's, until it is posted again */
    size_t receive_count;
    uint64_t messages_sent;
    uint64_t send_busy_until[RECEIVE_DEPTH];
    int64_t credits; /* messages that the peer has receives for; heartbeats may overdraw */
    uint64_t unreported_receives; /* receives posted here that the peer does not know of */

    int64_t timeout;
    int64_t heartbeat_interval;
    int64_t last_heard;
    int64_t last_sent;

    struct region *ring;
    struct grant ring_grant;

    bool has_written; /* from a slot */
    uint64_t slot_busy_until[SOURCE_SLOTS];
    bool slot_is_reserved[SOURCE_SLOTS];
    size_t slot;
    struct borrowed borrowed[TRANSMIT_DEPTH]; /* by their number */
    uint64_t borrowed_count;
    uint64_t returned_count;
    struct range registered; /* the addresses in the newest of their regions */
    struct pace pace;
    struct split_write split;
    struct link_frames frames;
};

/* Posts receives for `count` buffers that lie side by side, and that the peer gets no credit for
 * yet. */
void fs_link_add_receives(struct link *link, struct buffer first, size_t count);

/* Writes the link's own frames that are due. Those of a split write wait for its last piece. */
void fs_link_write_frames(struct link *link, struct writer *message);
/* Takes them off a message's start. For a bad one it sets the link's failure and returns false. */
bool fs_link_read_frames(struct link *link, struct reader *message, int64_t now);

/* Chooses a bounce slot for the next write. False if none is free. */
bool fs_link_choose_bounce_slot(struct link *link);
/* Prepares BOUNCED for a write to `target`, and returns that slot's place. */
struct grant fs_link_bounce(struct link *link, size_t length, struct grant target);
/* These two check a frame from the peer. */
int fs_link_on_bounced(struct link *link, const struct frame *frame, struct error *error);
int fs_link_on_grant(struct link *link, const struct frame *frame, struct error *error);
/* Adds a row and receives, if the peer wants more and there is memory. */
void fs_link_grow(struct link *link);
/* Skips the last message's write, if that was not read. */
void fs_link_skip_bounced(struct link *link);
/* After the endpoint has been closed. */
void fs_link_free_rows(struct link *link);

/* Of a message in a buffer of MESSAGE_SIZE that was zeroed before it came. */
size_t fs_link_find_length(struct link *link, const uint8_t *message);

static inline bool link_is_in_split_write(const struct link *link)
{
    return link->split.rest.length > 0;
}

/* Posts the next piece of the split write. A message must follow. */
void fs_link_write_piece(struct link *link);

/* After the endpoint has been closed. */
void fs_link_return_all(struct link *link);

static inline bool link_seals_writes(const struct link *link)
{
    return link->protection != NULL && link->protection->bulk.cipher != NULL;
}

void fs_link_unprotect(struct link *link);
/* On failure these set the link's failure and return false. A message's length changes. */
bool fs_link_seal_write(struct link *link, const uint8_t *source, struct buffer slot,
                        struct grant target);
bool fs_link_seal_message(struct link *link, struct buffer *message);
bool fs_link_unseal_message(struct link *link, struct buffer *message);

#endif
