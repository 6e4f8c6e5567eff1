/* The syntax of "HOST:PORT" and "HOST:PORT/NAME". */
#ifndef FABSYNC_BASE_ADDRESS_H
#define FABSYNC_BASE_ADDRESS_H

#include "base/basics.h"
#include "base/error.h"

#include <string.h>

#define DEFAULT_PORT 7420
#define NAME_LIMIT 4096
#define SOURCE_LIMIT 16

struct address {
    char host[256]; /* a name or a number, without brackets */
    uint16_t port;
};

struct address_text {
    char text[268];
};

struct source_text {
    struct address servers[SOURCE_LIMIT]; /* each only once */
    size_t count;
    bool is_list;     /* even if it names one server twice */
    const char *name; /* points into the text */
};

int fs_address_parse(const char *text, size_t length, struct address *address, struct error *error);
/* "HOST:PORT/NAME", or with several servers, "HOST:PORT,HOST:PORT/NAME". */
int fs_source_parse(const char *text, struct source_text *source, struct error *error);
int fs_name_check(const char *name, size_t length, struct error *error);
struct address_text fs_address_text(const struct address *address);

/* These take numeric addresses. */

static inline bool address_is_ipv6(const struct address *address)
{
    return strchr(address->host, ':') != NULL;
}

/* For a numeric address or a GID in fe80::/64, which is of no use without its interface. */
static inline bool is_ipv6_link_local(const char *text)
{
    return strncmp(text, "fe80:", 5) == 0;
}

static inline bool address_is_loopback(const struct address *address)
{
    return strncmp(address->host, "127.", 4) == 0 || strcmp(address->host, "::1") == 0;
}

static inline bool address_is_wildcard(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

#define SHARED_SOURCE_PREFIX "shared:"

/* The share's name if `source` has the form "shared:NAME", or else NULL. */
const char *fs_shared_source_name(const char *source);

#endif
