/* A file that is open on the server. */
#include "mount/handle.h"

#include "files/protocol/append.h"

#include <stdlib.h>

int file_read(struct call *call, fabsync_file *file, struct range range, uint8_t *bytes)
{
    int64_t timeout = MAX(call_deadline(call) - fs_now(), 0);
    int result =
        fabsync_read(file, range.start, bytes, range_length(range), (int)(timeout / MILLISECOND));
    return result == 0 ? 0 : FAIL(&call->error, result, "%s", fabsync_last_error());
}

struct file_call {
    struct call *call;
    fabsync_file *file;
};

static int read_for_digest(void *context, struct range range, uint8_t *bytes, struct error *error)
{
    (void)error; /* it is the call's own */
    const struct file_call *reading = context;
    return file_read(reading->call, reading->file, range, bytes);
}

int file_hash_ends(struct call *call, fabsync_file *file, uint64_t size, struct digest *ends)
{
    return fs_hash_ends((struct byte_source){read_for_digest, &(struct file_call){call, file}},
                        size, ends, &call->error);
}

int handle_make(struct call *call, fabsync_file *file, struct handle **made)
{
    bool lacks_ends = (file->stamp.flags & FABSYNC_ENTRY_DATASET) == 0 &&
                      digests_match(file->ends, (struct digest){0});
    int result = lacks_ends ? file_hash_ends(call, file, file->stamp.size, &file->ends) : 0;
    *made = result == 0 ? malloc(sizeof **made) : NULL;
    if (*made == NULL) {
        fabsync_file_close(file);
        return result != 0 ? result : FAIL_NO_MEMORY(&call->error);
    }
    **made = (struct handle){file, 1};
    return 0;
}

void handle_release(struct handle *handle)
{
    if (handle == NULL || atomic_fetch_sub(&handle->users, 1) > 1)
        return;
    fabsync_file_close(handle->file);
    free(handle);
}
