/* Records what a served file is when it is opened, and checks what was read against that. */
#include "files/server/baseline.h"

static int fail_changed(const struct source *source, struct error *error)
{
    return FAIL(error, FABSYNC_ECHANGED,
                "%.200s changed while it was read; its writer should lock it, and its reader take "
                "a lease (--lease)",
                source->file.path);
}

/* Goes a chunk or a hole at a time, to notice a writer early. With `stops_at_growth`, the chain is
 * left unfinished if the file has grown. */
static int hash_all(const struct source *source, bool stops_at_growth, uint8_t *scratch,
                    struct digest *chain, struct error *error)
{
    uint64_t size = source->opened.size;
    *chain = (struct digest){0};
    for (struct range part = {0};
         part.end < size && (!stops_at_growth || fs_source_has_same_size(source));) {
        uint64_t data = fs_source_hole_end(source, part.end);
        part = (struct range){part.end, MIN(round_up(data + 1, CHUNK_SIZE), size)};
        int result = fs_source_hash(source, part, scratch, chain, error);
        if (result != 0)
            return result;
    }
    return 0;
}

/* A writer that edits and appends either still has its lock, or has changed the size. */
static bool was_left_alone(const struct source *source)
{
    struct error ignored;
    bool is_free = fs_file_share(&source->file, false, &ignored) == 0;
    fs_file_lock(&source->file, FILE_UNLOCKED, &ignored);
    return is_free && fs_source_has_same_size(source);
}

/* The lease has a descriptor of its own, so that closing that ends it. A file system that gives no
 * leases has no writers' locks either. */
static int hash_under_lease(struct source *source, const struct served_path *served_paths,
                            const char *name, uint8_t *scratch, struct digest *chain,
                            struct error *error)
{
    const atomic_bool *abandoned = source->abandoned;
    struct source lease;
    fs_source_close(source);
    int leased = fs_source_open(&lease, served_paths, name, SOURCE_LEASED, abandoned, error);
    if (leased == FABSYNC_EBUSY)
        return leased;
    int result = fs_source_open(source, served_paths, name, 0, abandoned, error);
    if (result == 0 && leased == 0 && source->opened.identity != lease.opened.identity)
        result = fail_changed(source, error);
    if (result == 0)
        result = hash_all(source, false, scratch, chain, error);
    fs_source_close(&lease);
    return result;
}

int fs_baseline_take(struct baseline *baseline, struct source *source,
                     const struct served_path *served_paths, const char *name, bool may_grow,
                     uint8_t *scratch, struct error *error)
{
    baseline->kind = source->is_recent || may_grow ? BASELINE_CHAIN : BASELINE_SIZE;
    if (baseline->kind == BASELINE_SIZE)
        return 0;
    int result = hash_all(source, true, scratch, &baseline->chain, error);
    if (result == 0 && !was_left_alone(source))
        result = hash_under_lease(source, served_paths, name, scratch, &baseline->chain, error);
    if (result != 0)
        fs_source_close(source);
    return result;
}

int fs_baseline_check_size(const struct baseline *baseline, const struct source *source,
                           struct error *error)
{
    return baseline->kind != BASELINE_SIZE || fs_source_has_same_size(source)
               ? 0
               : fail_changed(source, error);
}

int fs_baseline_check(const struct baseline *baseline, const struct source *source,
                      struct digest chain, struct error *error)
{
    if (baseline->kind == BASELINE_CHAIN && !digests_match(chain, baseline->chain))
        return fail_changed(source, error);
    return fs_baseline_check_size(baseline, source, error);
}
