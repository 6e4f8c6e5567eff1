/* Answers the kernel's requests, through libfuse's low-level calls. */
#include "mount/linux/operations.h"

#include <errno.h>
#include <stdlib.h>

#define SECTOR_SIZE 512
/* Programs choose their buffers by it, and the kernel reads no more at a time. */
#define PREFERRED_READ_SIZE (128 * KIB)
#define DOT_ENTRIES 2
/* Nearly all reads count against this. By default, a few that wait would hold up the rest. */
#define BACKGROUND_LIMIT 128

/* An open file or folder. */
struct description {
    struct list_node node;
    struct inode *inode;
    struct open_file *file;
    struct folder_reader *folder; /* NULL until it is read */
};

static struct mounted *mounted_of(fuse_req_t request)
{
    return libfuse.req_userdata(request);
}

static struct inode *inode_of(fuse_req_t request, fuse_ino_t number)
{
    return number == FUSE_ROOT_ID ? mounted_of(request)->inodes.top : (void *)(uintptr_t)number;
}

static struct description *description_of(const struct fuse_file_info *info)
{
    return (void *)(uintptr_t)info->fh;
}

static bool is_cancelled(void *request)
{
    return libfuse.req_interrupted(request) != 0;
}

static struct call call_for(fuse_req_t request)
{
    return (struct call){mounted_of(request)->volume, is_cancelled, request};
}

static int errno_of(const struct call *call)
{
    switch (call->error.code) {
    case FABSYNC_ENOENT:
        return ENOENT;
    case FABSYNC_ECHANGED:
        return ESTALE;
    case FABSYNC_EBUSY:
        return EBUSY;
    case FABSYNC_ENOMEM:
        return ENOMEM;
    case FABSYNC_ECLOSED:
        return is_cancelled(call->context) ? EINTR : ENOTCONN;
    default:
        return EIO;
    }
}

static void reply_failure(const struct call *call, const char *name)
{
    call_log_failure(call, name);
    libfuse.reply_err(call->context, errno_of(call));
}

static double seconds_left(int64_t expires)
{
    return (double)MAX(expires - fs_now(), 0) / SECOND;
}

static struct stat stat_of(const struct mounted *mounted, const char *name,
                           const struct entry_stamp *stamp)
{
    struct split_time time = volume_time_of(mounted->volume, stamp);
    struct timespec modified = {time.seconds, time.nanoseconds};
    return (struct stat){
        .st_ino = inode_number_of(name, stamp),
        .st_mode =
            (stamp_is_folder(stamp) ? S_IFDIR : S_IFREG) | volume_mode_of(mounted->volume, stamp),
        .st_nlink = 1, /* which tells find that subfolders are not counted */
        .st_uid = mounted->owner,
        .st_gid = mounted->group,
        .st_size = (off_t)stamp->size,
        .st_blksize = PREFERRED_READ_SIZE,
        .st_blocks = (blkcnt_t)(round_up(stamp->size, SECTOR_SIZE) / SECTOR_SIZE),
        .st_atim = modified,
        .st_mtim = modified,
        .st_ctim = modified,
    };
}

/* ---- Names and attributes ---- */

static void on_init(void *context, struct fuse_conn_info *connection)
{
    (void)context;
    /* With the first, each read would ask for attributes. With the second, `ls -l` would look up
     * most names singly. */
    connection->want &= ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    /* A request never carries data, so splicing it would only cost system calls. */
    connection->want &= ~(unsigned)FUSE_CAP_SPLICE_READ;
    connection->max_write = READ_LIMIT; /* from which libfuse derives the limit for reads */
    connection->max_background = BACKGROUND_LIMIT;
}

/* Counts a lookup of the inode. That is 0 if there is no memory. */
static struct fuse_entry_param make_entry(struct mounted *mounted, const char *name,
                                          const struct attributes *attributes)
{
    double timeout = seconds_left(attributes->expires);
    return (struct fuse_entry_param){
        .ino = (uintptr_t)inode_look_up(&mounted->inodes, name, attributes),
        .attr = stat_of(mounted, name, &attributes->stamp),
        .attr_timeout = timeout,
        .entry_timeout = stamp_is_shareable(&attributes->stamp) ? timeout : 0,
    };
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *leaf)
{
    struct mounted *mounted = mounted_of(request);
    struct call call = call_for(request);
    struct name_text name;
    struct attributes attributes = {0};
    int result = name_join(inode_of(request, parent)->name, leaf, &name)
                     ? name_look_up(&call, name.text, &attributes)
                     : FABSYNC_ENOENT;
    if (result == FABSYNC_ENOENT) {
        libfuse.reply_entry(
            request, &(struct fuse_entry_param){.entry_timeout = seconds_left(attributes.expires)});
        return;
    }
    if (result != 0) {
        reply_failure(&call, name.text);
        return;
    }
    struct fuse_entry_param entry = make_entry(mounted, name.text, &attributes);
    if (entry.ino == 0)
        libfuse.reply_err(request, ENOMEM);
    else
        libfuse.reply_entry(request, &entry);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t lookups)
{
    inode_forget(&mounted_of(request)->inodes, inode_of(request, number), lookups);
    libfuse.reply_none(request);
}

static void on_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *forgotten)
{
    for (size_t i = 0; i < count; i++)
        inode_forget(&mounted_of(request)->inodes, inode_of(request, forgotten[i].ino),
                     forgotten[i].nlookup);
    libfuse.reply_none(request);
}

/* For an inode that is not open. A failure leaves the attributes as they are. */
static int look_up_again(struct call *call, const struct inode *inode,
                         struct attributes *attributes)
{
    struct attributes fresh = {0};
    int result = name_look_up(call, inode->name, &fresh);
    if (result != 0)
        return result;
    if (stamp_is_folder(&fresh.stamp) != inode->is_folder)
        return FAIL(&call->error, FABSYNC_ECHANGED, "a file and a folder have changed places");
    *attributes = fresh;
    return 0;
}

static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    (void)info;
    struct mounted *mounted = mounted_of(request);
    struct inode *inode = inode_of(request, number);
    struct call call = call_for(request);
    struct version *version;
    struct attributes attributes = inode_attributes(&mounted->inodes, inode, &version);
    int result = 0;
    if (version != NULL) {
        result = version_refresh(&call, version);
        attributes = version_attributes(version);
    } else if (fs_now() >= attributes.expires) {
        /* The top folder neither waits nor fails, so that it can always be unmounted. */
        bool is_top = number == FUSE_ROOT_ID;
        call.tries_once = is_top;
        int looked = look_up_again(&call, inode, &attributes);
        result = is_top ? 0 : looked;
    }
    struct range outdated;
    attributes = inode_update(&mounted->inodes, inode, version, &attributes, &outdated);
    version_release(version);
    if (result != 0) {
        reply_failure(&call, inode->name);
        return;
    }
    /* The kernel pads the last page with zeros, and drops it only after it has set the new size. */
    if (range_length(outdated) > 0) {
        libfuse.lowlevel_notify_inval_inode(mounted->session, number, (off_t)outdated.start, 0);
        inode_note_dropped(&mounted->inodes, inode, outdated);
    }
    struct stat status = stat_of(mounted, inode->name, &attributes.stamp);
    libfuse.reply_attr(request, &status, seconds_left(attributes.expires));
}

/* ---- Opening and closing ---- */

static void close_description(struct mounted *mounted, struct description *description)
{
    fs_lock(&mounted->inodes.lock);
    list_remove(&description->node);
    fs_unlock(&mounted->inodes.lock);
    if (description->file != NULL) {
        inode_close(&mounted->inodes, description->inode);
        open_file_close(description->file);
    }
    if (description->folder != NULL)
        folder_close(description->folder);
    free(description->folder);
    free(description);
}

void operations_close_all(struct mounted *mounted)
{
    FOR_EACH_IN_LIST (description, &mounted->descriptions, struct description, node)
        close_description(mounted, description);
}

/* `keep_cache` stays off, so what a program reads has left the server since it opened the file. */
static void reply_opened(fuse_req_t request, struct description *description,
                         struct fuse_file_info *info)
{
    struct mounted *mounted = mounted_of(request);
    fs_lock(&mounted->inodes.lock);
    list_append(&mounted->descriptions, &description->node);
    fs_unlock(&mounted->inodes.lock);
    info->fh = (uintptr_t)description;
    if (libfuse.reply_open(request, info) == -ENOENT)
        close_description(mounted, description);
}

/* Returns an error number. ESTALE has the kernel look the name up again, and open what it gets. */
static int open_as(struct mounted *mounted, struct description *description, struct version *fresh)
{
    struct inode *inode = description->inode;
    bool is_outdated;
    struct version *version = inode_open(&mounted->inodes, inode, fresh, &is_outdated);
    if (version == NULL)
        return ESTALE;
    description->file = open_file_make(version);
    if (description->file == NULL) {
        inode_close(&mounted->inodes, inode);
        version_release(version);
        return ENOMEM;
    }
    /* The kernel must drop another version's size, or it would cut this one off there. */
    if (is_outdated)
        libfuse.lowlevel_notify_inval_inode(mounted->session, (uintptr_t)inode, -1, 0);
    return 0;
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct inode *inode = inode_of(request, number);
    struct call call = call_for(request);
    struct version *fresh;
    if (version_open(&call, inode->name, &fresh) != 0) {
        reply_failure(&call, inode->name);
        return;
    }
    struct description *description = calloc(1, sizeof *description);
    int failure = ENOMEM;
    if (description != NULL) {
        description->inode = inode;
        failure = open_as(mounted_of(request), description, fresh);
    }
    if (failure == 0) {
        reply_opened(request, description, info);
    } else {
        libfuse.reply_err(request, failure);
        free(description);
    }
    version_release(fresh);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    struct description *description = calloc(1, sizeof *description);
    if (description == NULL) {
        libfuse.reply_err(request, ENOMEM);
        return;
    }
    description->inode = inode_of(request, number);
    reply_opened(request, description, info);
}

/* The kernel lets only a few releases and reads ahead be under way, so this one is answered first.
 */
static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info)
{
    (void)number;
    struct mounted *mounted = mounted_of(request);
    struct description *description = description_of(info);
    libfuse.reply_err(request, 0);
    close_description(mounted, description);
}

/* ---- Reading ---- */

static void reply_bytes(void *request, const struct reader pieces[2])
{
    struct iovec vector[2];
    for (size_t i = 0; i < COUNT_OF(vector); i++)
        vector[i] = (struct iovec){(void *)(uintptr_t)pieces[i].at, pieces[i].left};
    libfuse.reply_iov(request, vector, pieces[1].left > 0 ? 2 : 1);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    const struct inode *inode = inode_of(request, number);
    uint64_t end = inode_attributes(&mounted_of(request)->inodes, inode, NULL).stamp.size;
    struct range range = {(uint64_t)offset, MIN((uint64_t)offset + size, end)};
    struct call call = call_for(request);
    if (range.start >= range.end)
        libfuse.reply_buf(request, NULL, 0);
    else if (size > READ_LIMIT)
        libfuse.reply_err(request, EINVAL);
    else if (open_file_read(&call, description_of(info)->file, range, reply_bytes) != 0)
        reply_failure(&call, inode->name);
}

/* The names are fetched at the start, and again after rewinddir(). */
static int start_folder(struct call *call, struct description *description, size_t position)
{
    if (description->folder != NULL && position > 0)
        return 0;
    if (description->folder != NULL)
        folder_close(description->folder);
    else if ((description->folder = malloc(sizeof *description->folder)) == NULL)
        return FAIL_NO_MEMORY(&call->error);
    int result = folder_open(call, description->inode->name, description->folder);
    if (result == 0)
        return 0;
    folder_close(description->folder);
    free(description->folder);
    description->folder = NULL;
    return result;
}

/* Returns false if the entry does not fit. One that the server cannot offer is shown without an
 * inode, so that a program which goes on to look at it reports an error. */
static bool add_entry(fuse_req_t request, const struct folder_reader *folder,
                      const struct entry *entry, size_t next, struct writer *reply)
{
    struct fuse_entry_param shown = {.attr = {.st_ino = 1}};
    size_t size = libfuse.add_direntry_plus(request, NULL, 0, entry->name, &shown, 0);
    if (size > reply->left)
        return false;
    struct name_text name;
    if (entry->fault == NULL && name_join(folder->name.text, entry->name, &name))
        shown = make_entry(mounted_of(request), name.text,
                           &(struct attributes){entry->stamp, folder->expires});
    libfuse.add_direntry_plus(request, (char *)reply->at, size, entry->name, &shown, (off_t)next);
    write_skip(reply, size);
    return true;
}

static int add_entries(struct call *call, struct folder_reader *folder, size_t position,
                       struct writer *reply)
{
    for (; position < DOT_ENTRIES + folder->names.count; position++) {
        const struct entry *entry = &(struct entry){position == 0 ? (char[]){"."} : (char[]){".."}};
        int result =
            position < DOT_ENTRIES ? 0 : folder_read(call, folder, position - DOT_ENTRIES, &entry);
        if (result != 0)
            return result;
        if (entry != NULL && !add_entry(call->context, folder, entry, position + 1, reply))
            break;
    }
    return 0;
}

/* The kernel makes one such request at a time for an open folder. */
static void on_readdirplus(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
    struct description *description = description_of(info);
    struct call call = call_for(request);
    uint8_t *bytes = malloc(size);
    struct writer reply = {bytes, size};
    int result = bytes != NULL ? start_folder(&call, description, (size_t)offset)
                               : FAIL_NO_MEMORY(&call.error);
    if (result == 0)
        result = add_entries(&call, description->folder, (size_t)offset, &reply);
    /* The entries so far have been counted as lookups. The next request meets the failure again. */
    if (result == 0 || reply.left < size)
        libfuse.reply_buf(request, (char *)bytes, size - reply.left);
    else
        reply_failure(&call, inode_of(request, number)->name);
    free(bytes);
}

const struct fuse_lowlevel_ops operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .forget_multi = on_forget_multi,
    .getattr = on_getattr,
    .open = on_open,
    .read = on_read,
    .release = on_release,
    .opendir = on_opendir,
    .readdirplus = on_readdirplus,
    .releasedir = on_release,
};
