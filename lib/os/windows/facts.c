/* What is known of a file, its times and its locks, on Windows. */
#include "os/windows/win32.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define TICKS_FROM_1601_TO_1970 116444736000000000
#define TICKS_LIMIT (INT64_MAX / SYSTEM_TICK)
#define HANDLE_ALLOWANCE 4096 /* the system's own limit is in the millions */

const struct file_system fs_file_system = {.has_windows_names = true};

/* Clamps a time that does not fit in 64 bits of nanoseconds. */
static int64_t nanoseconds(LARGE_INTEGER time)
{
    int64_t ticks = MAX(time.QuadPart, 0) - TICKS_FROM_1601_TO_1970;
    return MAX(MIN(ticks, TICKS_LIMIT), -TICKS_LIMIT) * SYSTEM_TICK;
}

/* Other reparse points, such as those of deduplication, count as plain files and folders. */
static bool is_link(HANDLE file, DWORD attributes)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
           (!GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) ||
            tag.ReparseTag == 0 || IsReparseTagNameSurrogate(tag.ReparseTag));
}

bool fs_facts_of(HANDLE file, struct facts *facts)
{
    *facts = (struct facts){.kind = KIND_OTHER};
    if (GetFileType(file) != FILE_TYPE_DISK)
        return true;
    BY_HANDLE_FILE_INFORMATION known;
    FILE_BASIC_INFO times;
    if (!GetFileInformationByHandle(file, &known) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times))
        return false;
    bool is_folder = (known.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    *facts = (struct facts){
        .kind = is_folder ? KIND_FOLDER : KIND_FILE,
        .links = known.nNumberOfLinks,
        .device = known.dwVolumeSerialNumber,
        .identity = (uint64_t)known.nFileIndexHigh << 32 | known.nFileIndexLow,
        .size = (uint64_t)known.nFileSizeHigh << 32 | known.nFileSizeLow,
        .modified_ns = nanoseconds(times.LastWriteTime),
        /* FAT keeps no time of change. */
        .changed_ns =
            nanoseconds(times.ChangeTime.QuadPart != 0 ? times.ChangeTime : times.LastWriteTime),
    };
    if (is_link(file, known.dwFileAttributes))
        facts->kind = KIND_LINK;
    return true;
}

wchar_t *fs_final_path(HANDLE file)
{
    DWORD size = GetFinalPathNameByHandleW(file, NULL, 0, 0);
    wchar_t *path = size > 0 ? calloc((size_t)size + 1, sizeof *path) : NULL;
    DWORD length = path != NULL ? GetFinalPathNameByHandleW(file, path, size + 1, 0) : 0;
    if (length > 0 && length <= size)
        return path;
    free(path);
    return NULL;
}

int fs_inspect(const char *path, HANDLE *opened, wchar_t **final, struct error *error)
{
    int result = fs_long_path(path, final, error);
    if (result != 0)
        return result;
    *opened = CreateFileW(*final, FILE_READ_ATTRIBUTES, SHARE_WITH_ALL, NULL, OPEN_EXISTING,
                          FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (*opened == INVALID_HANDLE_VALUE) {
        result = fs_file_failure(error, "read", path, GetLastError());
        free(*final);
        *final = NULL;
        return result;
    }
    /* Not every file system gives a final path. */
    wchar_t *better = fs_final_path(*opened);
    if (better != NULL) {
        free(*final);
        *final = better;
    }
    return 0;
}

int fs_path_facts(const char *path, struct facts *facts, struct error *error)
{
    HANDLE file;
    wchar_t *final;
    int result = fs_inspect(path, &file, &final, error);
    if (result != 0)
        return result;
    if (!fs_facts_of(file, facts))
        result = fs_file_failure(error, "read", path, GetLastError());
    CloseHandle(file);
    free(final);
    return result;
}

int fs_path_resolve(const char *path, char **resolved, struct error *error)
{
    static const wchar_t share[] = L"\\\\?\\UNC\\";
    static const wchar_t prefix[] = L"\\\\?\\";
    HANDLE file;
    wchar_t *final;
    int result = fs_inspect(path, &file, &final, error);
    if (result != 0 || final == NULL)
        return result;
    CloseHandle(file);
    wchar_t *start = final;
    if (wcsncmp(final, share, wcslen(share)) == 0) {
        start += wcslen(share) - 2;
        *start = L'\\';
    } else if (wcsncmp(final, prefix, wcslen(prefix)) == 0) {
        start += wcslen(prefix);
    }
    for (wchar_t *at = start; (at = wcschr(at, L'\\')) != NULL;)
        *at = L'/';
    *resolved = fs_narrow(start, wcslen(start));
    free(final);
    return *resolved != NULL ? 0 : FAIL_NO_MEMORY(error);
}

bool fs_path_fails_outside(const char *path, const char *folder)
{
    (void)path;
    (void)folder;
    return false;
}

int fs_path_make_folder(const char *path, unsigned mode, struct error *error)
{
    (void)mode;
    return fs_folder_make(path, error);
}

const char *fs_path_leaf(const char *path)
{
    const char *leaf = path[0] != '\0' && path[1] == ':' ? path + 2 : path; /* after a drive */
    for (const char *at; (at = strpbrk(leaf, "/\\")) != NULL;)
        leaf = at + 1;
    return leaf;
}

int fs_file_facts(const struct file *file, struct facts *facts, struct error *error)
{
    bool is_known = fs_facts_of((HANDLE)file->native, facts);
    return is_known ? 0 : fs_file_failure(error, "look at", file->path, GetLastError());
}

int fs_file_set_modified(const struct file *file, int64_t modified_ns, struct error *error)
{
    uint64_t ticks = (uint64_t)(modified_ns / SYSTEM_TICK + TICKS_FROM_1601_TO_1970);
    FILETIME time = {(DWORD)ticks, (DWORD)(ticks >> 32)};
    bool is_set = SetFileTime((HANDLE)file->native, NULL, NULL, &time);
    return is_set ? 0 : fs_file_failure(error, "set the time of", file->path, GetLastError());
}

/* Windows' cache starts on its own, within a second. */
void fs_file_start_flush(const struct file *file)
{
    (void)file;
}

/* A writer's lock that covers only the existing bytes is not seen here, but makes reading them
 * fail. */
int fs_file_share(const struct file *file, bool lasting, struct error *error)
{
    int result = fs_file_lock(file, FILE_SHARED, error);
    return result == FABSYNC_EBUSY || lasting ? result : 0;
}

size_t fs_open_file_limit(void)
{
    return HANDLE_ALLOWANCE;
}
