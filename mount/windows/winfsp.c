/* Loads WinFsp's DLL. */
#include "mount/windows/winfsp.h"

#include "mount/mount.h"
#include "os/windows/win32.h"

#include <stdlib.h>
#include <wchar.h>

#define LOAD(member, name) LOAD_FUNCTION(winfsp.member, library, name)

static const wchar_t dll_in_folder[] = L"\\bin\\winfsp-x64.dll";

struct winfsp winfsp = {{'W', malloc, free}};

/* Only from where its installer says, and never from the working folder or PATH. */
static HMODULE open_library(DWORD *failure)
{
    wchar_t path[MAX_PATH + COUNT_OF(dll_in_folder)];
    DWORD size = MAX_PATH * sizeof *path;
    *failure = (DWORD)RegGetValueW(HKEY_LOCAL_MACHINE, L"Software\\WOW6432Node\\WinFsp",
                                   L"InstallDir", RRF_RT_REG_SZ, NULL, path, &size);
    if (*failure != ERROR_SUCCESS)
        return NULL;
    size_t length = wcslen(path);
    length -= length > 0 && path[length - 1] == L'\\';
    wmemcpy(path + length, dll_in_folder, COUNT_OF(dll_in_folder));
    HMODULE library =
        LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32 | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    *failure = GetLastError();
    return library;
}

static bool load_calls(HMODULE library)
{
    return LOAD(mount, "fsp_fuse_mount") && LOAD(new, "fsp_fuse_new") &&
           LOAD(loop_mt, "fsp_fuse_loop_mt") && LOAD(exit, "fsp_fuse_exit") &&
           LOAD(destroy, "fsp_fuse_destroy") && LOAD(unmount, "fsp_fuse_unmount") &&
           LOAD(opt_free_args, "fsp_fuse_opt_free_args") &&
           LOAD(operation_context, "FspFileSystemGetOperationContext");
}

int mount_load(struct error *error)
{
    DWORD failure;
    HMODULE library = open_library(&failure);
    if (library != NULL && load_calls(library))
        return 0;
    failure = library != NULL ? GetLastError() : failure;
    return FAIL(error, FABSYNC_ENOTSUP,
                "a mount needs WinFsp, which cannot be loaded (%s); install it from "
                "https://winfsp.dev, or with: winget install WinFsp.WinFsp",
                fs_system_text(failure).text);
}
