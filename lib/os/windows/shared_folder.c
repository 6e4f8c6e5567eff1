/* A share's namespace and permissions. Windows removes each object with its last handle. */
#include "os/windows/shared_folder.h"

#include <aclapi.h>
#include <sddl.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#define ACCOUNT_LIMIT 256
/* Rights that fit both a section and an event. */
#define ALL_RIGHTS L"0x1f001f"
#define READ_RIGHTS L"0x120005"
#define WRITE_RIGHTS L"0x120007"

/* Only services and administrators may make a section that every session sees. */
static const wchar_t *const prefixes[] = {L"Global\\", L"Local\\"};

struct object_name fs_object_name(const struct shared_folder *folder, const wchar_t *prefix,
                                  const wchar_t *kind, uint64_t id)
{
    struct object_name name;
    (void)swprintf(name.text, COUNT_OF(name.text), L"%lsfabsync.%ls.%ls-%llx", prefix, folder->name,
                   kind, (unsigned long long)id);
    return name;
}

int fs_shared_failure(const struct shared_folder *folder, const char *action, DWORD number,
                      struct error *error)
{
    if (number == ERROR_COMMITMENT_LIMIT || number == ERROR_NOT_ENOUGH_MEMORY)
        return FAIL(error, FABSYNC_ETOOBIG,
                    "cannot %s the share %s: there is too little shared memory; %s", action,
                    folder->text, fs_shared_memory_advice);
    if (number == ERROR_ACCESS_DENIED && folder->is_owners)
        return FAIL(error, FABSYNC_EEXIST,
                    "the name is in use: the share %s is another user's; choose another name",
                    folder->text);
    if (number == ERROR_ACCESS_DENIED)
        return FAIL(error, FABSYNC_ESYSTEM,
                    "this user may not open the share %s; run as its owner's user, or have the "
                    "owner name one of this user's groups with share_group",
                    folder->text);
    int code = number == ERROR_FILE_NOT_FOUND ? FABSYNC_ENOENT : FABSYNC_ESYSTEM;
    return FAIL(error, code, "cannot %s the share %s: %s", action, folder->text,
                fs_system_text(number).text);
}

int fs_shared_check_owner(const struct shared_folder *folder, HANDLE object, struct error *error)
{
    PSID own;
    PSID found;
    BOOL is_defaulted;
    PSECURITY_DESCRIPTOR descriptor;
    GetSecurityDescriptorOwner(folder->writable, &own, &is_defaulted);
    DWORD number = GetSecurityInfo(object, SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, &found,
                                   NULL, NULL, NULL, &descriptor);
    if (number != ERROR_SUCCESS)
        return fs_shared_failure(folder, "inspect", number, error);
    bool is_own = found != NULL && EqualSid(own, found);
    LocalFree(descriptor);
    return is_own ? 0 : fs_shared_failure(folder, "open", ERROR_ACCESS_DENIED, error);
}

/* These two give text for LocalFree(), or NULL. */
static wchar_t *user_sid(void)
{
    union {
        TOKEN_USER token;
        char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } user;
    HANDLE token;
    DWORD size;
    wchar_t *text = NULL;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return NULL;
    if (GetTokenInformation(token, TokenUser, &user, sizeof user, &size))
        ConvertSidToStringSidW(user.token.User.Sid, &text);
    CloseHandle(token);
    return text;
}

static wchar_t *group_sid(const char *group)
{
    wchar_t name[2 * ACCOUNT_LIMIT];
    wchar_t domain[ACCOUNT_LIMIT];
    DWORD sid[SECURITY_MAX_SID_SIZE / sizeof(DWORD)];
    DWORD sid_size = sizeof sid;
    DWORD domain_size = COUNT_OF(domain);
    SID_NAME_USE use;
    wchar_t *text = NULL;
    if (MultiByteToWideChar(CP_UTF8, 0, group, -1, name, COUNT_OF(name)) > 1 &&
        LookupAccountNameW(NULL, name, sid, &sid_size, domain, &domain_size, &use))
        ConvertSidToStringSidW(sid, &text);
    return text;
}

static bool describe(const wchar_t *user, const wchar_t *group, const wchar_t *rights,
                     PSECURITY_DESCRIPTOR *descriptor)
{
    wchar_t text[4 * ACCOUNT_LIMIT];
    (void)swprintf(text, COUNT_OF(text), L"O:%lsD:P(A;;" ALL_RIGHTS L";;;%ls)(A;;%ls;;;%ls)", user,
                   user, rights, group != NULL ? group : user);
    return ConvertStringSecurityDescriptorToSecurityDescriptorW(text, SDDL_REVISION_1, descriptor,
                                                                NULL);
}

static int make_descriptors(struct shared_folder *folder, const char *group_name,
                            struct error *error)
{
    wchar_t *group = group_name != NULL ? group_sid(group_name) : NULL;
    if (group_name != NULL && group == NULL)
        return FAIL(error, FABSYNC_EINVAL,
                    "share_group: this host has no group \"%.100s\"; `net localgroup` lists them",
                    group_name);
    wchar_t *user = user_sid();
    bool is_made = user != NULL && describe(user, group, READ_RIGHTS, &folder->read_only) &&
                   describe(user, group, WRITE_RIGHTS, &folder->writable);
    int result = is_made ? 0 : fail_win32(error, "describe who may read a share", GetLastError());
    LocalFree(user);
    LocalFree(group);
    return result;
}

static struct shared_folder *new_folder(const char *name, bool is_owners)
{
    struct shared_folder *folder = calloc(1, sizeof *folder);
    if (folder == NULL)
        return NULL;
    folder->is_owners = is_owners;
    (void)snprintf(folder->text, sizeof folder->text, "%s", name);
    MultiByteToWideChar(CP_UTF8, 0, folder->text, -1, folder->name, COUNT_OF(folder->name));
    return folder;
}

static int hand_over(struct shared_folder *opened, int result, struct shared_folder **folder)
{
    if (result != 0)
        fs_shared_folder_close(opened);
    *folder = result == 0 ? opened : NULL;
    return result;
}

/* Returns a Win32 error. */
static DWORD open_marker(struct shared_folder *folder, DWORD access)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        folder->prefix = prefixes[i];
        folder->marker =
            OpenFileMappingW(access, FALSE, fs_object_name(folder, prefixes[i], L"share", 0).text);
        if (folder->marker != NULL)
            return ERROR_SUCCESS;
        if (GetLastError() != ERROR_FILE_NOT_FOUND)
            return GetLastError();
    }
    return ERROR_FILE_NOT_FOUND;
}

static int create(struct shared_folder *folder, struct error *error)
{
    SECURITY_ATTRIBUTES attributes = {sizeof attributes, folder->writable};
    DWORD number = open_marker(folder, FILE_MAP_ALL_ACCESS);
    bool is_missing = number == ERROR_FILE_NOT_FOUND;
    for (size_t i = 0; is_missing && i < COUNT_OF(prefixes) && folder->marker == NULL; i++) {
        folder->prefix = prefixes[i];
        folder->marker = CreateFileMappingW(INVALID_HANDLE_VALUE, &attributes, PAGE_READWRITE, 0, 1,
                                            fs_object_name(folder, prefixes[i], L"share", 0).text);
        number = GetLastError();
    }
    return folder->marker != NULL ? fs_shared_check_owner(folder, folder->marker, error)
                                  : fs_shared_failure(folder, "make", number, error);
}

int fs_shared_folder_create(const char *name, const char *group, struct shared_folder **folder,
                            struct error *error)
{
    struct shared_folder *created = new_folder(name, true);
    if (created == NULL)
        return FAIL_NO_MEMORY(error);
    int result = make_descriptors(created, group, error);
    return hand_over(created, result != 0 ? result : create(created, error), folder);
}

int fs_shared_folder_grant(struct shared_folder *folder, struct error *error)
{
    if (SetKernelObjectSecurity(folder->marker, DACL_SECURITY_INFORMATION, folder->writable))
        return 0;
    return fs_shared_failure(folder, "set the permissions of", GetLastError(), error);
}

int fs_shared_folder_open(const char *name, struct shared_folder **folder, struct error *error)
{
    struct shared_folder *opened = new_folder(name, false);
    if (opened == NULL)
        return FAIL_NO_MEMORY(error);
    /* The events that a reader makes get the marker's permissions. */
    DWORD number = open_marker(opened, FILE_MAP_READ | READ_CONTROL);
    if (number == ERROR_SUCCESS)
        number = GetSecurityInfo(opened->marker, SE_KERNEL_OBJECT, DACL_SECURITY_INFORMATION, NULL,
                                 NULL, NULL, NULL, &opened->writable);
    int result = number == ERROR_SUCCESS ? 0 : fs_shared_failure(opened, "open", number, error);
    return hand_over(opened, result, folder);
}

bool fs_shared_folder_is_removed(const struct shared_folder *folder)
{
    (void)folder;
    return false;
}

void fs_shared_folder_prune(struct shared_folder *folder, const uint64_t kept[2])
{
    (void)folder, (void)kept;
}

void fs_shared_folder_collect(struct shared_folder *folder)
{
    (void)folder;
}

void fs_shared_folder_close(struct shared_folder *folder)
{
    if (folder == NULL)
        return;
    for (size_t i = 0; i < SHARED_WORD_LIMIT; i++)
        if (folder->events[i] != NULL)
            CloseHandle(folder->events[i]);
    if (folder->marker != NULL)
        CloseHandle(folder->marker);
    LocalFree(folder->read_only);
    LocalFree(folder->writable);
    free(folder);
}
