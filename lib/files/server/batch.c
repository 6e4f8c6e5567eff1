/* Reads many small files into one response. */
#include "files/server/batch.h"

#include "base/address.h"
#include "files/protocol/patch.h"

/* This many files are opened before any is read, so that their times to settle overlap. */
#define GROUP_SIZE 16
#define NOT_INCLUDED SIZE_MAX

struct wanted {
    const char *name;
    bool has_chunk_list;
    struct reader old; /* the chunk list or the page hashes of the client's version */
};

static bool take_wanted(struct batch_request *request, struct wanted *wanted)
{
    struct reader *names = &request->names;
    const uint8_t *end = memchr(names->at, '\0', names->left);
    if (end == NULL)
        return false;
    wanted->name = (const char *)read_bytes(names, (size_t)(end + 1 - names->at));
    uint64_t count = 0;
    if (request->has_hashes && !read_number(names, 2, &count))
        return false;
    wanted->has_chunk_list = count >= BATCH_CHUNK_LIST;
    size_t size = wanted->has_chunk_list ? count - BATCH_CHUNK_LIST : count * PAGE_HASH_SIZE;
    wanted->old = (struct reader){read_bytes(names, size), size};
    return wanted->old.at != NULL;
}

const char *fs_batch_take_name(struct batch_request *request)
{
    struct wanted wanted;
    return take_wanted(request, &wanted) ? wanted.name : NULL;
}

/* 0 if the request is malformed. */
static size_t count_wanted(struct batch_request request)
{
    size_t count = 0;
    for (struct wanted wanted; request.names.left > 0; count++)
        if (count == BATCH_LIMIT || !take_wanted(&request, &wanted))
            return 0;
    return count;
}

/* A file that grew may have been edited too, so the bytes that were read need not have existed. */
static bool read_unchanged(const struct source *source, uint8_t *bytes)
{
    struct error ignored;
    return fs_source_read_whole(source, bytes, &ignored) == 0 && fs_source_has_same_size(source);
}

/* Whether the client's description fits a file of that size. Reads its chunk list, if it has one.
 */
static bool can_compare(const struct wanted *wanted, uint64_t size, struct chunk_list *list)
{
    if (!wanted->has_chunk_list)
        return wanted->old.left / PAGE_HASH_SIZE <= page_count(size);
    return size > 0 && size <= PATCHED_SIZE_LIMIT &&
           fs_chunk_list_read(wanted->old, (struct range){0, PATCHED_SIZE_LIMIT}, list);
}

/* Leaves room for each of the entries `to_come` to say that it is not included. Returns the length
 * of the file's bytes or difference, or NOT_INCLUDED. */
static size_t write_batch_entry(const struct source *source, const struct batch_request *request,
                                const struct wanted *wanted, size_t to_come,
                                struct writer *response)
{
    uint64_t size = source->opened.size;
    size_t start = 2 + DIGEST_SIZE + (request->has_hashes ? DETAILED_STAMP_SIZE + 4 : STAMP_SIZE);
    size_t before =
        start + (wanted->has_chunk_list ? PATCH_OVERHEAD
                                        : difference_map_size(wanted->old.left / PAGE_HASH_SIZE));
    struct chunk_list list;
    bool is_included =
        source->file.path != NULL && range_fits(before + 2 * to_come, size, response->left) &&
        can_compare(wanted, size, &list) && read_unchanged(source, response->at + before);
    if (!is_included) {
        write_number(response, 2, 0);
        return NOT_INCLUDED;
    }
    struct digest digest = fs_digest_of(response->at + before, size);
    size_t length =
        wanted->has_chunk_list
            ? fs_patch_make(response->at + start, size, &list, request->seed)
            : fs_difference_make(response->at + start, size, wanted->old, request->seed);
    struct entry_stamp stamp = fs_stamp_of(&source->opened);
    stamp.flags |= request->has_hashes ? ENTRY_DETAILED : 0;
    write_number(response, 2, 1);
    fs_stamp_write(response, &stamp);
    fs_digest_write(response, digest);
    if (request->has_hashes)
        write_number(response, 4, length);
    write_skip(response, length);
    return length;
}

int fs_batch_write(const struct served_path *served_paths, struct batch_request request,
                   const atomic_bool *abandoned, struct writer *response,
                   struct batch_outcome *outcome, struct error *error)
{
    size_t left = count_wanted(request);
    if (left == 0)
        return FAIL(error, FABSYNC_EPROTOCOL, "the client sent a malformed batch of names");
    for (bool *is_included = outcome->is_included; left > 0;) {
        struct source sources[GROUP_SIZE] = {0};
        struct wanted group[GROUP_SIZE] = {0};
        size_t count = MIN(left, GROUP_SIZE);
        for (size_t i = 0; i < count; i++)
            if (take_wanted(&request, &group[i]) && !atomic_load(abandoned) &&
                fs_name_check(group[i].name, strlen(group[i].name), error) == 0)
                fs_source_open(&sources[i], served_paths, group[i].name, SOURCE_BRIEF, abandoned,
                               error);
        for (size_t i = 0; i < count; i++) {
            size_t length = write_batch_entry(&sources[i], &request, &group[i], --left, response);
            *is_included++ = length != NOT_INCLUDED;
            outcome->bytes += length != NOT_INCLUDED ? length : 0;
            fs_source_close(&sources[i]);
        }
    }
    return 0;
}
