/* Looks names up on the server, and reads its folders. */
#include "mount/names.h"

#include "base/text.h"
#include "files/protocol/name.h"
#include "mount/tree_listing.h"
#include "mount/version.h"

#include <stdio.h>

static bool is_a_leaf(const char *leaf)
{
    return strchr(leaf, '/') == NULL && fs_name_fault(leaf, false) == NULL;
}

bool name_join(const char *folder, const char *leaf, struct name_text *name)
{
    const char *slash = *folder != '\0' && *leaf != '\0' ? "/" : "";
    int length = snprintf(name->text, sizeof name->text, "%s%s%s", folder, slash, leaf);
    return length >= 0 && length <= NAME_LIMIT && fs_text_is_valid(name->text, (size_t)length) &&
           (*leaf == '\0' || fs_name_fault(leaf, false) == NULL);
}

static void write_text(struct writer *tail, const char *text, size_t length)
{
    write_bytes(tail, text, length);
    write_number(tail, 1, 0);
}

/* Only a connection tells which kind of server it is. */
static int await_connection(struct call *call)
{
    fabsync_remote *remote = call->volume->remote;
    if (fs_remote_lost_at(remote) == 0)
        return 0;
    return fs_remote_await_connection(remote, call_deadline(call), &call->error);
}

/* `name` is what a server of release 1.0 lists instead: the folder, or the one name to look up. */
static int browse(struct call *call, enum verb verb, struct reader tail, const char *name,
                  struct listing *listing, int64_t *expires)
{
    fabsync_remote *remote = call->volume->remote;
    int result;
    do {
        fs_listing_free(listing);
        *expires = fs_now() + FRESH_TIME;
        result = await_connection(call);
        if (result == 0)
            result = fs_remote_has_feature(remote, FEATURE_FOLDERS)
                         ? fs_remote_browse(remote, verb, tail, call_deadline(call), listing,
                                            &call->error)
                         : browse_tree_listing(call, verb, name, listing);
    } while (call_should_retry(call, &result) || version_make_room(call, result));
    return result;
}

static int take_stamp(const struct listing *found, const char *name, struct entry_stamp *stamp,
                      struct error *error)
{
    if (found->count == 0)
        return FAIL(error, FABSYNC_ENOENT,
                    "the server has nothing named \"%.200s\"; fabsync ls shows what there is",
                    name);
    if (found->entries[0].fault != NULL)
        return FAIL(error, FABSYNC_EIO, "%s", found->entries[0].fault);
    *stamp = found->entries[0].stamp;
    return 0;
}

int name_look_up(struct call *call, const char *name, struct attributes *attributes)
{
    const char *slash = strrchr(name, '/');
    const char *leaf = slash != NULL ? slash + 1 : *name != '\0' ? name : ".";
    uint8_t bytes[NAME_LIMIT + 4];
    struct writer tail = {bytes, sizeof bytes};
    write_text(&tail, name, slash != NULL ? (size_t)(slash - name) : 0);
    write_text(&tail, leaf, strlen(leaf));
    struct listing found = {0};
    int result = browse(call, VERB_LOOKUP, (struct reader){bytes, sizeof bytes - tail.left}, name,
                        &found, &attributes->expires);
    if (result == 0)
        result = take_stamp(&found, name, &attributes->stamp, &call->error);
    fs_listing_free(&found);
    return result;
}

int folder_open(struct call *call, const char *name, struct folder_reader *reader)
{
    *reader = (struct folder_reader){0};
    memcpy(reader->name.text, name, strlen(name) + 1);
    return browse(call, VERB_NAMES, fs_bytes_of(name), name, &reader->names, &reader->expires);
}

/* A listing of the tree has given it a stamp, or the server has said why it has none. */
static bool is_complete(const struct entry *entry)
{
    return entry->fault != NULL || (entry->stamp.flags & ENTRY_FROM_TREE) != 0;
}

static int fetch_page(struct call *call, struct folder_reader *reader, size_t first)
{
    uint8_t bytes[REQUEST_TAIL_LIMIT];
    struct writer tail = {bytes, sizeof bytes};
    write_text(&tail, reader->name.text, strlen(reader->name.text));
    size_t end = first;
    for (; end < MIN(reader->names.count, first + LOOKUP_LIMIT); end++) {
        const struct entry *entry = &reader->names.entries[end];
        if (is_complete(entry) || !is_a_leaf(entry->name))
            continue;
        if (strlen(entry->name) >= tail.left)
            break;
        write_text(&tail, entry->name, strlen(entry->name));
    }
    int result = browse(call, VERB_LOOKUP, (struct reader){bytes, sizeof bytes - tail.left}, NULL,
                        &reader->page, &reader->expires);
    reader->paged = (struct range){first, result == 0 ? end : first};
    return result;
}

int folder_read(struct call *call, struct folder_reader *reader, size_t index,
                const struct entry **entry)
{
    const struct entry *named = &reader->names.entries[index];
    *entry = NULL;
    if (!is_a_leaf(named->name))
        return 0;
    if (is_complete(named)) {
        *entry = named;
        return 0;
    }
    bool is_paged = index >= reader->paged.start && index < reader->paged.end;
    int result = is_paged ? 0 : fetch_page(call, reader, index);
    if (result == 0)
        *entry = fs_listing_find(&reader->page, named->name, strlen(named->name));
    return result;
}

void folder_close(struct folder_reader *reader)
{
    fs_listing_free(&reader->names);
    fs_listing_free(&reader->page);
}
