/* fabsync: live, whole copies of a block of memory in other processes, over libfabric.
 *
 * A server offers named blocks of memory, called datasets. The program that owns a dataset
 * announces a range, changes it and commits. Each commit makes a version. A replica keeps a copy of
 * one dataset, and gives its readers views. A view is one whole version, and does not change while
 * it is held.
 *
 * A call that returns int gives 0 or a negative FABSYNC_E... code. A timeout_ms of -1 waits without
 * end, and 0 does not wait. Points in time are nanoseconds since 1970.
 *
 * Any thread may make any call, with two exceptions. A dataset has one writer at a time. A close or
 * unpublish must not run at the same time as another call on that handle. In a child of fork(),
 * calls on the parent's handles give FABSYNC_ECLOSED, and closing them does nothing.
 *
 * A later library may give codes, states, events and flags that are not here. It may add fields at
 * the end of any struct except fabsync_range and fabsync_extent, which are used in arrays. */
#ifndef FABSYNC_H
#define FABSYNC_H

#include <stddef.h>
#include <stdint.h>

/* This header's version, for #if. fabsync_version() gives the library's. */
#define FABSYNC_VERSION_MAJOR 1
#define FABSYNC_VERSION_MINOR 1
#define FABSYNC_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

enum {
    FABSYNC_EINVAL = -1,       /* an argument, an option or a key file is wrong */
    FABSYNC_ENOMEM = -2,       /* out of memory, or of memory that may be locked */
    FABSYNC_ETIMEDOUT = -3,    /* the caller's time ran out */
    FABSYNC_ECLOSED = -4,      /* the handle was stopped, or was made before fork() */
    FABSYNC_EHELD = -5,        /* a held view blocks the next version */
    FABSYNC_EEXIST = -6,       /* the name is published or shared already */
    FABSYNC_ENOENT = -7,       /* the server has no dataset or file of that name */
    FABSYNC_ERANGE = -8,       /* the range lies outside the dataset or file */
    FABSYNC_ETOOBIG = -9,      /* the dataset or an update exceeds a limit or the memory */
    FABSYNC_EADDRESS = -10,    /* the host is unknown, or not this machine */
    FABSYNC_EADDRINUSE = -11,  /* the port is taken */
    FABSYNC_EPROVIDER = -12,   /* libfabric or the provider is not usable on this host */
    FABSYNC_ECONNECTION = -13, /* the peer cannot be reached, or was lost */
    FABSYNC_EPROTOCOL = -14,   /* the peer is not fabsync, or broke the protocol */
    FABSYNC_EVERSION = -15,    /* the two ends have no protocol version in common */
    FABSYNC_EINSECURE = -16,   /* listening beyond loopback needs a key or FABSYNC_INSECURE */
    FABSYNC_ENOTSUP = -17,     /* this library or system does not have that feature */
    FABSYNC_ESYSTEM = -18,     /* the operating system refused a resource */
    FABSYNC_EKEY = -19,        /* the two ends have no key in common */
    FABSYNC_EBUSY = -20,       /* a file is being written, or a state folder is in use */
    FABSYNC_EIO = -21,         /* a file cannot be read or written */
    FABSYNC_ECHANGED = -22,    /* the file or dataset changed while it was read */
    FABSYNC_EDEPOSED = -23,    /* there is a higher term than the publisher's */
    FABSYNC_ECONFLICT = -24    /* two publishers have the same term */
};

/* The code's meaning, as a static string. */
const char *fabsync_strerror(int code);
/* Describes this thread's last failure: what failed, why, and what to try. The string is valid
 * until the thread's next failure. */
const char *fabsync_last_error(void);
/* The library's version, such as "1.0.0". */
const char *fabsync_version(void);

/* ---- Options ---- */

/* Loads libfabric. This call is optional: otherwise the first listen, subscribe or connect does the
 * loading. Loading adds a few environment variables for a moment, and some providers set their own.
 * So if any of your threads changes the environment, call this before you start them. Further calls
 * give the same result. */
int fabsync_init(void);

enum {
    FABSYNC_LOG_WARNING = 1,
    FABSYNC_LOG_INFO = 2,
    FABSYNC_LOG_DEBUG = 3
};

/* Receives one printable line of the log. The callback runs on a thread that moves the data, so
 * it must return quickly and must not call fabsync. */
typedef void fabsync_log_fn(void *context, int level, const char *message);

/* Settings for a server, a replica or a remote. A field that is zero has its default. The library
 * copies the options, including their strings, and ignores those for another kind of handle. */
typedef struct fabsync_options {
    size_t struct_size;   /* set by FABSYNC_OPTIONS_INIT */
    const char *provider; /* "auto" (default), "verbs", "netdir", "tcp", "sockets" */
    const char *key_file; /* from `fabsync keygen`; both ends prove the key, and encrypt */
    fabsync_log_fn *log;
    void *log_context;
    /* The largest dataset to publish or accept, in bytes. The default is 1 TiB. */
    uint64_t max_size;
    /* Server: the most memory, in bytes, that each dataset may use to save old bytes that replicas
     * and readers still need. The default is 256 MiB. */
    uint64_t budget;
    /* Server: how long fabsync_will_write() may wait for replicas, in total for one version. The
     * default is 5000. */
    int32_t max_write_wait_ms;
    /* A peer that is silent for this long counts as lost. The default is 4000, and the least is
     * 100. */
    int32_t peer_timeout_ms;
    /* Server: the most connections at once, counting each path. The default is 1024. */
    uint32_t max_connections;
    /* Any of the flags below, from FABSYNC_INSECURE on. */
    uint32_t flags;
    /* The text of a key file, in place of `key_file`. */
    const char *key;
    /* Replica: a folder in which to save the copy, so that it survives a restart. The folder is
     * made if its parent exists. A server that has a `term` saves its one dataset there. */
    const char *state_folder;
    /* Where the threads that move the data run: "none" (default), "auto" (on the adapter's NUMA
     * node), "node:N" or "cpu:LIST". */
    const char *bind;
    /* Replica: "HOST:PORT" to listen on for other replicas. Replicas that set this pass large
     * updates on to one another, so that the publisher sends the bytes only once. */
    const char *relay;
    /* Server or relay, with the provider "auto": the port for RDMA. The default is the port in the
     * address. On iWARP, which shares its ports with TCP, the default is any free port. */
    uint64_t rdma_port;
    /* Remote, with FABSYNC_FETCH_DELETE: the most names to remove after one listing. If more would
     * go, the fetch removes none and fails with FABSYNC_ETOOBIG. The default is no limit, and -1
     * allows no removal. */
    int64_t max_delete;
    /* Replica or remote: the paths to the server, which are used together, up to 16. "auto" is
     * every pair of interfaces that reach each other. A number is that many paths to the server's
     * address. "HOST[:PORT],..." adds a path to each of those addresses of the same server. The
     * default is one path. */
    const char *paths;
    /* Server: the term of what it publishes. A replica with a list of sources follows the highest
     * term, and takes only one publication in each. So raise it each time that you publish anew. */
    uint64_t term;
    /* Server: compare each replica with the dataset in the background, at this many bytes a second.
     * Differences are reported, and not repaired. The default is not to compare. */
    uint64_t verify_rate;
    /* Replica: keep the copy in shared memory under this name, which is 1 to 100 bytes of UTF-8
     * with no slash or backslash. Other processes of this host then subscribe to "shared:NAME". */
    const char *share;
    /* With `share`: a group whose members may subscribe. By default only this user may. */
    const char *share_group;
    /* With `share`: kill a process whose view has held up the next version for this long. The
     * default is to wait for it. */
    int64_t max_hold_ms;
    /* Replica: its lasting name in the server's status, which then also lists it while it is down.
     * It is up to 127 bytes of UTF-8, with no control characters. */
    const char *replica_name;
    /* Remote: fabsync_fetch() keeps the remote's traffic to this many bytes a second, on average.
     * The least is 4096, and the default is no limit. */
    uint64_t bandwidth_limit;
} fabsync_options;

enum {
    /* Server: listen beyond loopback with no key. Anyone who can connect can then read all data. */
    FABSYNC_INSECURE = 1,
    /* Replica: fetch one version and disconnect. The first failure is final. The publisher does not
     * count this one-time reader as a replica. */
    FABSYNC_ONCE = 2,
    /* With a key, on a network that you trust: if both ends set this, bulk data that goes by RMA is
     * neither encrypted nor checked, and so needs no copy. Messages stay protected. */
    FABSYNC_CLEAR_BULK = 4,
    /* On either end, for a slow link: the server compresses what it sends, if the data shrinks. */
    FABSYNC_COMPRESS = 8,
    /* Server: find the changes at each commit, so that stores need no fabsync_will_write(). Each
     * dataset then takes twice its size, and it is fabsync_commit() that may wait for replicas.
     * Still announce what a device writes. No store or I/O may be under way during a commit. */
    FABSYNC_TRACK_WRITES = 16,
    /* Replica: keep two copies. Readers then do not wait for an update, and a held view does not
     * hold up the next version. A version counts as replicated once it can be acquired. */
    FABSYNC_SECOND_COPY = 32,
    /* For the lowest latency: poll, and never sleep. The thread that moves the data polls while it
     * has a connection. fabsync_acquire() and fabsync_wait_replicated() poll while they wait. Each
     * of these needs a core of its own. */
    FABSYNC_SPIN = 64,
    /* Server: fabsync_will_write() never waits. A writer that outruns the link can then keep
     * replicas from catching up. */
    FABSYNC_NO_WRITE_WAIT = 128,
    /* With FABSYNC_TRACK_WRITES: a promise that you announce every write by DMA or by io_uring's
     * fixed buffers. Without the promise, each commit compares the whole dataset whenever the
     * process has pinned memory, as it always has with verbs. */
    FABSYNC_NO_DEVICE_WRITES = 256
};

/* clang-format off */
#define FABSYNC_OPTIONS_INIT \
    {sizeof(fabsync_options), NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, 0, \
     0, NULL, 0, 0, NULL, NULL, 0, NULL, 0}
/* clang-format on */

/* ---- The side that owns the data ---- */

typedef struct fabsync_server fabsync_server;
typedef struct fabsync_dataset fabsync_dataset;

/* Starts a server. `address` is "HOST:PORT", or "HOST" for port 7420. HOST is a name, an IPv4
 * address or [IPv6]. `options` may be NULL. The first listen or subscribe of a process loads
 * libfabric, which takes 0.3 s with some builds. */
int fabsync_listen(const char *address, const fabsync_options *options, fabsync_server **server);
/* The server's "HOST:PORT", with the actual port if you gave 0. The string is valid until the
 * server is closed. */
const char *fabsync_server_address(const fabsync_server *server);
/* Disconnects all clients. Waits and writes, both current and later, fail with FABSYNC_ECLOSED. */
void fabsync_server_stop(fabsync_server *server);
/* Stops the server and frees it. This also unpublishes and frees its datasets. */
void fabsync_server_close(fabsync_server *server);

/* Offers the memory at `data` as version 1 of a dataset. `name` is 1 to 4096 bytes of UTF-8. The
 * memory may have any alignment. You still own it, and must keep it valid while it is published.
 * Replicas have the bytes at another address, so store offsets and not pointers. */
int fabsync_publish(fabsync_server *server, const char *name, void *data, size_t size,
                    fabsync_dataset **dataset);
/* Announces a range. Call this before you store into the range; the announcement lasts until the
 * next commit. There is no rollback. The call waits only if the old bytes that replicas still need
 * would exceed the budget.
 *
 * A commit takes all announced writes. So if several threads write, each must hold a lock of yours
 * from this call until its commit returns. */
int fabsync_will_write(fabsync_dataset *dataset, size_t offset, size_t length);
/* Announces the range as fabsync_will_write() does, and copies `source` into it. */
int fabsync_write(fabsync_dataset *dataset, size_t offset, const void *source, size_t length);
/* Makes the same buffer longer or shorter from the next commit on. You vouch that it has `size`
 * bytes. Added bytes count as announced, and you may store into them at once. Once that commit has
 * returned, nothing reads a tail that was cut off. Shortening may wait as fabsync_replace() does.
 */
int fabsync_resize(fabsync_dataset *dataset, size_t size);
/* Makes the next version from all announced writes. Its number goes to `version`, which may be
 * NULL. The call never waits for replicas, except under FABSYNC_TRACK_WRITES, where it may wait as
 * fabsync_will_write() does.
 *
 * Two datasets are never committed together, so keep data that must agree in one dataset. */
int fabsync_commit(fabsync_dataset *dataset, uint64_t *version);
/* Commits a different buffer, of any size, as the next version. Only new bytes travel, wherever
 * the old ones have moved.
 * After success you may free the old buffer. After a failure the old buffer stays published.
 *
 * The call fails if the new buffer overlaps the old one, or if there are uncommitted writes. Under
 * FABSYNC_TRACK_WRITES neither is a failure, and the old buffer may be freed already. */
int fabsync_replace(fabsync_dataset *dataset, void *data, size_t size, uint64_t *version);
/* Waits until `replicas` distinct, connected replicas have all of `version`, or of a later version,
 * in memory. That does not mean that the version is on disk, or that a reader has seen it.
 *
 * Once the publisher has heard of a higher term, the result is FABSYNC_EDEPOSED. */
int fabsync_wait_replicated(fabsync_dataset *dataset, uint64_t version, unsigned replicas,
                            int timeout_ms);
/* Compares every connected replica with the dataset. Call it as the writer, between commits. What
 * differs is committed again as one new version, so the publisher's bytes win, and the call waits
 * until the replicas have that. `bytes_repaired`, which may be NULL, gets how many bytes those
 * were, or 0 if all were equal.
 *
 * The call fails if a replica could not be compared in full. What was found is still repaired. */
int fabsync_verify(fabsync_dataset *dataset, int timeout_ms, uint64_t *bytes_repaired);
/* Withdraws the dataset and frees its handle. On return, fabsync no longer reads the buffer. */
void fabsync_unpublish(fabsync_dataset *dataset);

/* ---- The side that keeps a copy ---- */

typedef struct fabsync_replica fabsync_replica;

/* Exactly the bytes of one version. They do not change until the view is released. */
typedef struct fabsync_view {
    const void *data;
    size_t size;
    uint64_t version; /* the publisher's count of versions, from 1 in each epoch */
    uint64_t epoch;   /* changes when the dataset is published anew, as after a restart */
    uint64_t serial;  /* the replica's own count of versions; it grows across epochs too */
    uint32_t flags;   /* FABSYNC_VIEW_... */
    uint64_t term;    /* of the publisher that made the version */
} fabsync_view;

enum {
    /* The version was loaded from the state folder, and is not yet compared with the publisher. */
    FABSYNC_VIEW_UNCONFIRMED = 1
};

typedef struct fabsync_range {
    size_t offset;
    size_t length;
} fabsync_range;

/* Starts a replica of a dataset or served file. `source` is "HOST:PORT/NAME", and `options` may be
 * NULL. The call returns at once, and the replica connects and reconnects in the background. It
 * waits for a server or a name that is not there yet.
 *
 * "HOST:PORT,HOST:PORT/NAME" is a list of up to 16 servers that may publish the dataset. The
 * replica follows the one with the highest term. It never takes a lower term than it has seen, nor
 * another epoch at the same term.
 *
 * "shared:NAME" reads the copy that another process of this host keeps with the option `share`.
 * That needs neither a copy nor libfabric. A child of fork() does not inherit the memory of such
 * views, nor of the owner's. */
int fabsync_subscribe(const char *source, const fabsync_options *options,
                      fabsync_replica **replica);
/* Gives a view of a whole version whose serial is above `after`, and waits if there is none yet.
 * Pass 0 to take any version, or your last view's serial to get a newer one. The view is never
 * older than the version that the replica had acknowledged when the call began.
 *
 * If no such version comes in time, the result is FABSYNC_ETIMEDOUT, and fabsync_last_error() says
 * what the replica is waiting for. An error that waiting cannot cure is returned at once.
 *
 * A held view holds up the next version, so release your view first. Otherwise this call fails with
 * FABSYNC_EHELD after a second. For another process's view of a shared copy, it goes on waiting. */
int fabsync_acquire(fabsync_replica *replica, uint64_t after, int timeout_ms,
                    const fabsync_view **view);
/* Gives the ranges in which `view` may differ from the earlier view with serial `since`. They are
 * sorted and disjoint, and cover at least every change. If `since` is 0 or too long ago, the result
 * is the whole dataset. The array is valid until you call this again on the view, or release the
 * view. */
int fabsync_changes(const fabsync_view *view, uint64_t since, const fabsync_range **ranges,
                    size_t *count);
/* Gives a view back. Any thread may do so, even after the view's replica was closed. */
void fabsync_release(const fabsync_view *view);
/* Disconnects the replica. Waits, both current and later, fail with FABSYNC_ECLOSED. */
void fabsync_replica_stop(fabsync_replica *replica);
/* Publishes the replica's newest version on `server` under the same name, with no copy. It becomes
 * version 1 of a new epoch. `term` must be above any that the replica has seen, and 0 takes the
 * next. If the replica has a state folder, the dataset goes on saving to it.
 *
 * The memory stays the library's. You may write at `*data` until the dataset is unpublished or
 * replaced, which frees it. fabsync_resize() grows it in place.
 *
 * After success the replica is stopped, and you must still close it. After a failure it goes on as
 * it was. The result is FABSYNC_EHELD while a view is held, FABSYNC_ENOENT before the replica has a
 * version, and FABSYNC_EINVAL if the term is too low.
 *
 * A shared copy stops being shared, and its readers' views count as held. Only its owner can
 * promote it; a reader gets FABSYNC_ENOTSUP. */
int fabsync_promote(fabsync_replica *replica, fabsync_server *server, uint64_t term, void **data,
                    size_t *size, fabsync_dataset **dataset);
/* Stops the replica and frees it. Views that are still held stay valid. */
void fabsync_replica_close(fabsync_replica *replica);

/* ---- Files, and reading without a replica ---- */

/* Offers a file under its base name, or all files in a folder under their relative paths. Each
 * request sees the files as they are then. A link that leads out of the folder is not offered.
 * Clients can list, read, fetch and subscribe to the files. Your program's own locks on them stay
 * in force, and count like any other program's. */
int fabsync_serve(fabsync_server *server, const char *path);

/* A client's connection to a server. Any number of threads may make calls on it at once. */
typedef struct fabsync_remote fabsync_remote;

/* Makes a remote for the server at `address`, which is "HOST:PORT". The call returns at once, and
 * the remote connects and reconnects in the background. A later call on the remote waits for the
 * current attempt to connect, and gives that attempt's error if it fails. */
int fabsync_connect(const char *address, const fabsync_options *options, fabsync_remote **remote);
/* Disconnects the remote. Calls, both current and later, fail with FABSYNC_ECLOSED. */
void fabsync_remote_stop(fabsync_remote *remote);
/* Stops the remote and frees it. Close its files first. */
void fabsync_remote_close(fabsync_remote *remote);

/* Selects files and datasets. A field that is zero sets no bound, and a NULL filter selects all. */
typedef struct fabsync_filter {
    size_t struct_size;  /* set by FABSYNC_FILTER_INIT */
    const char *pattern; /* *, ? and [...] within a segment, ** across them; or a folder's name */
    const char *from;    /* the first name, in the order of bytes */
    const char *to;      /* the last name; names that begin with it are selected too */
    int64_t since_ns;    /* modified then or later */
    int64_t until_ns;    /* modified before then */
    /* Patterns of names to leave out, ending with NULL. As in rsync, one matches at any depth
     * unless it begins with a slash, and only folders if it ends with one. All in a folder that
     * matches is left out too. */
    const char *const *exclude;
} fabsync_filter;

/* clang-format off */
#define FABSYNC_FILTER_INIT {sizeof(fabsync_filter), NULL, NULL, NULL, 0, 0, NULL}
/* clang-format on */

/* A file or a dataset. */
typedef struct fabsync_entry {
    const char *name;
    const char *error; /* why the server cannot offer this file or folder, or NULL */
    uint64_t size;
    int64_t modified_ns;
    uint64_t version; /* differs after a file changes; for a dataset, its version number */
    uint32_t flags;   /* FABSYNC_ENTRY_... */
} fabsync_entry;

enum {
    FABSYNC_ENTRY_BUSY = 1,   /* its writer has it locked */
    FABSYNC_ENTRY_RECENT = 2, /* changed in the last 2 s, so it may have a writer without a lock */
    FABSYNC_ENTRY_EXECUTABLE = 4,
    FABSYNC_ENTRY_DATASET = 8
};

typedef struct fabsync_listing {
    size_t count;
    const fabsync_entry *const *entries; /* sorted by the bytes of their names */
} fabsync_listing;

/* Lists the server's files and datasets that the filter selects. */
int fabsync_list(fabsync_remote *remote, const fabsync_filter *filter, int timeout_ms,
                 const fabsync_listing **listing);
/* Frees a listing and its entries. */
void fabsync_listing_free(const fabsync_listing *listing);

/* One version of a file or a dataset, open for reading. Reads fail once its connection is lost. */
typedef struct fabsync_file fabsync_file;

/* Flags for fabsync_open() and fabsync_fetch(). Their values differ from those of the options'
 * flags, so that a mix-up is refused. */
enum {
    /* Do not wait for a file that its writer has locked. fabsync_open() gives FABSYNC_EBUSY, and
     * fabsync_fetch() goes on with the other files. */
    FABSYNC_OPEN_SKIP_BUSY = 0x10000,
    /* Take a lease: the server holds a shared lock on the file while it is open or being
     * fetched. */
    FABSYNC_OPEN_LEASE = 0x20000
};

/* Opens the server's current version of a file or a dataset. If the file's writer has it locked,
 * the call waits. `flags` are FABSYNC_OPEN_... */
int fabsync_open(fabsync_remote *remote, const char *name, unsigned flags, int timeout_ms,
                 fabsync_file **file);
/* The file's name, size and time when it was opened. The entry is valid until the file is
 * closed. */
const fabsync_entry *fabsync_file_entry(const fabsync_file *file);
/* Reads the whole range from the version that was opened. If the file has changed, the result is
 * FABSYNC_ECHANGED, and you must open it again. Appending does not count as a change.
 *
 * After a failure the buffer's contents are undefined, but nothing writes to it any more. To ensure
 * that, a read that times out may take a second longer, and may drop the connection. */
int fabsync_read(fabsync_file *file, uint64_t offset, void *buffer, size_t size, int timeout_ms);

typedef struct fabsync_extent {
    fabsync_file *file;
    uint64_t offset;
    void *buffer;
    size_t size;
} fabsync_extent;

/* Does fabsync_read() for each extent, with the reads in flight together. It stops at the first
 * failure. */
int fabsync_read_many(const fabsync_extent *extents, size_t count, int timeout_ms);
/* Closes the file, and ends its lease. */
void fabsync_file_close(fabsync_file *file);

enum {
    /* Keep running, and copy each change, until the remote is stopped. */
    FABSYNC_FETCH_FOLLOW = 0x40000,
    /* Remove the selected files that the server is known not to have. While the folder, disk or
     * dataset that a copy came from is unavailable, the copy stays, and counts as a failure. */
    FABSYNC_FETCH_DELETE = 0x80000,
    /* Do not wait for the disk. A power loss may then leave a file damaged. */
    FABSYNC_FETCH_NO_FLUSH = 0x100000,
    /* Compare all bytes, even where size and time match. When following, do so periodically. */
    FABSYNC_FETCH_COMPARE = 0x200000,
    /* For files that only grow: add the new bytes to the copy in place, and compare its old part
     * only once the file has stopped growing. */
    FABSYNC_FETCH_APPEND = 0x400000,
    /* Change nothing, and report what would be saved and removed. It cannot follow. */
    FABSYNC_FETCH_DRY_RUN = 0x800000,
    /* Copy symbolic links as links. With Windows at either end, or a server of release 1.0, the
     * fetch logs a warning and goes on as without this flag. */
    FABSYNC_FETCH_LINKS = 0x1000000
};

enum {
    FABSYNC_PROGRESS_MOVING = 1, /* only the counts have changed */
    FABSYNC_PROGRESS_SAVED = 2,
    FABSYNC_PROGRESS_UNCHANGED = 3,
    FABSYNC_PROGRESS_WAITING = 4, /* the file's writer has it locked */
    FABSYNC_PROGRESS_SKIPPED = 5, /* it is locked or gone, or is a link or a special file */
    FABSYNC_PROGRESS_FAILED = 6,
    FABSYNC_PROGRESS_REMOVED = 7,
    FABSYNC_PROGRESS_CAUGHT_UP = 8 /* while following; the counts then start again */
};

typedef struct fabsync_progress {
    int32_t event;     /* FABSYNC_PROGRESS_... */
    const char *name;  /* of the file that the event is about, or NULL */
    const char *cause; /* why that file waits, was skipped or failed; or NULL */
    uint64_t size;     /* of that file */
    uint64_t files_done, files_total;
    uint64_t bytes_done, bytes_total; /* the total shrinks by what needs no copy */
    int64_t disk_ns;                  /* time spent on this host's files */
    int64_t network_ns;               /* time spent waiting for the server */
} fabsync_progress;

/* Reports a fetch's progress. Calls come one at a time, on any thread. The callback may stop the
 * remote. */
typedef void fabsync_progress_fn(void *context, const fabsync_progress *progress);

/* Copies the selected files that differ into the folder `destination`, which is made if its parent
 * exists. `destination` names a file instead if the pattern is one plain name, unless `destination`
 * is a folder already or ends in a slash.
 *
 * `flags` are FABSYNC_FETCH_... and FABSYNC_OPEN_... `patience_ms` is how long to wait for writers'
 * locks or, when following, for a server that is down. `progress` may be NULL.
 *
 * A file that fails does not stop the others, and its code is returned at the end. If nothing
 * matches, the result is FABSYNC_ENOENT.
 *
 * The call opens and closes files in `destination`, which ends this process's fcntl() locks on
 * them. */
int fabsync_fetch(fabsync_remote *remote, const fabsync_filter *filter, const char *destination,
                  unsigned flags, int patience_ms, fabsync_progress_fn *progress, void *context);

/* ---- Status ---- */

enum {
    FABSYNC_STATE_CONNECTING = 1,   /* has never been connected */
    FABSYNC_STATE_SYNCING = 2,      /* connected; making its first copy, or resyncing */
    FABSYNC_STATE_LIVE = 3,         /* connected, with a whole version, and getting updates */
    FABSYNC_STATE_DISCONNECTED = 4, /* was connected; the last version is still served */
    FABSYNC_STATE_STOPPED = 5,
    /* Connected, with a whole version from a server that is itself out of date: it cannot load a
     * served file's changes, or it is deposed. `error` says why, and `since_ns` since when. */
    FABSYNC_STATE_BEHIND = 6,
    FABSYNC_STATE_DEPOSED = 7 /* dataset: a replica has told it of a higher term */
};

enum {
    FABSYNC_STATUS_TOO_SLOW = 1,    /* the link does not keep up with the writes */
    FABSYNC_STATUS_UNCONFIRMED = 2, /* views would be FABSYNC_VIEW_UNCONFIRMED */
    /* Each tracked commit compares the whole dataset; the log says why. */
    FABSYNC_STATUS_COMPARES_ALL = 4,
    FABSYNC_STATUS_CONFLICT = 8, /* two epochs have the same term */
    FABSYNC_STATUS_DIFFERS = 16  /* verifying has found a difference that is still there */
};

/* The status of one replica, as seen from either end. For a dataset, it has the sum of its
 * replicas' bytes and the worst of their lags. Initialise it with FABSYNC_STATUS_INIT.
 *
 * `stale_ns` is 0 while a new view would have the publisher's newest version. Otherwise it grows
 * from the first commit that readers lack, or from when contact was lost. Each end uses only its
 * own clock. A dataset has the worst of its replicas, with named ones that are down. */
typedef struct fabsync_status {
    size_t struct_size;
    int32_t state;          /* FABSYNC_STATE_... */
    uint32_t flags;         /* FABSYNC_STATUS_... */
    int32_t error;          /* the code that goes with error_text, or 0 */
    int32_t save_error;     /* the code that goes with save_error_text, or 0 */
    int64_t since_ns;       /* when `state` began */
    uint64_t replicas;      /* for a dataset: connected replicas and one-time readers */
    uint64_t epoch;         /* 0 until there is a version */
    uint64_t version;       /* the newest whole version there, or 0 */
    uint64_t size;          /* of that version */
    uint64_t saved_version; /* with a state folder: the newest version that is on disk, or 0 */
    uint64_t lag;           /* versions behind the publisher, as last heard */
    uint64_t copy_done;     /* bytes moved of the copy or update under way... */
    uint64_t copy_total;    /* ...out of this many; 0 when there is none */
    uint64_t wire_bytes;    /* sent and received so far, without the provider's own headers */
    uint64_t bytes_per_second;
    char provider[16];
    char peer[272];            /* the other end's address; for a dataset, the server's own */
    char provider_reason[512]; /* why this provider, and what was wrong with a better one */
    char error_text[512];      /* the last failure; a replica's is cleared once it is live */
    char save_error_text[512]; /* why saving to the state folder fails */
    uint64_t term;             /* of `version` */
    uint64_t highest_term;     /* that this end has heard of */
    uint64_t verified_bytes;   /* compared so far, by fabsync_verify() and in the background */
    uint64_t differences;      /* blocks of up to 4 KiB that were found to differ, so far */
    uint64_t readers;          /* of a shared copy: the subscriptions to it */
    char held_by[128];         /* of a shared copy: whose view holds up the next version, or "" */
    int64_t stale_ns;          /* how long the copy has been out of date, or may have; else 0 */
    char replica_name[128];    /* the replica's option of that name, or "" */
} fabsync_status;

/* clang-format off */
#define FABSYNC_STATUS_INIT \
    {sizeof(fabsync_status), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, {0}, {0}, {0}, {0}, {0}, \
     0, 0, 0, 0, 0, {0}, 0, {0}}
/* clang-format on */

/* Fills in the replica's own status. */
int fabsync_replica_status(fabsync_replica *replica, fabsync_status *status);
/* Fills in the remote's status. The state is FABSYNC_STATE_LIVE while the remote is connected. A
 * remote has no version. */
int fabsync_remote_status(fabsync_remote *remote, fabsync_status *status);
/* Fills in the status of the dataset, with all its replicas taken together. */
int fabsync_dataset_status(fabsync_dataset *dataset, fabsync_status *status);
/* Fills in the status of one of the dataset's replicas or one-time readers. `index` counts from 0,
 * oldest connection first. Past the last, the result is FABSYNC_ENOENT. */
int fabsync_dataset_replica_status(fabsync_dataset *dataset, unsigned index,
                                   fabsync_status *status);

/* Fills in the status of one of the replica's paths to its server; see the option `paths`. `index`
 * counts from 0. Past the last, the result is FABSYNC_ENOENT. A path that is in use is
 * FABSYNC_STATE_LIVE, and any other says why not in `error`. Besides those, only `since_ns`,
 * `wire_bytes`, `bytes_per_second`, `provider` and `peer` are set. */
int fabsync_replica_path_status(fabsync_replica *replica, unsigned index, fabsync_status *status);
/* The same for a remote. */
int fabsync_remote_path_status(fabsync_remote *remote, unsigned index, fabsync_status *status);
/* The same as the server sees it, for the replica that fabsync_dataset_replica_status() has at
 * `replica_index`. */
int fabsync_dataset_path_status(fabsync_dataset *dataset, unsigned replica_index, unsigned index,
                                fabsync_status *status);

/* ---- Events ---- */

/* Events are bits, and repeats of an event merge into one. So an event says what to look at, and
 * not how often it happened. */
enum {
    FABSYNC_EVENT_VERSION = 1,      /* replica: there is a new version to acquire */
    FABSYNC_EVENT_ACKNOWLEDGED = 2, /* dataset: a replica has a new version */
    FABSYNC_EVENT_CONNECTED = 4,
    FABSYNC_EVENT_PEER_LOST = 8,
    FABSYNC_EVENT_ERROR = 16, /* replica: acquire now fails with an error that waiting won't cure */
    FABSYNC_EVENT_BEHIND = 32, /* replica: it entered FABSYNC_STATE_BEHIND, or caught up */
    FABSYNC_EVENT_DEPOSED = 64 /* dataset: it entered FABSYNC_STATE_DEPOSED */
};

/* The events of one replica or dataset, which owns this handle and frees it. Either set a callback
 * or call fabsync_events_take(), but not both. */
typedef struct fabsync_events fabsync_events;

/* Gives the handle for the replica's events. */
fabsync_events *fabsync_replica_events(fabsync_replica *replica);
/* Gives the handle for the dataset's events. */
fabsync_events *fabsync_dataset_events(fabsync_dataset *dataset);

/* Receives events, on a thread of its own, one call at a time. The callback may block and may call
 * fabsync. It must not close or unpublish its own replica or dataset, because those calls wait for
 * it to return. */
typedef void fabsync_event_fn(void *context, unsigned events);

/* Sets the callback, which can be done only once. Events from before this call are delivered
 * too. */
int fabsync_events_set_callback(fabsync_events *events, fabsync_event_fn *callback, void *context);
/* Gives a descriptor for poll or epoll, which is readable while there are events to take. Do not
 * read or close it. On Windows the result is FABSYNC_ENOTSUP. */
int fabsync_events_fd(fabsync_events *events, int *fd);
/* Windows only: gives an event HANDLE, which is signalled while there are events to take. Do not
 * set, reset or close it. Elsewhere the result is FABSYNC_ENOTSUP. */
int fabsync_events_handle(fabsync_events *events, void **handle);
/* Windows only: sets the HANDLE of an I/O completion port, which can be done only once. Elsewhere
 * the result is FABSYNC_ENOTSUP.
 *
 * The port gets one packet now. After each fabsync_events_take(), it gets one more as soon as there
 * are events. A packet has `key`, no bytes and no OVERLAPPED. Keep the port open until the replica
 * or dataset is gone. A packet may still be queued after that. */
int fabsync_events_set_port(fabsync_events *events, void *port, uintptr_t key);
/* Returns the events since the last call, and forgets them. */
unsigned fabsync_events_take(fabsync_events *events);

#ifdef __cplusplus
}
#endif

#endif
