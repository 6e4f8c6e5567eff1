/* A served file that is being read, and whether what was read is of one version. */
#include "files/server/source.h"

#include "files/protocol/append.h"
#include "files/protocol/protocol.h"
#include "files/protocol/zeros.h"
#include "os/extents.h"
#include "os/pause.h"

#include <stdlib.h>

/* Longer than a tick of the file system's clock, and than most pauses of a writer at work. */
#define SETTLING_MS 50
/* An append sets the file's time before its size, and so looks like an overwrite for up to this
 * long. */
#define APPEND_TIME (20 * MILLISECOND)

static int fail_changed(const struct source *source, struct error *error)
{
    return FAIL(error, FABSYNC_ECHANGED,
                "%.200s changed while it was read; its writer should lock it, or write a new file "
                "and rename it into place",
                source->file.path);
}

static int read_all(const struct source *source, struct range range, uint8_t *bytes,
                    struct error *error)
{
    size_t got;
    int result = fs_file_read(&source->file, range.start, bytes, range_length(range), &got, error);
    return result == 0 && got < range_length(range) ? fail_changed(source, error) : result;
}

static bool may_grow(const struct source *source)
{
    return source->is_recent || (source->flags & SOURCE_BRIEF) == 0;
}

static int read_for_digest(void *source, struct range range, uint8_t *bytes, struct error *error)
{
    return read_all(*(const struct source **)source, range, bytes, error);
}

static int hash_ends(const struct source *source, struct digest *ends, struct error *error)
{
    return fs_hash_ends((struct byte_source){read_for_digest, &source}, source->opened.size, ends,
                        error);
}

/* A reader without a lease must not hold up the writer, whose next write shows in the times. */
static void unlock_unless_leased(const struct source *source)
{
    struct error ignored;
    if ((source->flags & SOURCE_LEASED) == 0)
        fs_file_lock(&source->file, FILE_UNLOCKED, &ignored);
}

static int record_facts(struct source *source, struct error *error)
{
    int result = fs_file_facts(&source->file, &source->opened, error);
    if (result != 0)
        return result;
    if (source->opened.kind != KIND_FILE)
        return fail_changed(source, error);
    source->is_recent = fs_age_ms(&source->opened) < RECENT_MS;
    return may_grow(source) ? hash_ends(source, &source->ends, error) : 0;
}

int fs_source_open(struct source *source, const struct served_path *served_paths, const char *name,
                   unsigned flags, const atomic_bool *abandoned, struct error *error)
{
    *source = (struct source){.flags = flags, .abandoned = abandoned};
    struct place place;
    int result = fs_served_paths_find_file(served_paths, name, &place, error);
    if (result != 0)
        return result;
    result = fs_folder_open_file(&place.folder, place.leaf, USE_READ, &source->file, error);
    fs_folder_close(&place.folder);
    if (result != 0)
        goto fail;
    result = fs_file_share(&source->file, (flags & SOURCE_LEASED) != 0, error);
    if (result == 0)
        result = record_facts(source, error);
    unlock_unless_leased(source);
    if (result != 0)
        goto fail;
    return 0;

fail:
    fs_source_close(source);
    if (result == FABSYNC_EBUSY)
        fs_error_set(error, result, "%.200s is being written: its writer has it locked", name);
    return result;
}

void fs_source_close(struct source *source)
{
    fs_file_close(&source->file);
}

bool fs_source_has_same_size(const struct source *source)
{
    struct facts now;
    struct error ignored;
    return fs_file_facts(&source->file, &now, &ignored) == 0 && now.size == source->opened.size;
}

void fs_source_settle(const struct source *source)
{
    /* Some file systems keep only whole seconds. */
    int64_t quiet_ms = source->opened.changed_ns % SECOND == 0 ? RECENT_MS : SETTLING_MS;
    if (source->is_recent)
        pause_for((quiet_ms - fs_age_ms(&source->opened)) * MILLISECOND, source->abandoned);
}

static int check_unchanged(const struct source *source, bool *is_touched, struct error *error)
{
    const struct facts *opened = &source->opened;
    struct facts now;
    int result = fs_file_facts(&source->file, &now, error);
    if (result == 0 && LOOKS_OVERWRITTEN(opened, &now)) {
        pause_for(APPEND_TIME, source->abandoned);
        /* On most of Linux's file systems, this also waits for a write that the disk holds up. */
        fs_file_hole_end(&source->file, 0);
        result = fs_file_facts(&source->file, &now, error);
    }
    if (result != 0 || (now.size == opened->size && now.modified_ns == opened->modified_ns &&
                        now.changed_ns == opened->changed_ns))
        return result;
    if (!MAY_BE_APPEND(opened, &now) || !may_grow(source))
        return fail_changed(source, error);
    *is_touched = true;
    struct digest ends;
    result = hash_ends(source, &ends, error);
    return result == 0 && !digests_match(ends, source->ends) ? fail_changed(source, error) : result;
}

/* The check comes last, so that it covers the moment at which the new size was taken. */
int fs_source_extend(const struct source *source, struct source *longer, struct error *error)
{
    *longer = *source;
    struct facts now;
    int result = fs_file_facts(&source->file, &now, error);
    if (result == 0 && now.size > source->opened.size) {
        result = fs_file_share(&source->file, (source->flags & SOURCE_LEASED) != 0, error);
        if (result == 0)
            result = record_facts(longer, error);
        unlock_unless_leased(source);
        if (result == 0)
            fs_source_settle(longer);
    }
    return result != 0 ? result : check_unchanged(source, &(bool){false}, error);
}

int fs_source_read(const struct source *source, struct range range, uint8_t *bytes,
                   bool *needs_confirmation, struct error *error)
{
    *needs_confirmation |= source->is_recent;
    int result = read_all(source, range, bytes, error);
    return result != 0 ? result : check_unchanged(source, needs_confirmation, error);
}

uint64_t fs_source_hole_end(const struct source *source, uint64_t offset)
{
    return MIN(fs_file_hole_end(&source->file, offset), source->opened.size);
}

/* Stores each chunk `stride` bytes after the one before, and adds it to `chain`. Without a stride
 * nothing is stored, so holes are not read. */
static int read_chunks(const struct source *source, struct range range, uint8_t *bytes,
                       size_t stride, struct digest *chain, bool *is_touched, struct error *error)
{
    uint64_t hole_end = 0;
    for (uint64_t at = range.start; at < range.end; at += CHUNK_SIZE, bytes += stride) {
        if (atomic_load(source->abandoned))
            return FAIL(error, FABSYNC_ECLOSED, "the reader has left");
        struct range chunk = {at, MIN(at + CHUNK_SIZE, range.end)};
        if (stride == 0 && hole_end <= at)
            hole_end = MIN(fs_source_hole_end(source, at), range.end);
        if (at + CHUNK_SIZE <= hole_end) {
            fs_digest_chain(chain, ZERO_CHUNK_DIGEST);
            continue;
        }
        int result = read_all(source, chunk, bytes, error);
        if (result != 0)
            return result;
        fs_digest_chain(chain, fs_digest_of(bytes, range_length(chunk)));
        if (source->progressed_at != NULL)
            *source->progressed_at = fs_now();
    }
    return check_unchanged(source, is_touched, error);
}

int fs_source_hash(const struct source *source, struct range range, uint8_t *scratch,
                   struct digest *chain, struct error *error)
{
    return read_chunks(source, range, scratch, 0, chain, &(bool){false}, error);
}

static int confirm(const struct source *source, struct range range, struct digest chain,
                   uint8_t *bytes, size_t stride, struct error *error)
{
    struct digest again = {0};
    bool is_touched = false;
    int result = read_chunks(source, range, bytes, stride, &again, &is_touched, error);
    if (result == 0 && !digests_match(again, chain))
        return fail_changed(source, error);
    if (result != 0 || !is_touched || (source->flags & SOURCE_LEASED) != 0)
        return result;
    /* A writer that has locked the file since may be in the middle of an update. */
    result = fs_file_share(&source->file, false, error);
    unlock_unless_leased(source);
    return result == FABSYNC_EBUSY && (source->flags & SOURCE_PATIENT) == 0
               ? fail_changed(source, error)
               : result;
}

int fs_source_confirm(const struct source *source, struct range range, struct digest chain,
                      uint8_t *scratch, struct error *error)
{
    return confirm(source, range, chain, scratch, 0, error);
}

int fs_source_read_whole(const struct source *source, uint8_t *bytes, struct error *error)
{
    struct range all = {0, source->opened.size};
    struct digest chain = {0};
    bool is_untimed = (source->flags & SOURCE_UNTIMED) != 0;
    bool needs_confirmation = source->is_recent || is_untimed;
    fs_source_settle(source);
    /* A large file that has changed already is not worth reading. */
    int result = all.end > CHUNK_SIZE ? check_unchanged(source, &needs_confirmation, error) : 0;
    if (result == 0)
        result = read_chunks(source, all, bytes, CHUNK_SIZE, &chain, &needs_confirmation, error);
    if (result != 0 || !needs_confirmation)
        return result;
    if (is_untimed)
        pause_for(SETTLING_MS * MILLISECOND, source->abandoned);
    return confirm(source, all, chain, bytes, CHUNK_SIZE, error);
}
