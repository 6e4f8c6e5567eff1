/* An outbound connection. It carries messages between its path (net/client/outbound_path.h), or
 * several of them (net/client/outbound_bond.h), and its owner's state machine. When the connection
 * ends, it dials again. All calls, and all callbacks, are on the owner's thread, unless they say
 * otherwise. */
#ifndef FABSYNC_NET_CLIENT_OUTBOUND_H
#define FABSYNC_NET_CLIENT_OUTBOUND_H

#include "api/status.h"
#include "net/client/contact.h"
#include "net/client/outbound_path.h"
#include "net/client/write_targets.h"
#include "wire/granter.h"
#include "wire/ring.h"

/* The owner's side of each connection. Every function gets the `context` of fs_outbound_init(). An
 * error from `receive` or `compose` ends the connection. */
struct outbound_handler {
    const char *peer_prefix; /* what goes before the server's address in the log */
    /* The connection is ready for the first request. */
    void (*begin)(void *context);
    /* Takes the frames of one message. */
    int (*receive)(void *context, struct reader *message, int64_t now, struct error *error);
    /* Adds what there is to send. It is called after each message that comes, and once more on each
     * step. `message` is NULL while the link cannot take one. */
    int (*compose)(void *context, struct writer *message, int64_t now, struct error *error);
    /* All links are closed, by an error or by fs_outbound_close(), so windows may be revoked.
     * Returns how far the connection came. */
    enum attempt_outcome (*end)(void *context, const struct error *why);
    /* Every attempt of a round has failed, or a connection that worked has ended. */
    void (*round_failed)(void *context, const struct error *why);
    /* Whether nothing would be lost by connecting again now. NULL stands for never. */
    bool (*may_reconnect)(void *context);
};

enum outbound_state {
    OUTBOUND_DIALLING,
    OUTBOUND_JOINING, /* the first path is open, and asks for a connection that takes more */
    OUTBOUND_AWAITING_ACCEPT, /* from here on the handler has the messages */
    OUTBOUND_ACCEPTED,
};

struct outbound {
    struct settings *settings;
    const struct outbound_handler *handler;
    void *context;
    struct outbound_path path;  /* the first */
    struct outbound_bond *bond; /* NULL unless it may have several */
    size_t addresses_tried;     /* of a list of paths, since a failure was last reported */
    struct error first_failure; /* among those */
    struct write_targets targets;

    /* Of the present connection. */
    enum outbound_state state;
    atomic_bool is_bonded;
    const struct provider *provider; /* of the link that made it */
    bool swaps_keys;
    bool bounces;
    uint64_t features;
    struct address local;
    struct reader payload;  /* of the message that the handler is reading */
    struct contact contact; /* with several paths, under the bond's lock */
    int64_t accept_due;
    int64_t next_device_check;
};

/* It copies `server`. The other pointers are the caller's, and must last until the free. */
void fs_outbound_init(struct outbound *outbound, struct settings *settings,
                      const struct address *server, struct wakeup *wakeup,
                      const struct outbound_handler *handler, void *context);
/* Before the first step: has it use the paths that the settings ask for. */
int fs_outbound_use_paths(struct outbound *outbound, struct error *error);
/* Returns true if there may be more to do at once. Else wait, until `deadline` at the latest. */
bool fs_outbound_step(struct outbound *outbound, int64_t now, int64_t *deadline);
/* `other` is NULL, or a second outbound connection of this thread, with the same wake-up. */
void fs_outbound_wait(struct outbound *outbound, struct outbound *other, int64_t deadline);
/* Ends the connection or the attempt, and tells the server why. */
void fs_outbound_disconnect(struct outbound *outbound, const struct error *why);
/* After that: the next step dials this server, at once. */
void fs_outbound_set_server(struct outbound *outbound, const struct address *server);
/* Ends the connection with FABSYNC_ECLOSED, and tells the server so. */
void fs_outbound_close(struct outbound *outbound);
/* From any thread, after that or without any step. */
void fs_outbound_free(struct outbound *outbound);
/* From any thread: replaces the status of the whole connection by that of one path. False past the
 * last. */
bool fs_outbound_path_status(struct outbound *outbound, size_t index, fabsync_status *status);

/* ---- Between the handler's `begin` and `end` ---- */

/* The connection owns the slots. */
struct receive_ring fs_outbound_ring(const struct outbound *outbound);
/* It grants nothing on a connection that compresses its writes, or that seals them and cannot
 * bounce them. */
struct granter fs_outbound_granter(struct outbound *outbound);
/* The server has accepted the first request, which ends the deadline for connecting. Only the first
 * call on a connection counts. That one logs, so hold no lock. */
void fs_outbound_note_accepted(struct outbound *outbound);
/* The bytes of all messages so far, both ways, on this link and on earlier ones. */
uint64_t fs_outbound_bytes(const struct outbound *outbound);
/* The provider in use, and why it was chosen. */
const struct provider *fs_outbound_provider(const struct outbound *outbound, char *reason,
                                            size_t size);

#endif
