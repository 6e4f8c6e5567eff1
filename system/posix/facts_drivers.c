/* Facts of what lies between Linux's RDMA devices and libfabric: modules, nodes and libraries. */
#include "system/facts.h"

#include "os/os.h"
#include "system/posix/sysfs.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY_LIMIT 4096
#define VERBS_CLASS "/sys/class/infiniband_verbs"
#define CONNECTION_MANAGER "/sys/class/misc/rdma_cm"

static void gather_module(const char *path, const char *name, void *modules)
{
    static const char *const prefixes[] = {"ib_",  "iw_",    "rdma", "mlx", "irdma", "i40iw",
                                           "qedr", "ocrdma", "hfi1", "siw", "erdma", "bnxt_re"};
    (void)path;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            json_add_text(modules, NULL, name);
}

/* A built-in module without parameters is not in /sys/module, and is known by its device class. */
static void gather_modules(cJSON *modules)
{
    sys_visit("/sys/module", ENTRY_LIMIT, gather_module, modules);
    if (access(VERBS_CLASS, F_OK) == 0 && fact_find(modules, NULL, "ib_uverbs") == NULL)
        json_add_text(modules, NULL, "ib_uverbs");
    if (access(CONNECTION_MANAGER, F_OK) == 0 && fact_find(modules, NULL, "rdma_ucm") == NULL)
        json_add_text(modules, NULL, "rdma_ucm");
}

/* Opens the node, since its mode does not show access lists or a container's device rules. */
static void gather_node(cJSON *node, const char *path, const char *folder)
{
    json_add_text(node, "path", path);
    add_known_text(node, "number", sys_text(folder, "dev").text);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    int number = fd < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    json_add_text(node, "state",
                  number == 0        ? "usable"
                  : number == ENOENT ? "missing"
                  : number == EACCES ? "denied"
                                     : "refused");
    if (number != 0)
        json_add_text(node, "error", strerror(number));
    struct stat status;
    if (stat(path, &status) == 0)
        json_add_format(node, "mode", "%04o, user %u, group %u", status.st_mode & 07777U,
                        status.st_uid, status.st_gid);
}

static void gather_verbs_node(const char *folder, const char *name, void *facts)
{
    const cJSON *device =
        fact_find(json_get(facts, "devices"), "name", sys_text(folder, "ibdev").text);
    if (device == NULL)
        return;
    struct line path = sys_path("/dev/infiniband/%s", name);
    json_add_text(json_get(device, NULL), "node", path.text);
    gather_node(json_add_object(json_get(facts, "nodes"), NULL), path.text, folder);
}

/* ---- libibverbs, without a need for its headers. Its interface is fixed for good. ---- */

struct verbs {
    void **(*get_device_list)(int *);
    void (*free_device_list)(void **);
    const char *(*get_device_name)(void *);
    void *(*open_device)(void *);
    int (*close_device)(void *);
    int (*query_device)(void *, void *);
    int (*query_port)(void *, uint8_t, void *);
};

/* The first members of struct ibv_device_attr and struct ibv_port_attr, and room for the rest. */
struct device_attributes {
    char firmware[64];
    uint64_t guids[2];
    uint64_t largest_region;
    uint8_t rest[512];
};

struct port_attributes {
    int state;
    int largest_mtu;
    int active_mtu; /* from 1 for 256 bytes to 5 for 4096 */
    uint8_t rest[128];
};

#define FIND(verbs, library, name) LOAD_FUNCTION((verbs)->name, library, "ibv_" #name)

static bool load_verbs(struct verbs *verbs)
{
    void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);
    return library != NULL && FIND(verbs, library, get_device_list) &&
           FIND(verbs, library, free_device_list) && FIND(verbs, library, get_device_name) &&
           FIND(verbs, library, open_device) && FIND(verbs, library, close_device) &&
           FIND(verbs, library, query_device) && FIND(verbs, library, query_port);
}

static void query_device(const struct verbs *verbs, void *handle, const cJSON *devices, cJSON *seen)
{
    const char *name = verbs->get_device_name(handle);
    if (fact_find(devices, "name", name) == NULL)
        return;
    cJSON *item = json_add_object(seen, NULL);
    json_add_text(item, "name", name);
    void *context = verbs->open_device(handle);
    if (context == NULL) {
        json_add_text(item, "error", strerror(errno));
        return;
    }
    struct device_attributes device;
    if (verbs->query_device(context, &device) == 0 && device.largest_region < INT64_MAX)
        json_add_count(item, "largest_region", device.largest_region);
    cJSON *ports = json_add_array(item, "ports");
    JSON_EACH (known, json_get(fact_find(devices, "name", name), "ports")) {
        struct port_attributes attributes = {0};
        uint8_t number = (uint8_t)json_count(known, "number", 0);
        if (verbs->query_port(context, number, &attributes) != 0 || attributes.active_mtu < 1 ||
            attributes.active_mtu > 5)
            continue;
        cJSON *port = json_add_object(ports, NULL);
        json_add_count(port, "number", number);
        json_add_count(port, "mtu", 128U << attributes.active_mtu);
    }
    verbs->close_device(context);
}

/* libibverbs lists a device only if it has a user-space driver for it. */
static void gather_verbs(cJSON *item, const cJSON *devices)
{
    struct verbs verbs;
    if (!load_verbs(&verbs)) {
        const char *reason = dlerror();
        json_add_text(item, "error", reason != NULL ? reason : "libibverbs is damaged");
        return;
    }
    cJSON *seen = json_add_array(item, "devices");
    int count = 0;
    void **list = verbs.get_device_list(&count);
    if (list == NULL)
        return;
    for (int i = 0; i < count; i++)
        query_device(&verbs, list[i], devices, seen);
    verbs.free_device_list(list);
}

void gather_drivers(cJSON *facts)
{
    const cJSON *devices = json_get(facts, "devices");
    if (json_first(devices) != NULL)
        gather_verbs(json_add_object(facts, "verbs"), devices);
    gather_modules(json_add_array(facts, "modules"));
    cJSON *nodes = json_add_array(facts, "nodes");
    sys_visit(VERBS_CLASS, ENTRY_LIMIT, gather_verbs_node, facts);
    if (json_first(devices) != NULL)
        gather_node(json_add_object(nodes, NULL), "/dev/infiniband/rdma_cm", CONNECTION_MANAGER);
}

/* ---- libfabric's files ---- */

static void add_copy(cJSON *libfabric, const char *path)
{
    char real[PATH_MAX];
    cJSON *copies = json_get(libfabric, "other_copies");
    if (realpath(path, real) != NULL && !json_text_is(libfabric, "path", real) &&
        fact_find(copies, NULL, real) == NULL)
        json_add_text(copies, NULL, real);
}

void gather_library_files(cJSON *libfabric, void (*function)(void))
{
    union {
        void (*function)(void);
        void *object;
    } symbol = {function};
    Dl_info info;
    char real[PATH_MAX];
    if (dladdr(symbol.object, &info) != 0 && realpath(info.dli_fname, real) != NULL)
        json_add_text(libfabric, "path", real);

    json_add_array(libfabric, "other_copies");
    for (const char *rest = getenv("LD_LIBRARY_PATH"); rest != NULL; rest = strchr(rest, ':')) {
        rest += *rest == ':';
        add_copy(libfabric, sys_path("%.*s/libfabric.so.1", (int)strcspn(rest, ":"), rest).text);
    }
    glob_t usual;
    if (glob("{/usr,/usr/local,/opt/*,/opt/amazon/efa}/{lib,lib64,lib/*-linux-gnu}/libfabric.so.1",
             GLOB_BRACE, NULL, &usual) != 0)
        return;
    for (size_t i = 0; i < usual.gl_pathc; i++)
        add_copy(libfabric, usual.gl_pathv[i]);
    globfree(&usual);
}
