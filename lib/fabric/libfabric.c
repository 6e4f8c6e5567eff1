/* Loads libfabric on first use. Linking it would let some builds' dependencies delay every start
 * and take over the application's signal handlers, and would make a missing library fatal.
 *
 * On Windows it also tells fabsync's libfabric.dll from a stock one, whose faults are known. */
#include "fabric/internal.h"

#include "os/os.h"

#include <string.h>

/* These wait for an event about the address that their NetworkDirect layer never sends. */
#define FIRST_THAT_CANNOT_DIAL FI_VERSION(1, 21)
#define LAST_KNOWN_THAT_CANNOT_DIAL FI_VERSION(2, 6)

struct libfabric fs_libfabric;

static struct once load_once = ONCE_INIT;
static struct error load_error;
static bool is_patched;

/* In force while libfabric starts, unless the user has set them. */
static const char *const settings[] = {
    /* Stops libinfinipath from handling SIGINT, SIGTERM, SIGSEGV and three more. */
    "IPATH_NO_BACKTRACE=1",
    /* The cache of verbs registers all memory as remotely writable, and keeps closed keys alive. */
    "FI_MR_CACHE_MAX_COUNT=0",
    /* The first send of sockets opens a second connection, and waits this many milliseconds for it.
     * One that takes longer is still made, in the background. */
    "FI_SOCKETS_CONN_TIMEOUT=50",
};

#define FIND(library, name) LOAD_FUNCTION(fs_libfabric.name, library, "fi_" #name)

/* That provider reads its settings when it opens its first fabric, which starts no thread. */
static void start_sockets_provider(const struct fi_info *list)
{
    for (; list != NULL; list = list->next) {
        struct fi_fabric_attr attributes = *list->fabric_attr;
        attributes.name = attributes.prov_name;
        struct fid_fabric *fabric;
        if (strcmp(attributes.prov_name, "sockets") == 0 &&
            fs_libfabric.fabric(&attributes, &fabric, NULL) == 0)
            fi_close(&fabric->fid);
    }
}

static void open_and_start(void)
{
    void *library = fs_library_open_libfabric(&load_error);
    if (library == NULL)
        return;
    if (!FIND(library, getinfo) || !FIND(library, freeinfo) || !FIND(library, dupinfo) ||
        !FIND(library, fabric) || !FIND(library, strerror) || !FIND(library, version)) {
        fs_error_set(&load_error, FABSYNC_EPROVIDER,
                     "the libfabric that was found lacks basic calls; reinstall it");
        return;
    }
    is_patched = OS_HAS_NETWORKDIRECT && fs_library_function(library, "fabsync_fixes") != NULL;
    /* It reads its settings in its first query. */
    struct fi_info *list;
    if (fs_libfabric.getinfo(fs_libfabric.version(), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list) !=
        0)
        return;
    start_sockets_provider(list);
    fs_libfabric.freeinfo(list);
}

static void load(void)
{
    fs_devices_start();
    (void)fs_environment_run_with(settings, COUNT_OF(settings), open_and_start, &load_error);
}

int fs_libfabric_load(struct error *error)
{
    fs_once(&load_once, load);
    if (load_error.code != 0)
        *error = load_error;
    return load_error.code;
}

const char *fs_libfabric_text(int code)
{
    code = fs_errno_from_socket_error(code);
    const char *text = fs_errno_text(code);
    return text != NULL ? text : fs_libfabric.strerror(code);
}

int fs_libfabric_fail(struct error *error, const char *call, long result)
{
    int code = result == -FI_ENOMEM ? FABSYNC_ENOMEM : FABSYNC_ESYSTEM;
    const char *advice = result == -FI_EMFILE ? "raise the limit on open files (ulimit -n)"
                                              : "FI_LOG_LEVEL=warn makes libfabric say more";
    return FAIL(error, code, "%s failed: %s; %s", call, fs_libfabric_text((int)-result), advice);
}

bool fs_networkdirect_is_patched(void)
{
    return is_patched;
}

static bool is_stock(const struct provider *provider)
{
    return OS_HAS_NETWORKDIRECT && provider->rdma && !is_patched;
}

/* A stock DLL can list a queue twice among those with events, and fi_trywait() then never returns.
 * It also misses a notification that the driver gives at once. */
bool fs_networkdirect_must_poll(const struct provider *provider)
{
    return is_stock(provider);
}

const char *fs_networkdirect_dial_defect(const struct provider *provider)
{
    uint32_t version = fs_libfabric.version();
    if (!is_stock(provider) || version < FIRST_THAT_CANNOT_DIAL ||
        version > LAST_KNOWN_THAT_CANNOT_DIAL)
        return NULL;
    return "this libfabric.dll cannot dial over RDMA: as released, versions 1.21 to 2.6 only "
           "accept connections on Windows; use the libfabric.dll from fabsync's zip";
}
