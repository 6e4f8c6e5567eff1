/* What is alike on every platform about this host's addresses. */
#include "os/interfaces.h"

#include "os/resolve.h"

void fs_interfaces_add(struct interfaces *interfaces, const void *sockaddr, size_t length,
                       unsigned prefix_length)
{
    struct address address;
    if (interfaces->count < INTERFACE_LIMIT &&
        fs_address_from_sockaddr(sockaddr, length, &address) && !address_is_loopback(&address) &&
        !is_ipv6_link_local(address.host))
        interfaces->each[interfaces->count++] = (struct interface_address){address, prefix_length};
}

bool fs_subnet_contains(const struct interface_address *subnet, const struct address *address)
{
    int family = address_is_ipv6(address) ? AF_INET6 : AF_INET;
    uint8_t own[16] = {0};
    uint8_t other[16] = {0};
    if (inet_pton(family, subnet->address.host, own) != 1 ||
        inet_pton(family, address->host, other) != 1)
        return false;
    for (unsigned bit = 0; bit < MIN(subnet->prefix_length, 8 * sizeof own); bit++)
        if (((own[bit / 8] ^ other[bit / 8]) & 0x80 >> bit % 8) != 0)
            return false;
    return true;
}
