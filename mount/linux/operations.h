/* Answers the kernel's requests. */
#ifndef FABSYNC_MOUNT_LINUX_OPERATIONS_H
#define FABSYNC_MOUNT_LINUX_OPERATIONS_H

#include "mount/linux/inodes.h"
#include "mount/linux/libfuse.h"

/* The context of the operations. */
struct mounted {
    struct volume *volume;
    struct fuse_session *session;
    struct inode_table inodes;
    uid_t owner;
    gid_t group;
    struct list descriptions; /* under the inode table's lock */
};

extern const struct fuse_lowlevel_ops operations;

/* After the last request: closes what programs still had open. */
void operations_close_all(struct mounted *mounted);

#endif
