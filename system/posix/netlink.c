/* Queries of Linux's routing socket. */
#include "system/posix/netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#define ROCE_PORT 4791

union message {
    struct nlmsghdr header;
    uint8_t bytes[8 * KIB];
};

struct attribute_bytes {
    const uint8_t *bytes;
    size_t length;
};

static void append(union message *message, const void *bytes, size_t length)
{
    memcpy(message->bytes + message->header.nlmsg_len, bytes, length);
    message->header.nlmsg_len += (uint32_t)round_up(length, NLMSG_ALIGNTO);
}

static void append_attribute(union message *message, uint16_t type, const void *value,
                             size_t length)
{
    struct nlattr attribute = {(uint16_t)(sizeof attribute + length), type};
    append(message, &attribute, sizeof attribute);
    append(message, value, length);
}

static void begin(union message *message, uint16_t type, const void *head, size_t length)
{
    memset(message, 0, sizeof *message);
    message->header = (struct nlmsghdr){sizeof message->header, type, NLM_F_REQUEST};
    append(message, head, length);
}

/* Replaces the request with the response, whose attributes follow a header of that length. */
static int exchange(union message *message, size_t head_length, struct attribute_bytes *attributes)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return errno;
    /* The kernel has answered by the time that send() returns. */
    ssize_t length = send(fd, message, message->header.nlmsg_len, 0);
    if (length >= 0)
        length = recv(fd, message, sizeof *message, MSG_DONTWAIT);
    int number = errno;
    close(fd);
    size_t start = sizeof message->header + round_up(head_length, NLMSG_ALIGNTO);
    if (length < (ssize_t)start)
        return length < 0 ? number : EPROTO;
    if (message->header.nlmsg_type == NLMSG_ERROR) {
        memcpy(&number, message->bytes + sizeof message->header, sizeof number);
        return number < 0 ? -number : EPROTO;
    }
    *attributes = (struct attribute_bytes){message->bytes + start, (size_t)length - start};
    return 0;
}

/* Empty if there is none. */
static struct attribute_bytes find(struct attribute_bytes attributes, uint16_t type)
{
    struct nlattr attribute;
    for (size_t at = 0; at + sizeof attribute <= attributes.length;
         at += round_up(attribute.nla_len, NLA_ALIGNTO)) {
        memcpy(&attribute, attributes.bytes + at, sizeof attribute);
        if (attribute.nla_len < sizeof attribute || attribute.nla_len > attributes.length - at)
            break;
        if ((attribute.nla_type & NLA_TYPE_MASK) == type)
            return (struct attribute_bytes){attributes.bytes + at + sizeof attribute,
                                            attribute.nla_len - sizeof attribute};
    }
    return (struct attribute_bytes){NULL, 0};
}

static uint32_t number_in(struct attribute_bytes value)
{
    uint32_t number = 0;
    if (value.length == sizeof number)
        memcpy(&number, value.bytes, sizeof number);
    return number;
}

static void address_in(struct attribute_bytes value, char text[INET6_ADDRSTRLEN])
{
    if (value.length == sizeof(struct in_addr) || value.length == sizeof(struct in6_addr))
        inet_ntop(value.length == sizeof(struct in_addr) ? AF_INET : AF_INET6, value.bytes, text,
                  INET6_ADDRSTRLEN);
}

/* An IPv6 address may end in "%INTERFACE". */
static bool append_address(union message *message, uint16_t type, int family, const char *text)
{
    char bare[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "%");
    struct in6_addr address;
    memcpy(bare, text, MIN(length, sizeof bare - 1));
    if (inet_pton(family, bare, &address) != 1)
        return false;
    append_attribute(message, type, &address,
                     family == AF_INET ? sizeof(struct in_addr) : sizeof address);
    uint32_t index = text[length] == '%' ? if_nametoindex(text + length + 1) : 0;
    if (index != 0)
        append_attribute(message, RTA_OIF, &index, sizeof index);
    return true;
}

int netlink_route(const char *destination, const char *source, struct kernel_route *route)
{
    bool is_ipv6 = strchr(destination, ':') != NULL;
    uint8_t bits = is_ipv6 ? 128 : 32;
    struct rtmsg head = {.rtm_family = is_ipv6 ? AF_INET6 : AF_INET,
                         .rtm_dst_len = bits,
                         .rtm_src_len = source != NULL ? bits : 0};
    union message message;
    begin(&message, RTM_GETROUTE, &head, sizeof head);
    if (!append_address(&message, RTA_DST, head.rtm_family, destination) ||
        (source != NULL && !append_address(&message, RTA_SRC, head.rtm_family, source)))
        return EINVAL;
    struct attribute_bytes attributes = {NULL, 0};
    int number = exchange(&message, sizeof head, &attributes);
    if (number != 0)
        return number;
    memcpy(&head, message.bytes + sizeof message.header, sizeof head);
    *route = (struct kernel_route){.is_local = head.rtm_type != RTN_UNICAST,
                                   .mtu = number_in(find(find(attributes, RTA_METRICS), RTAX_MTU))};
    if_indextoname(number_in(find(attributes, RTA_OIF)), route->nic);
    address_in(find(attributes, RTA_PREFSRC), route->source);
    address_in(find(attributes, RTA_GATEWAY), route->gateway);
    return 0;
}

static int roce_priority_in(struct attribute_bytes table)
{
    for (struct attribute_bytes entry;
         (entry = find(table, DCB_ATTR_IEEE_APP)).length >= sizeof(struct dcb_app);) {
        struct dcb_app app;
        memcpy(&app, entry.bytes, sizeof app);
        if (app.protocol == ROCE_PORT && (app.selector == IEEE_8021QAZ_APP_SEL_DGRAM ||
                                          app.selector == IEEE_8021QAZ_APP_SEL_ANY))
            return app.priority;
        size_t used = (size_t)(entry.bytes - table.bytes) + round_up(entry.length, NLA_ALIGNTO);
        table = (struct attribute_bytes){table.bytes + MIN(used, table.length),
                                         table.length - MIN(used, table.length)};
    }
    return -1;
}

struct kernel_dcb netlink_dcb(const char *nic)
{
    struct dcbmsg head = {.cmd = DCB_CMD_IEEE_GET};
    union message message;
    begin(&message, RTM_GETDCB, &head, sizeof head);
    append_attribute(&message, DCB_ATTR_IFNAME, nic, strnlen(nic, IF_NAMESIZE - 1) + 1);
    struct attribute_bytes attributes = {NULL, 0};
    if (exchange(&message, sizeof head, &attributes) != 0)
        return (struct kernel_dcb){-1, -1};
    struct attribute_bytes ieee = find(attributes, DCB_ATTR_IEEE);
    struct attribute_bytes pfc = find(ieee, DCB_ATTR_IEEE_PFC);
    size_t mask = offsetof(struct ieee_pfc, pfc_en);
    return (struct kernel_dcb){pfc.length > mask ? pfc.bytes[mask] : -1,
                               roce_priority_in(find(ieee, DCB_ATTR_IEEE_APP_TABLE))};
}
