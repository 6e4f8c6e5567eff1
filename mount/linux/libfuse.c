/* Loads libfuse 3. */
#include "mount/linux/libfuse.h"

#include "mount/mount.h"

#include <dlfcn.h>

/* Its structs changed with 3.17, so the library must be of the headers' kind. */
#if FUSE_MINOR_VERSION >= 17
#define LIBRARY_NAME "libfuse3.so.4"
#else
#define LIBRARY_NAME "libfuse3.so.3"
#endif

#define LOAD_CALL(name) has_all &= LOAD_FUNCTION(libfuse.name, library, "fuse_" #name);

struct libfuse libfuse;

static bool load_calls(void *library)
{
    bool has_all = true;
    FOR_EACH_LIBFUSE_CALL(LOAD_CALL)
    LOAD_CALL(session_new)
    return has_all;
}

int mount_load(struct error *error)
{
    void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
    if (library != NULL && load_calls(library))
        return 0;
    const char *why = dlerror();
    return FAIL(error, FABSYNC_ENOTSUP, "cannot load libfuse 3: %s; install the package fuse3",
                why != NULL ? why : LIBRARY_NAME " lacks a call");
}
