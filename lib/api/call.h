/* What every public call needs: the thread's last error, deadlines, and checked options. */
#ifndef FABSYNC_API_CALL_H
#define FABSYNC_API_CALL_H

#include "api/key_reload.h"
#include "api/path_option.h"
#include "fabric/provider.h"
#include "os/spin.h"
#include "os/topology.h"
#include "secure/keyring.h"
#include "wire/replica_name.h"

/* How long acquire waits while the caller's own views block an update, before FABSYNC_EHELD. */
#define HELD_TIMEOUT SECOND
/* Below this, heartbeats and the polls for changed files would take most of the limit. */
#define LEAST_BANDWIDTH_LIMIT 4096

/* Options with their defaults filled in and their provider chosen. */
struct settings {
    struct selection selection;
    fabsync_log_fn *log;
    void *log_context;
    struct mutex *log_lock; /* or NULL; held around each call of `log` */
    uint64_t max_size;
    uint64_t budget;
    uint64_t term;
    uint64_t verify_rate;
    uint64_t bandwidth_limit; /* or 0 */
    int64_t max_write_wait;
    int64_t peer_timeout;
    int64_t max_hold; /* or 0 */
    uint32_t max_connections;
    uint32_t flags;
    uint16_t rdma_port; /* or 0 */
    struct placement placement;
    struct path_option paths;
    struct keyring keyring;                    /* for one thread at a time */
    struct key_reload key_reload;              /* likewise */
    char *state_folder;                        /* or NULL */
    char *relay;                               /* or NULL */
    char *share;                               /* or NULL */
    char *share_group;                         /* or NULL */
    char replica_name[REPLICA_NAME_LIMIT + 1]; /* or "" */
    unsigned fork_depth;                       /* of the process that made them */
};

/* One more in a child of fork() than in its parent. A handle that was made at another depth has no
 * threads, and its locks may be held for good. So each public call checks this before it locks. */
extern unsigned fs_fork_depth;

static inline bool settings_are_inherited(const struct settings *settings)
{
    return settings->fork_depth != fs_fork_depth;
}

static inline bool settings_spin(const struct settings *settings)
{
    return (settings->flags & FABSYNC_SPIN) != 0;
}

int fs_settings_make(const fabsync_options *options, struct settings *settings,
                     struct error *error);
/* The same with no provider, keys or paths, for a handle that uses no network. */
int fs_settings_make_local(const fabsync_options *options, struct settings *settings,
                           struct error *error);
/* Copies a client's settings for another of its threads: a path's, or its relay's server's,
 * or the one that watches its sources. */
int fs_settings_copy(struct settings *copy, const struct settings *settings, struct error *error);
/* It also takes zeros, and settings that could not be made. */
void fs_settings_free(struct settings *settings);
/* Binds the calling thread to CPUs as the `bind` option says, for traffic at that address. */
void fs_settings_bind(const struct settings *settings, const struct address *local);
/* Calls the program's callback, so no lock may be held. */
void fs_log(const struct settings *settings, int level, const char *format, ...) PRINTF_LIKE(3, 4);

/* What fabsync_last_error() reports. Write to it only when a call fails. */
struct error *fs_last_error(void);
/* Makes `error` the last error if `result` is one, and returns `result`. */
int fs_report(int result, const struct error *error);

#define FAIL_CALL(code, ...) FAIL(fs_last_error(), (code), __VA_ARGS__)
#define FAIL_NULL_ARGUMENT() FAIL_CALL(FABSYNC_EINVAL, "%s: an argument is NULL", __func__)
#define FAIL_INHERITED()                                                                           \
    FAIL_CALL(FABSYNC_ECLOSED,                                                                     \
              "%s: the handle was made before fork(), and works only in the parent; listen, "      \
              "subscribe or connect anew in the child",                                            \
              __func__)

/* Any negative timeout is endless. */
int64_t fs_deadline(int timeout_ms);

#endif
