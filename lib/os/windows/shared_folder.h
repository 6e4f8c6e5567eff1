/* The names and the permissions of a share's objects, as the Windows files see them. */
#ifndef FABSYNC_OS_WINDOWS_SHARED_FOLDER_H
#define FABSYNC_OS_WINDOWS_SHARED_FOLDER_H

#include "os/shared_memory.h"
#include "os/windows/win32.h"

struct shared_folder {
    HANDLE marker;         /* a section that shows the share to be there */
    const wchar_t *prefix; /* of its namespace */
    bool is_owners;
    PSECURITY_DESCRIPTOR read_only; /* the owner's; LocalFree() frees both */
    PSECURITY_DESCRIPTOR writable;  /* also fits an event */
    char text[SHARE_NAME_LIMIT + 1];
    wchar_t name[SHARE_NAME_LIMIT + 1];
    _Atomic(HANDLE) events[SHARED_WORD_LIMIT]; /* opened when first needed */
};

struct object_name {
    wchar_t text[SHARE_NAME_LIMIT + 64];
};

struct object_name fs_object_name(const struct shared_folder *folder, const wchar_t *prefix,
                                  const wchar_t *kind, uint64_t id);
/* Sets the error for `action` on one of the share's objects, and returns its code. */
int fs_shared_failure(const struct shared_folder *folder, const char *action, DWORD number,
                      struct error *error);
/* For the owner. Fails if the object is another user's. */
int fs_shared_check_owner(const struct shared_folder *folder, HANDLE object, struct error *error);

#endif
