/* The soak's scenario "takeover": its members, and the memory that they share with the driver. */
#ifndef FABSYNC_TESTS_SOAK_TAKEOVER_H
#define FABSYNC_TESTS_SOAK_TAKEOVER_H

#include "soak.h"

/* The hosts are the first members. Any later member N is a reader on host N % HOSTS. */
#define HOSTS 4
#define MEMBERS (3 * HOSTS)
#define FIRST_PUBLISHER 1
/* Of a link and a host, which both count from 1 here. Lists of sources name the first link. */
#define HOST_ADDRESS "198.18.%d.%d"
#define SHARE_NAME "host-%d"
#define LEDGER_SLOTS ((size_t)1 << 22)

/* The run goes on until none of these is 0. */
enum count {
    COUNT_COMMITS,
    COUNT_PRIVATE_VIEWS,
    COUNT_SHARED_VIEWS,
    COUNT_RESTORES,
    COUNT_ADOPTIONS,
    COUNT_MOVES,
    COUNT_BYTES_SAVED,
    COUNT_STRIPED,
    COUNT_VIEWS_WITHOUT_A_PATH,
    COUNT_TAKEOVERS_FROM_THE_DEAD,
    COUNT_TAKEOVERS_FROM_THE_LIVING,
    COUNT_TAKEOVERS_WITH_READERS,
    COUNT_DEPOSED,
    COUNT_RETURNS,
    COUNT_KINDS
};

/* A term and a version in one word, which compares as they do. */
static inline uint64_t position(uint64_t term, uint64_t version)
{
    return term << 32 | version;
}

struct host_slot {
    /* The driver asks for a promotion to this term. The host clears it once it has tried. */
    _Atomic uint64_t order;
    _Atomic uint64_t published_term; /* 0 while it does not publish */
    _Atomic bool has_published;      /* and has not been a live replica since */
};

extern struct cluster {
    struct host_slot hosts[HOSTS];
    _Atomic uint64_t seen[MEMBERS];  /* the position of the last confirmed view */
    _Atomic uint64_t latest;         /* the highest position that was committed */
    _Atomic uint64_t latest_move;    /* the same for move_bytes(), set before it commits */
    _Atomic uint64_t promoting_term; /* its version 1 may have readers, but is not recorded yet */
    _Atomic uint64_t counts[COUNT_KINDS];
    _Atomic uint64_t ledger[LEDGER_SLOTS];
} * cluster;

/* ---- soak_host.c ---- */

void be_host(int number, uint64_t seed);
void be_reader(int number, uint64_t seed);

/* ---- soak_ledger.c: a record of every version that a publisher has committed ---- */

/* These take a version's bytes and its place in the form of a view. */
void ledger_add(const fabsync_view *version);
bool ledger_has(const fabsync_view *version);
/* Under any term and number. */
bool ledger_has_bytes(const fabsync_view *version);

#endif
