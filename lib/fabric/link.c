/* A link's buffers, credits and heartbeats.
 *
 * Every message starts with the number of receives that its sender has posted since its last
 * one. The last credit is reserved for a message that returns some, so both ends never run out at
 * once. */
#include "fabric/link_internal.h"

#include "fabric/internal.h"
#include "os/os.h"
#include "os/provider_sockets.h"

#include <inttypes.h>
#include <stdlib.h>

/* A message's frames are composed at a fixed place, and the link puts its own before them. */
#define FRAMES_OFFSET (HEADER_SIZE + LINK_FRAMES_ROOM)
#define SEND_BUFFER_SIZE (MESSAGE_SIZE + 256)
#define MESSAGE_MEMORY ((MESSAGE_SIZE + SEND_BUFFER_SIZE) * RECEIVE_DEPTH)
#define CREDIT_LIMIT UINT16_MAX
#define HEARTBEATS_PER_TIMEOUT 5

_Static_assert(MESSAGE_MEMORY + MAX(RING_SLOTS, SOURCE_SLOTS) * SLOT_SIZE < LOCKED_MEMORY_NEED,
               "errors state the need");

/* Where the frames of the next message go. */
static uint8_t *next_frames(const struct link *link)
{
    size_t index = link->messages_sent % RECEIVE_DEPTH;
    return link->memory + RECEIVE_DEPTH * MESSAGE_SIZE + index * SEND_BUFFER_SIZE + FRAMES_OFFSET;
}

static bool must_find_lengths(const struct link *link)
{
    return link->endpoint->fabric->provider->omits_lengths;
}

static void post_receive(struct link *link, struct buffer buffer)
{
    buffer.length = MESSAGE_SIZE;
    if (must_find_lengths(link))
        memset(buffer.bytes, 0, buffer.length);
    fs_endpoint_receive(link->endpoint, buffer);
}

void fs_link_add_receives(struct link *link, struct buffer first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        post_receive(link, (struct buffer){(uint8_t *)first.bytes + i * MESSAGE_SIZE,
                                           .region = first.region});
    link->receive_count += count;
}

static int register_local(struct link *link, size_t length, struct error *error)
{
    int result = fs_region_open(link->endpoint, link->memory, length, ACCESS_BUFFER, &link->local,
                                NULL, error);
    return result != 0 ? result
                       : fs_region_check_uncached(link->endpoint, link->local, link->memory, error);
}

static int set_up_memory(struct link *link, struct error *error)
{
    bool writes = link->writes;
    link->memory_size = MESSAGE_MEMORY + (writes ? SOURCE_SLOTS : RING_SLOTS) * SLOT_SIZE;
    link->memory = fs_memory_reserve(link->memory_size);
    if (link->memory == NULL || !fs_memory_commit(link->memory, link->memory_size))
        return FAIL_NO_MEMORY(error);
    link->slots = link->memory + MESSAGE_MEMORY;
    if (writes && register_local(link, link->memory_size, &link->defect) == 0)
        return 0;
    /* A link that cannot write can still tell its peer why. */
    fs_region_close(link->local);
    return register_local(link, MESSAGE_MEMORY, error);
}

static int prepare(struct fabric *fabric, bool writes, struct link **prepared, struct error *error)
{
    struct endpoint *endpoint;
    int result = fs_endpoint_open(fabric, &endpoint, error);
    if (result != 0)
        return result;
    struct link *link = calloc(1, sizeof *link);
    if (link == NULL) {
        fs_endpoint_close(endpoint);
        return FAIL_NO_MEMORY(error);
    }
    /* A peer of release 1.0 neither sends nor expects length prefixes. */
    fs_endpoint_drop_prefixes(endpoint);
    link->endpoint = endpoint;
    link->writes = writes;
    result = set_up_memory(link, error);
    if (result == 0)
        *prepared = link;
    else
        fs_link_close(link);
    return result;
}

int fs_link_open(struct fabric *fabric, int64_t timeout, struct link **opened, struct error *error)
{
    struct link *link;
    int result = prepare(fabric, fabric->listener != NULL, &link, error);
    if (result != 0)
        return result;
    link->credits = RECEIVE_DEPTH;
    link->timeout = timeout;
    link->heartbeat_interval = timeout / HEARTBEATS_PER_TIMEOUT;
    link->last_heard = link->last_sent = fs_now();
    link->frames.confirm_due = NEVER;
    /* The peer counts on these from the start. */
    fs_link_add_receives(link, (struct buffer){link->memory, .region = link->local}, RECEIVE_DEPTH);
    /* iWARP's request may reach a listener of the tcp provider, which waits for 32 bytes before it
     * hangs up. An empty token makes the request that long. */
    if (fabric->provider->rdma && fabric->listener == NULL)
        fs_endpoint_set_own_token(link->endpoint, &(struct token){0});
    result = fs_endpoint_start(link->endpoint, error);
    if (result == 0)
        *opened = link;
    else
        fs_link_close(link);
    return result;
}

int fs_link_check(const struct link *link, struct error *error)
{
    if (link->defect.code != 0)
        *error = link->defect;
    return link->defect.code;
}

int fs_link_check_adapter(const struct provider *provider, const struct address *adapter,
                          struct error *error)
{
    struct fabric *fabric;
    struct link *link;
    /* An adapter that this host cannot dial may still serve others. */
    if (fs_fabric_open_towards(provider, adapter, &fabric, error) != 0)
        return 0;
    int result = prepare(fabric, true, &link, error);
    if (result == 0) {
        result = fs_link_check(link, error);
        fs_link_close(link);
    }
    fs_fabric_close(fabric);
    return result;
}

void fs_link_close(struct link *link)
{
    fs_endpoint_close(link->endpoint);
    fs_link_return_all(link);
    fs_link_unprotect(link);
    fs_link_free_rows(link);
    fs_region_close(link->ring);
    fs_region_close(link->local);
    if (link->memory != NULL)
        fs_memory_release(link->memory, link->memory_size);
    free(link);
}

struct endpoint *fs_link_endpoint(const struct link *link)
{
    return link->endpoint;
}

int fs_link_open_ring(struct link *link, struct error *error)
{
    return fs_region_open(link->endpoint, link->slots, RING_SLOTS * SLOT_SIZE, ACCESS_REMOTE_WRITE,
                          &link->ring, &link->ring_grant, error);
}

const uint8_t *fs_link_ring(const struct link *link, struct grant *grant)
{
    *grant = link->ring_grant;
    return link_seals_writes(link) ? link->protection->ring : link->slots;
}

struct region *fs_link_grant(struct link *link, void *bytes, size_t length, struct grant *grant)
{
    /* In a window, the peer could change sealed bytes after they were checked. And the padding
     * that some providers need for a short write would overwrite the bytes next to it. */
    if (link_seals_writes(link) || link->endpoint->fabric->provider->shortest_write > 0)
        return NULL;
    struct region *region;
    struct error ignored;
    int result = fs_region_open(link->endpoint, bytes, length, ACCESS_REMOTE_WRITE, &region, grant,
                                &ignored);
    return result == 0 ? region : NULL;
}

uint64_t fs_link_bytes(const struct link *link)
{
    return link->bytes;
}

void fs_link_release(struct link *link)
{
    if (link->taken.bytes == NULL || link->failure.code != 0)
        return;
    fs_link_skip_bounced(link);
    post_receive(link, link->taken);
    link->taken.bytes = NULL;
    link->unreported_receives++;
    link->frames.confirm_due = MIN(link->frames.confirm_due, link->frames.taken_confirm_due);
}

bool fs_link_receive(struct link *link, int64_t now, struct reader *message)
{
    /* A message may overtake the event that reports the connection, and could not be answered. */
    if (fs_endpoint_state(link->endpoint) == ENDPOINT_CONNECTING)
        return false;
    for (struct buffer buffer; link->failure.code == 0;) {
        fs_link_release(link);
        if (!fs_endpoint_received(link->endpoint, link->messages_taken, &buffer))
            return false;
        link->messages_taken++;
        link->taken = buffer;
        if (must_find_lengths(link) && buffer.length == MESSAGE_SIZE)
            buffer.length = fs_link_find_length(link, buffer.bytes);
        link->bytes += buffer.length;
        if (link->protection != NULL && !fs_link_unseal_message(link, &buffer))
            return false;
        link->last_heard = now;
        *message = (struct reader){buffer.bytes, buffer.length};
        uint64_t credits;
        if (read_number(message, HEADER_NOTES, &credits) && read_bytes(message, 1) != NULL) {
            link->credits = MIN(link->credits + (int64_t)credits, CREDIT_LIMIT);
            fs_pace_on_credits(&link->pace, credits, link->heartbeat_interval, now);
        }
        if (!fs_link_read_frames(link, message, now))
            return false;
        if (message->left > 0 || link->frames.envelope.number != 0)
            return true;
    }
    return false;
}

/* On iWARP the end that accepted may not send until a message has come, and not every driver holds
 * its sends back for it. */
static bool must_hear_first(const struct link *link)
{
    const struct endpoint *endpoint = link->endpoint;
    return endpoint->receive.done == 0 && endpoint->fabric->listener != NULL &&
           endpoint->fabric->provider->rdma;
}

static bool may_send(const struct link *link, int64_t reserved_credits)
{
    return link->credits > reserved_credits && !must_hear_first(link) &&
           fs_endpoint_transmit_room(link->endpoint) > 0 &&
           link->send_busy_until[link->messages_sent % RECEIVE_DEPTH] <=
               fs_endpoint_transmitted(link->endpoint);
}

/* `length` bytes of frames are in place. */
static void send_message(struct link *link, size_t length, int64_t now)
{
    uint8_t start[FRAMES_OFFSET];
    struct writer header = {start, sizeof start};
    write_number(&header, HEADER_SIZE, link->unreported_receives);
    uint64_t numbered = link->pace.totals.numbered;
    fs_link_write_frames(link, &header);
    size_t before = sizeof start - header.left;
    struct buffer buffer = {memcpy(next_frames(link) - before, start, before), before + length,
                            link->local};
    if (link->failure.code != 0 ||
        (link->protection != NULL && !fs_link_seal_message(link, &buffer)))
        return;
    uint64_t posted = fs_endpoint_send(link->endpoint, buffer) + 1;
    link->send_busy_until[link->messages_sent++ % RECEIVE_DEPTH] = posted;
    if (link->pace.totals.numbered != numbered)
        link->pace.totals.posted = posted;
    link->credits--;
    link->unreported_receives = 0;
    link->frames.confirm_due = NEVER;
    link->bytes += buffer.length;
    link->last_sent = now;
    fs_pace_on_send(&link->pace, now);
}

static void continue_split_write(struct link *link, int64_t now)
{
    struct split_write *split = &link->split;
    while (link_is_in_split_write(link) && link->failure.code == 0 && may_send(link, 1) &&
           fs_endpoint_transmit_room(link->endpoint) >= 2) {
        fs_link_write_piece(link);
        size_t length = link_is_in_split_write(link) ? 0 : split->frames_length;
        memcpy(next_frames(link), split->frames, length);
        send_message(link, length, now);
    }
}

bool fs_link_compose(struct link *link, struct writer *message)
{
    *message = (struct writer){next_frames(link), MESSAGE_ROOM};
    return !link_is_in_split_write(link) && may_send(link, 1);
}

bool fs_link_send(struct link *link, struct writer message, int64_t now)
{
    size_t length = MESSAGE_ROOM - message.left;
    if (length == 0 && link->frames.sequence.type == 0)
        return false;
    if (!link_is_in_split_write(link)) {
        send_message(link, length, now);
        return true;
    }
    memcpy(link->split.frames, next_frames(link), length);
    link->split.frames_length = length;
    continue_split_write(link, now);
    return true;
}

void fs_link_set_peer_timeout(struct link *link, int64_t timeout)
{
    link->heartbeat_interval = MIN(link->timeout, timeout) / HEARTBEATS_PER_TIMEOUT;
}

static bool is_written_to_over_tcp(const struct link *link)
{
    return link->ring != NULL && !link->endpoint->fabric->provider->rdma;
}

static bool may_return_credits(const struct link *link)
{
    return may_send(link, link->unreported_receives > 0 ? 0 : 1);
}

/* This end's credits come back behind the peer's writes, which on a slow link can take minutes.
 * Over TCP a message that finds no receive only waits, so there a heartbeat needs no credit. */
static bool may_send_heartbeat(const struct link *link)
{
    return is_written_to_over_tcp(link) ? may_send(link, INT64_MIN) : may_return_credits(link);
}

/* A write may outlast the timeout: release 1.0 does not split them, and a link can slow down. */
static void hear_arriving_bytes(struct link *link, int64_t now)
{
    if (!is_written_to_over_tcp(link))
        return;
    struct address local = {0};
    fs_endpoint_local(link->endpoint, &local);
    int64_t silence = fs_tcp_silence(&local, fs_endpoint_peer(link->endpoint)->port);
    if (silence < link->timeout)
        link->last_heard = now - silence;
}

static int fail_silent(const struct link *link, struct error *error)
{
    int64_t milliseconds = link->timeout / MILLISECOND;
    if (link->messages_taken == 0)
        return FAIL(error, FABSYNC_ECONNECTION,
                    "no answer within %" PRId64 " ms: the host is down or firewalled, or what "
                    "listens there is stopped or is not fabsync",
                    milliseconds);
    return FAIL(error, FABSYNC_ECONNECTION,
                "the peer has been silent for %" PRId64
                " ms: check that it runs and that the network is up; on a very slow link, raise "
                "the timeout",
                milliseconds);
}

static bool is_lost(const struct link *link)
{
    return link->failure.code != 0 || fs_endpoint_state(link->endpoint) == ENDPOINT_LOST;
}

void fs_link_return_credits(struct link *link, int64_t now)
{
    bool is_due = link->unreported_receives >= RECEIVE_DEPTH / 2 ||
                  now >= link->frames.confirm_due || link->frames.link_grant.type != 0;
    if (is_due && may_return_credits(link))
        send_message(link, 0, now);
}

int fs_link_tend(struct link *link, int64_t now, struct error *error)
{
    if (is_lost(link)) {
        *error = link->failure.code != 0 ? link->failure : *fs_endpoint_error(link->endpoint);
        return error->code;
    }
    if (now - link->last_heard >= link->timeout)
        hear_arriving_bytes(link, now);
    if (now - link->last_heard >= link->timeout)
        return fail_silent(link, error);
    continue_split_write(link, now);
    fs_link_grow(link);
    fs_link_return_credits(link, now);
    if (now - link->last_sent >= link->heartbeat_interval && may_send_heartbeat(link))
        send_message(link, 0, now);
    return 0;
}

int64_t fs_link_deadline(const struct link *link)
{
    if (is_lost(link))
        return 0;
    int64_t heartbeat =
        may_send_heartbeat(link) ? link->last_sent + link->heartbeat_interval : NEVER;
    int64_t confirmation = may_return_credits(link) ? link->frames.confirm_due : NEVER;
    return MIN(MIN(heartbeat, confirmation), link->last_heard + link->timeout);
}

int64_t fs_link_last_heard(const struct link *link)
{
    return link->last_heard;
}
