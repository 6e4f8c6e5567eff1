/* Keeps an open file to one version, across appends and reconnects. */
#include "mount/version.h"

#include "files/protocol/append.h"

#include <stdlib.h>

#define FEWEST_CLOSABLE 8
#define REFUSAL_LIMIT 4

/* ---- The handles that are open ---- */

/* A lease would end with its handle, and a dataset's snapshot too. */
static bool is_closable(const struct version *version)
{
    return !version->volume->options.leases &&
           (version->attributes.stamp.flags & FABSYNC_ENTRY_DATASET) == 0;
}

/* With the lock held. Returns the old handle, for the caller to release without the lock. */
static struct handle *swap_handle(struct version *version, struct handle *handle)
{
    struct handle *old = version->handle;
    version->handle = handle;
    list_remove(&version->by_use);
    if (handle != NULL && is_closable(version))
        list_append(&version->volume->closable, &version->by_use);
    return old;
}

static void close_excess(struct volume *volume)
{
    struct handle *oldest;
    do {
        fs_lock(&volume->lock);
        oldest = volume->closable.count > volume->closable_limit
                     ? swap_handle(LIST_ITEM(volume->closable.first, struct version, by_use), NULL)
                     : NULL;
        fs_unlock(&volume->lock);
        handle_release(oldest);
    } while (oldest != NULL);
}

/* The limit stays below what the server refused, until no file is open. */
bool version_make_room(struct call *call, int result)
{
    struct volume *volume = call->volume;
    if (result != FABSYNC_ETOOBIG || ++call->refusals > REFUSAL_LIMIT)
        return false;
    fs_lock(&volume->lock);
    size_t count = volume->closable.count;
    if (count > FEWEST_CLOSABLE)
        volume->closable_limit = MIN(volume->closable_limit, count * 3 / 4);
    fs_unlock(&volume->lock);
    close_excess(volume);
    return count > FEWEST_CLOSABLE;
}

/* ---- Opening ---- */

static int try_opening(struct call *call, const char *name, struct handle **handle)
{
    struct volume *volume = call->volume;
    uint64_t flags =
        REQUEST_DETAILS | REQUEST_GROWING | (volume->options.leases ? REQUEST_LEASE : 0);
    fabsync_file *file;
    int result;
    do {
        result =
            fs_remote_open(volume->remote, name, flags, call_deadline(call), &file, &call->error);
        if (result == 0)
            result = handle_make(call, file, handle);
    } while (call_should_retry(call, &result) || version_make_room(call, result));
    return result;
}

/* After a request that has met a writer: pauses and returns true, until the patience has run out.
 */
static bool waits_for_writer(struct call *call, int64_t began, int *result)
{
    if (call->tries_once || fs_now() - began >= call->volume->options.lock_patience)
        return false;
    call->gives_up_at = 0;
    return (*result = call_pause(call)) == 0;
}

static int open_handle(struct call *call, const char *name, struct handle **handle)
{
    int64_t began = fs_now();
    int result = try_opening(call, name, handle);
    /* A server that has just started may not have all its files yet. A lookup waits for that. */
    if (result == FABSYNC_ENOENT &&
        (result = name_look_up(call, name, &(struct attributes){0})) == 0)
        result = try_opening(call, name, handle);
    while ((result == FABSYNC_EBUSY || result == FABSYNC_ECHANGED) &&
           waits_for_writer(call, began, &result))
        result = try_opening(call, name, handle);
    assert(result != 0 || *handle != NULL);
    if (result == FABSYNC_ECHANGED)
        result = call->error.code = FABSYNC_EBUSY;
    return result;
}

/* With the lock held. Returns the old handle. */
static struct handle *install(struct version *version, struct handle *handle)
{
    version->has_grown |= handle->file->stamp.size != version->attributes.stamp.size;
    version->attributes = (struct attributes){handle->file->stamp, fs_now() + FRESH_TIME};
    version->ends = handle->file->ends;
    return swap_handle(version, handle);
}

int version_open(struct call *call, const char *name, struct version **opened)
{
    struct version *version = calloc(1, sizeof *version + strlen(name) + 1);
    if (version == NULL)
        return FAIL_NO_MEMORY(&call->error);
    struct handle *handle = NULL;
    int result = open_handle(call, name, &handle);
    if (result != 0) {
        free(version);
        return result;
    }
    version->volume = call->volume;
    version->users = 1;
    version->attributes.stamp = handle->file->stamp;
    memcpy(version->name, name, strlen(name) + 1);
    fs_lock(&call->volume->lock);
    install(version, handle);
    fs_unlock(&call->volume->lock);
    close_excess(call->volume);
    *opened = version;
    return 0;
}

struct version *version_retain(struct version *version)
{
    atomic_fetch_add(&version->users, 1);
    return version;
}

void version_release(struct version *version)
{
    if (version == NULL || atomic_fetch_sub(&version->users, 1) > 1)
        return;
    struct volume *volume = version->volume;
    fs_lock(&volume->lock);
    struct handle *handle = swap_handle(version, NULL);
    if (volume->closable.count == 0)
        volume->closable_limit = SIZE_MAX;
    fs_unlock(&volume->lock);
    handle_release(handle);
    free(version);
}

struct attributes version_attributes(struct version *version)
{
    fs_lock(&version->volume->lock);
    struct attributes attributes = version->attributes;
    fs_unlock(&version->volume->lock);
    return attributes;
}

bool version_merge(struct version *version, struct version *fresh)
{
    fs_lock(&version->volume->lock);
    bool merges = !version->has_grown && !version->is_overwritten &&
                  stamps_match(&version->attributes.stamp, &fresh->attributes.stamp);
    struct handle *old =
        merges && fresh->handle != NULL ? install(version, swap_handle(fresh, NULL)) : NULL;
    fs_unlock(&version->volume->lock);
    handle_release(old);
    return merges;
}

/* ---- Opening again ---- */

void version_note_overwritten(struct version *version)
{
    fs_lock(&version->volume->lock);
    version->is_overwritten = true;
    fs_unlock(&version->volume->lock);
}

static int fail_overwritten(struct call *call, struct version *version)
{
    version_note_overwritten(version);
    return FAIL(&call->error, FABSYNC_ECHANGED,
                "it has changed on the server since the program opened it; open it again");
}

/* What a version was at one moment. Release its handle, unless taking it has failed. */
struct version_state {
    struct handle *handle;
    struct entry_stamp stamp;
    struct digest ends;
};

static int take_state(struct call *call, struct version *version, struct version_state *known)
{
    fs_lock(&version->volume->lock);
    bool is_overwritten = version->is_overwritten;
    *known = (struct version_state){is_overwritten ? NULL : version->handle,
                                    version->attributes.stamp, version->ends};
    if (known->handle != NULL) {
        atomic_fetch_add(&known->handle->users, 1);
        swap_handle(version, known->handle); /* which makes it the most recently used */
    }
    fs_unlock(&version->volume->lock);
    return is_overwritten ? fail_overwritten(call, version) : 0;
}

/* Takes over the handle. It is dropped if another thread has been quicker. */
static void replace_handle(struct version *version, const struct version_state *known,
                           struct handle *handle)
{
    fs_lock(&version->volume->lock);
    if (version->handle == known->handle && stamps_match(&version->attributes.stamp, &known->stamp))
        handle = install(version, handle);
    fs_unlock(&version->volume->lock);
    handle_release(handle);
    close_excess(version->volume);
}

/* A lease that was lost has not kept writers out, so then not even an append is allowed. */
static int check_continues(struct call *call, const struct version_state *known, fabsync_file *file)
{
    const struct entry_stamp *now = &file->stamp;
    if (stamps_match(&known->stamp, now))
        return 0;
    bool has_lost_lease = call->volume->options.leases && known->handle == NULL;
    if (now->identity != known->stamp.identity || !MAY_BE_APPEND(&known->stamp, now) ||
        has_lost_lease || ((now->flags | known->stamp.flags) & FABSYNC_ENTRY_DATASET) != 0)
        return FABSYNC_ECHANGED;
    struct digest ends;
    int result = file_hash_ends(call, file, known->stamp.size, &ends);
    return result == 0 && !digests_match(ends, known->ends) ? FABSYNC_ECHANGED : result;
}

static int reopen(struct call *call, struct version *version, const struct version_state *known)
{
    struct handle *handle = NULL;
    int result = open_handle(call, version->name, &handle);
    /* An append sets the file's time before its size, so a second look is needed. */
    if (result == 0 && LOOKS_OVERWRITTEN(&known->stamp, &handle->file->stamp)) {
        handle_release(handle);
        result = open_handle(call, version->name, &handle);
    }
    if (result != 0)
        return result;
    result = check_continues(call, known, handle->file);
    if (result == 0)
        replace_handle(version, known, handle);
    else
        handle_release(handle);
    return result;
}

int version_acquire_handle(struct call *call, struct version *version, struct handle **handle)
{
    struct version_state known;
    int result;
    while ((result = take_state(call, version, &known)) == 0 && known.handle == NULL) {
        result = reopen(call, version, &known);
        if (result == FABSYNC_ECHANGED || result == FABSYNC_ENOENT)
            return fail_overwritten(call, version);
        if (result != 0 && !call_should_retry(call, &result))
            break;
    }
    assert(result != 0 || known.handle != NULL);
    *handle = known.handle;
    return result;
}

int version_check_continues(struct call *call, struct version *version, struct version *fresh)
{
    struct version_state known;
    int result = take_state(call, version, &known);
    if (result != 0)
        return result;
    struct handle *handle = NULL;
    result = version_acquire_handle(call, fresh, &handle);
    if (result == 0)
        result = check_continues(call, &known, handle->file);
    handle_release(handle);
    handle_release(known.handle);
    return result;
}

/* ---- Reading ---- */

static void forget_handle(struct version *version, struct handle *lost)
{
    fs_lock(&version->volume->lock);
    struct handle *old = version->handle == lost ? swap_handle(version, NULL) : NULL;
    fs_unlock(&version->volume->lock);
    handle_release(old);
}

int version_read(struct call *call, struct version *version, struct range range, uint8_t *bytes)
{
    for (int64_t began = fs_now();;) {
        struct handle *handle;
        int result = version_acquire_handle(call, version, &handle);
        if (result != 0)
            return result;
        result = file_read(call, handle->file, range, bytes);
        bool retries = call_should_retry(call, &result);
        if (result == FABSYNC_ECONNECTION)
            forget_handle(version, handle);
        else if (result == FABSYNC_ECHANGED)
            version_note_overwritten(version);
        handle_release(handle);
        if (!retries && !(result == FABSYNC_EBUSY && waits_for_writer(call, began, &result)))
            return result;
    }
}

/* A server of release 1.0 cannot extend a handle, so the name is opened again. It may be another
 * file's by now, so only the old handle can tell of a change. */
static int extend_by_name(struct call *call, struct version *version,
                          const struct version_state *known)
{
    uint8_t byte;
    int result =
        file_read(call, known->handle->file, (struct range){0, MIN(known->stamp.size, 1)}, &byte);
    if (result == 0)
        reopen(call, version, known);
    return result;
}

static int extend(struct call *call, struct version *version, const struct version_state *known)
{
    if (!fs_remote_has_feature(call->volume->remote, FEATURE_FOLDERS))
        return extend_by_name(call, version, known);
    fabsync_file *longer;
    int result;
    do
        result = fs_remote_extend(known->handle->file, call_deadline(call), &longer, &call->error);
    while (version_make_room(call, result));
    if (result != 0 || longer == NULL)
        return result;
    if (longer->stamp.size <= known->stamp.size) {
        fabsync_file_close(longer);
        return FAIL(&call->error, FABSYNC_EPROTOCOL, "the server has made a longer file shorter");
    }
    struct handle *handle;
    result = handle_make(call, longer, &handle);
    if (result == 0)
        replace_handle(version, known, handle);
    return result;
}

int version_refresh(struct call *call, struct version *version)
{
    struct version_state known;
    int result = take_state(call, version, &known);
    int64_t now = fs_now();
    if (result != 0 || now < version_attributes(version).expires) {
        handle_release(known.handle);
        return result;
    }
    struct call once = {call->volume, .tries_once = true};
    if (known.handle != NULL && (known.stamp.flags & FABSYNC_ENTRY_DATASET) == 0)
        result = extend(&once, version, &known);
    if (result == FABSYNC_ECONNECTION)
        forget_handle(version, known.handle);
    if (known.handle == NULL || result == FABSYNC_ECONNECTION)
        result = reopen(&once, version, &(struct version_state){NULL, known.stamp, known.ends});
    handle_release(known.handle);
    if (result == FABSYNC_ECHANGED)
        return fail_overwritten(call, version);
    fs_lock(&version->volume->lock);
    version->attributes.expires = now + FRESH_TIME;
    fs_unlock(&version->volume->lock);
    return 0;
}
