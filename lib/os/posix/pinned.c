/* Whether any of the process's pages can be written past its page tables. */
#include "os/posix/posix.h"
#include "os/write_watch.h"

#include <dirent.h>
#include <unistd.h>

static bool is_ring_with_buffers(DIR *descriptors, const char *number)
{
    static const char ring[] = "anon_inode:[io_uring]";
    char target[sizeof ring] = {0};
    return readlinkat(dirfd(descriptors), number, target, sizeof target) == sizeof ring - 1 &&
           strcmp(target, ring) == 0 &&
           fs_labelled_number("/proc/self/fdinfo", number, "UserBufs:") != 0;
}

/* Not knowing counts as yes. */
bool fs_memory_is_pinned(void)
{
    if (fs_labelled_number("/proc/self", "status", "VmPin:") != 0)
        return true;
    /* That sum can leave out the fixed buffers of a ring that was made with CAP_IPC_LOCK. */
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors == NULL)
        return true;
    const struct dirent *entry = readdir(descriptors);
    while (entry != NULL && !is_ring_with_buffers(descriptors, entry->d_name))
        entry = readdir(descriptors);
    closedir(descriptors);
    return entry != NULL;
}
