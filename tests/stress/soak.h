/* What the soak's driver, its scenarios and their processes share. */
#ifndef FABSYNC_TESTS_SOAK_H
#define FABSYNC_TESTS_SOAK_H

#include "../support/checked_data.h"
#include "base/basics.h"
#include "base/error.h"

#include <stdatomic.h>

#define MEMBER_LIMIT 12
#define PATIENCE (120 * SECOND)
#define PEER_TIMEOUT_MS 500
#define COMMIT_INTERVAL (50 * MILLISECOND)
#define DATASET_SIZE (2 * MIB)
#define FIRST_PORT 7420

enum fault {
    FAULT_KILL,
    FAULT_RESTART,
    FAULT_STOP,
    FAULT_PARTITION,
    FAULT_CUT_LINK, /* one of a host's two */
    FAULT_REBOOT,   /* kills a host with its readers, and clears its shared memory */
    FAULT_KINDS
};

/* A set of processes, called members and numbered from 0, and what must hold among them. All but
 * run_member() are called in the driver. */
struct scenario {
    const char *name;
    int members;
    enum fault last_fault;
    /* These two are never ended, so that a leak has time to show. */
    struct {
        int number;
        const char *name;
    } lasting[2];
    unsigned faults_to_show_leaks;

    void (*set_up)(void);
    /* Runs until SIGTERM, and ends the process at the first wrong thing. */
    void (*run_member)(int number, uint64_t seed);
    int (*choose_victim)(enum fault fault);
    void (*set_cut)(int number, enum fault fault, bool is_cut);
    void (*after_fault)(int number, enum fault fault);
    /* Waits until all have a version that is made from now on. */
    void (*await_everyone)(void);
    /* Names something that must happen in a run and has not yet, or gives NULL. */
    const char *(*missing)(void);
    void (*print_counts)(void);
};

extern const struct scenario steady_scenario, takeover_scenario;

/* ---- The driver, in soak.c ---- */

extern const char *soak_folder;
extern char soak_key[128];

/* Also prints the command that replays the run. */
PRINTF_LIKE(1, 2) _Noreturn void fail(const char *format, ...);
PRINTF_LIKE(1, 2) void shell(const char *format, ...);
/* Adds a line to the log, whose end is shown after a failure. Members may call this too. */
PRINTF_LIKE(1, 2) void note(const char *format, ...);
/* Zeros, which the members that are started later share with the driver. */
void *shared_memory(size_t size);
/* The seed's next number from `low` to `high`. */
int choose(int low, int high);
bool is_struck(int number);
/* The fault replaces any stop that the member is in, and lasts until it is healed. */
void strike(int number, enum fault fault);
void heal_all(void);
/* One pause of a wait. It fails after the deadline, or if a member has ended by itself. */
PRINTF_LIKE(2, 3) void check_patience(int64_t deadline, const char *format, ...);

/* ---- The members, in soak_member.c ---- */

_Noreturn void fail_member(const char *what);

static inline void require(bool condition, const char *what)
{
    if (!condition)
        fail_member(what);
}

/* Waits for SIGTERM for that long. */
bool is_told_to_end(int64_t within);
fabsync_options member_options(void);
/* Commits one change of any kind, but moves no bytes. */
int write_something(struct checked_data *data);
/* Commits another buffer, in which nearly all bytes have moved and a few may be inserted. */
int move_bytes(struct checked_data *data);

#endif
