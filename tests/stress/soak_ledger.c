/* The record of committed versions: a set of hashes in shared memory. An entry takes one atomic
 * store, so any process may be killed at any time. */
#include "soak_takeover.h"

#include <xxhash.h>

#define PROBE_LIMIT 1000

/* The slot that has the hash, or else the free one where it belongs. */
static _Atomic uint64_t *find_slot(uint64_t hash)
{
    for (uint64_t probe = 0;; probe++) {
        require(probe < PROBE_LIMIT, "the ledger is full; run fewer faults");
        _Atomic uint64_t *slot = &cluster->ledger[(hash + probe) % LEDGER_SLOTS];
        uint64_t held = *slot;
        if (held == hash || held == 0)
            return slot;
    }
}

/* A deposed publisher may add entries at the same time as its successor. */
static void add(uint64_t hash)
{
    for (uint64_t held = 0; !atomic_compare_exchange_strong(find_slot(hash), &held, hash); held = 0)
        if (held == hash)
            return;
}

static uint64_t hash_bytes(const fabsync_view *version)
{
    return XXH3_64bits(version->data, version->size);
}

static uint64_t hash_with_place(const fabsync_view *version, uint64_t bytes)
{
    const uint64_t parts[] = {version->term, version->epoch, version->version, bytes};
    return XXH3_64bits(parts, sizeof parts);
}

void ledger_add(const fabsync_view *version)
{
    uint64_t bytes = hash_bytes(version);
    add(bytes);
    add(hash_with_place(version, bytes));
}

bool ledger_has(const fabsync_view *version)
{
    uint64_t hash = hash_with_place(version, hash_bytes(version));
    return *find_slot(hash) == hash;
}

bool ledger_has_bytes(const fabsync_view *version)
{
    uint64_t hash = hash_bytes(version);
    return *find_slot(hash) == hash;
}
