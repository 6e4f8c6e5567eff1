/* A remote: the client that lists and reads a server's files. One thread runs its connection, and
 * any thread may make requests. */
#ifndef FABSYNC_FILES_CLIENT_REMOTE_H
#define FABSYNC_FILES_CLIENT_REMOTE_H

#include "api/status.h"
#include "files/client/exchange.h"
#include "files/client/filter.h"
#include "files/protocol/origins.h"
#include "net/client/outbound.h"

/* How often a file that is locked is tried again. */
#define RETRY_INTERVAL (100 * MILLISECOND)

#define WAITER_COUNT 32
#define ALL_WAITERS UINT32_MAX

struct fabsync_remote {
    struct settings settings;
    fabsync_options options; /* with copies of the texts that a subscription needs, and no others */
    struct address_text server;
    struct thread thread;
    struct wakeup wakeup;
    atomic_bool stopped;
    atomic_size_t handles;    /* open files and listings, and those that are being opened */
    struct outbound outbound; /* only the remote's thread uses it */

    /* The lock guards all that follows it. */
    struct mutex lock;
    /* Waits take these in turn, so that a response wakes only the thread that waits for it. */
    struct condition changed[WAITER_COUNT];
    unsigned waits;
    struct exchange exchange;
    bool must_disconnect;  /* the only way to get back a buffer that the server may write to */
    bool is_loss_reported; /* to all waiting requests; cleared when the dialer's round ends */
    uint64_t features;     /* of the latest connection */
    int64_t lost_at;       /* since when there has been no connection, or 0 while there is one */
    uint64_t in_flight;    /* the bytes that fill the connection, or 0 if the server has not said */
    struct phase phase;
    struct meter meter;
    uint64_t subscribed_bytes; /* on the wire, of the subscriptions that fetches have made */
    const struct provider *provider;
    char provider_reason[512];
    struct error error;
};

struct fabsync_file {
    fabsync_remote *remote;
    uint64_t handle;
    struct entry_stamp stamp;
    struct digest ends; /* of a file's first and last END_SIZE bytes; zeros from release 1.0 */
    fabsync_entry entry;
    bool is_closing;
    struct file_request closing;
    char name[];
};

void fs_remote_submit(fabsync_remote *remote, struct file_request *request);
/* Returns the request's result. After any result, the request is the caller's again. */
int fs_remote_await(fabsync_remote *remote, struct file_request *request, int64_t deadline,
                    struct error *error);
/* Submits and awaits. */
int fs_remote_request(fabsync_remote *remote, struct file_request *request, int64_t deadline,
                      struct error *error);
/* Waits until the server has answered a request that does nothing. */
int fs_remote_await_connection(fabsync_remote *remote, int64_t deadline, struct error *error);
void fs_remote_close_handle(fabsync_remote *remote, uint64_t handle);
/* The same in two halves, with a request that lasts from one to the other. */
void fs_remote_begin_close(fabsync_remote *remote, uint64_t handle, struct file_request *request);
void fs_remote_finish_close(fabsync_remote *remote, struct file_request *request);
/* Whether awaiting the request would return at once. */
bool fs_remote_is_done(fabsync_remote *remote, const struct file_request *request);
/* Of the latest connection. */
bool fs_remote_has_feature(fabsync_remote *remote, uint64_t feature);
/* Since when there has been no connection, or 0 while there is one. */
int64_t fs_remote_lost_at(fabsync_remote *remote);

/* How many requests for a chunk fill the connection, at most IN_FLIGHT_LIMIT. It may be 0. */
size_t fs_remote_depth(fabsync_remote *remote);
/* Sleeps. Returns FABSYNC_ECLOSED as soon as the remote is stopped. */
int fs_remote_pause(fabsync_remote *remote, int64_t until, struct error *error);

struct list_request {
    const char *pattern;
    uint64_t flags;  /* REQUEST_... */
    uint64_t number; /* when following: that of the last listing, and then of this one */
    bool has_only_changes;
    struct origins *origins; /* with REQUEST_DETAILS: replaced by those that a listing brings */
    /* As in fabsync_filter. The server may list those names all the same. */
    const char *const *exclude;
};

/* The caller frees the listing, also after a failure. */
int fs_remote_list(fabsync_remote *remote, struct list_request *wanted, int64_t deadline,
                   struct listing *listing, struct error *error);
/* The same for VERB_NAMES and VERB_LOOKUP. */
int fs_remote_browse(fabsync_remote *remote, enum verb verb, struct reader tail, int64_t deadline,
                     struct listing *listing, struct error *error);
fabsync_entry fs_public_entry(const char *name, const char *fault, const struct entry_stamp *stamp);

/* Makes one attempt. `flags` are REQUEST_... */
int fs_remote_open(fabsync_remote *remote, const char *name, uint64_t flags, int64_t deadline,
                   fabsync_file **opened, struct error *error);
/* Opens the same file again if it has been appended to, whatever its name is now. Otherwise
 * `*longer` is NULL. With FEATURE_FOLDERS. */
int fs_remote_extend(const fabsync_file *file, int64_t deadline, fabsync_file **longer,
                     struct error *error);
/* Has the server close the file, so that a later fabsync_file_close() need not wait as long. */
void fs_remote_file_begin_close(fabsync_file *file);

/* The chunks of one range that have been read so far. */
struct reading {
    struct range range;
    struct digest chain;
    bool needs_confirming;
};

struct file_request fs_chunk_request(const fabsync_file *file, struct range chunk, uint8_t *buffer);
/* Adds the next chunk's response, and returns the digest in it. */
struct digest fs_reading_add(struct reading *reading, const struct file_request *chunk);
/* Has the server confirm the whole range, if a response asked for that. */
int fs_reading_confirm(const struct reading *reading, const fabsync_file *file, int64_t deadline,
                       struct error *error);
/* The request for that confirmation. Its tail is `chain`, which must last as long. */
struct file_request fs_confirm_request(const struct reading *reading, const fabsync_file *file,
                                       uint8_t chain[DIGEST_SIZE]);

#endif
