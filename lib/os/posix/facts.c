/* What is known of a file, its times and its locks, on POSIX. */
#include "os/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SECONDS_LIMIT (INT64_MAX / SECOND - 1)

const struct file_system fs_file_system = {.has_modes = true, .has_symbolic_links = true};

/* Clamps a time that does not fit in 64 bits of nanoseconds. */
static int64_t nanoseconds(struct timespec time)
{
    return MAX(MIN(time.tv_sec, SECONDS_LIMIT), -SECONDS_LIMIT) * SECOND + time.tv_nsec;
}

static enum file_kind kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return KIND_FILE;
    if (S_ISDIR(mode))
        return KIND_FOLDER;
    return S_ISLNK(mode) ? KIND_LINK : KIND_OTHER;
}

struct facts fs_facts_of(const struct stat *status)
{
    return (struct facts){
        .kind = kind_of(status->st_mode),
        .mode = status->st_mode & ALLPERMS,
        .links = status->st_nlink,
        .device = status->st_dev,
        .identity = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = nanoseconds(status->st_mtim),
        .changed_ns = nanoseconds(status->st_ctim),
    };
}

int fs_path_facts(const char *path, struct facts *facts, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fs_file_failure(error, "read", path, errno);
    *facts = fs_facts_of(&status);
    return 0;
}

int fs_path_resolve(const char *path, char **resolved, struct error *error)
{
    *resolved = realpath(path, NULL);
    if (*resolved != NULL)
        return 0;
    bool leads_nowhere = errno == ENOTDIR || errno == ELOOP;
    int code = fs_file_failure(error, "read", path, errno);
    return leads_nowhere ? (error->code = FABSYNC_ENOENT) : code;
}

/* When access is denied, glibc's realpath() leaves the part that it had resolved in the buffer. */
bool fs_path_fails_outside(const char *path, const char *folder)
{
    char reached[PATH_MAX] = "";
    return realpath(path, reached) == NULL && errno == EACCES && *reached != '\0' &&
           strncmp(reached, folder, MIN(strlen(reached), strlen(folder))) != 0;
}

int fs_path_make_folder(const char *path, unsigned mode, struct error *error)
{
    return mkdir(path, mode) == 0 ? 0 : fs_file_failure(error, "make the folder", path, errno);
}

const char *fs_path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

int fs_file_facts(const struct file *file, struct facts *facts, struct error *error)
{
    struct stat status;
    if (fstat((int)file->native, &status) != 0)
        return fs_file_failure(error, "look at", file->path, errno);
    *facts = fs_facts_of(&status);
    return 0;
}

int fs_file_set_modified(const struct file *file, int64_t modified_ns, struct error *error)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, to_timespec(modified_ns)};
    if (times[1].tv_nsec < 0)
        times[1] = (struct timespec){times[1].tv_sec - 1, times[1].tv_nsec + SECOND};
    bool is_set = futimens((int)file->native, times) == 0;
    return is_set ? 0 : fs_file_failure(error, "set the time of", file->path, errno);
}

void fs_file_start_flush(const struct file *file)
{
    /* The later flush reports any error. */
    (void)sync_file_range((int)file->native, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* Linux has two kinds of lock, flock() and fcntl(), and neither sees the other. A file system
 * that has no locks has no writer's lock either, but cannot give a lasting one. */
int fs_file_share(const struct file *file, bool lasting, struct error *error)
{
    int result = fs_file_lock(file, FILE_SHARED, error);
    if (result == FABSYNC_EBUSY || (result != 0 && lasting))
        return result;
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (!lasting) {
        bool is_locked =
            fcntl((int)file->native, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
        return is_locked ? fs_file_failure(error, "lock", file->path, EWOULDBLOCK) : 0;
    }
    if (fcntl((int)file->native, F_OFD_SETLK, &whole) == 0)
        return 0;
    return fs_file_failure(error, "lock", file->path, errno == EACCES ? EWOULDBLOCK : errno);
}

size_t fs_open_file_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 0;
}
