/* What most of the library needs of the operating system: clocks, threads, wake-ups, memory, shared
 * libraries and addresses. Other topics have headers beside this one. Each platform is a folder. */
#ifndef FABSYNC_OS_OS_H
#define FABSYNC_OS_OS_H

#include "base/address.h"
#include "base/basics.h"
#include "base/error.h"

/* The platform's struct mutex, condition, thread and wakeup, and its OS_HAS_... features. */
#include "os_types.h"

/* ---- Clocks and random numbers ---- */

int64_t fs_now(void);
int64_t fs_wall_clock_ms(void);
/* Unpredictable, and never 0. */
int fs_random(uint64_t *value, struct error *error);

/* ---- Threads ---- */

void fs_mutex_init(struct mutex *mutex);
void fs_mutex_destroy(struct mutex *mutex);
void fs_lock(struct mutex *mutex);
void fs_unlock(struct mutex *mutex);
/* Unlocks, lets a thread that waits for the mutex have it, and locks again. */
void fs_relock(struct mutex *mutex);

void fs_condition_init(struct condition *condition);
void fs_condition_destroy(struct condition *condition);
/* May return early, so callers test their condition and the time again. */
void fs_condition_wait(struct condition *condition, struct mutex *mutex, int64_t deadline);
void fs_condition_broadcast(struct condition *condition);

/* The thread takes none of the application's signals. `thread` must stay where it is. */
int fs_thread_start(struct thread *thread, const char *name, void (*run)(void *), void *argument,
                    struct error *error);
void fs_thread_join(struct thread *thread);
/* How many processors the calling thread may run on; at least 1. */
size_t fs_processor_count(void);
/* Lets any thread that waits for this core have it. */
void fs_yield(void);
/* After this, the running thread may free its own `thread`. */
void fs_thread_detach(struct thread *thread);

/* Runs `function` once in the life of the process; other callers wait for it. */
void fs_once(struct once *once, void (*function)(void));

/* Has `function` run in each child of fork(), before fork() returns there. */
int fs_on_fork(void (*function)(void), struct error *error);

/* ---- Waking a thread ---- */

int fs_wakeup_open(struct wakeup *wakeup, struct error *error);
void fs_wakeup_close(struct wakeup *wakeup);
/* From any thread. Costs no system call while the wake-up is raised already. */
void fs_wakeup_raise(struct wakeup *wakeup);
void fs_wakeup_lower(struct wakeup *wakeup);
/* What an application can wait on. A system has one of the two; the other is FABSYNC_ENOTSUP. */
int fs_wakeup_fd(const struct wakeup *wakeup, int *fd, struct error *error);
int fs_wakeup_handle(const struct wakeup *wakeup, void **handle, struct error *error);
/* Queues a packet on an I/O completion port. FABSYNC_ENOTSUP where there are none. */
int fs_port_post(void *port, uintptr_t key, struct error *error);

#define WAIT_FD_LIMIT 256

/* Sleeps until the wake-up is raised, a descriptor is readable or the deadline comes. Lowers
 * the wake-up. */
void fs_wakeup_wait(struct wakeup *wakeup, const int *fds, size_t count, int64_t deadline);

/* ---- Memory ---- */

/* Address space, which costs nothing until committed. NULL on failure. */
void *fs_memory_reserve(size_t size);
/* The same, with up to the first `*large` bytes in Windows' large pages. Sets `*large` to how many.
 * Those are committed and resident until the release: discarding only clears them. NULL if there
 * are none to be had. Call it only on a thread that the library started. */
void *fs_memory_reserve_large(size_t size, size_t *large);
/* Makes reserved memory usable, in huge pages where the system and its size allow. */
bool fs_memory_commit(void *start, size_t size);
/* Faults committed pages in, and changes no byte, so others may write there meanwhile. Returns
 * whether that is worth another thread's time: not if faults are cheap, or the system cannot do it.
 */
bool fs_memory_populate(void *start, size_t size);
/* Gives the pages back. The memory stays writable, and reads as zeros. */
void fs_memory_discard(void *start, size_t size);
/* Lets the system take the pages when it needs them. Until the processor next stores to a page, the
 * page may turn to zeros at any moment. The memory stays writable. */
void fs_memory_discard_lazily(void *start, size_t size);
void fs_memory_release(void *start, size_t size);
/* What the process could still use without swapping or being killed. Lazily discarded pages count
 * as available, and on Linux may go on counting after they have been written again. */
uint64_t fs_memory_available(void);
/* Whether reserved addresses count against a limit, as `ulimit -v` sets one. */
bool fs_memory_limits_addresses(void);
/* How much it may pin for RDMA; UINT64_MAX if there is no limit. */
uint64_t fs_memory_lock_limit(void);

/* ---- Shared libraries ---- */

/* Loads libfabric for the life of the process. NULL on failure. */
void *fs_library_open_libfabric(struct error *error);
void (*fs_library_function(void *library, const char *name))(void);
/* Sets a function pointer to the library's function of that name. False if there is none. */
#define LOAD_FUNCTION(pointer, library, name)                                                      \
    (((pointer) = (__typeof__(pointer))fs_library_function((library), (name))) != NULL)
/* Runs `function` with those "NAME=VALUE" entries in the environment, except where the user has set
 * the name. The entries must last for good. Call it once in a process. */
int fs_environment_run_with(const char *const *defaults, size_t count, void (*function)(void),
                            struct error *error);
/* The errno value for a number that a library took from the socket calls. Others stay the same. */
int fs_errno_from_socket_error(int number);
/* The meaning of an errno value that a library's strerror() may not know, or NULL. */
const char *fs_errno_text(int number);

/* ---- Addresses ---- */

#define RESOLVED_LIMIT 8

/* Numeric addresses, in the system's order of preference. */
struct resolved {
    struct address addresses[RESOLVED_LIMIT];
    size_t count;
};

/* With `may_block` false it only accepts numbers. */
int fs_resolve(const struct address *address, bool may_block, struct resolved *resolved,
               struct error *error);
bool fs_address_from_sockaddr(const void *sockaddr, size_t length, struct address *address);
#define PORT_IN_USE_TEXT                                                                           \
    "the port is already in use; stop what holds it, or choose another (0 picks a free one)"
/* Binds a TCP socket and closes it again, for a precise reason why listening there fails. */
int fs_address_check_bind(const struct address *address, struct error *error);

#endif
