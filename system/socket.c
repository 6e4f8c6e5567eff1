/* The part of plain sockets that every system shares. */
#include "system/socket_platform.h"

#include "os/resolve.h"

#include <string.h>

int socket_listen(struct address *address, enum socket_use use, intptr_t *listener,
                  struct error *error)
{
    struct addrinfo *where;
    int result = fs_address_check_bind(address, error);
    if (result != 0)
        return result;
    result = fs_look_up(address, AI_NUMERICHOST, &where, error);
    if (result != 0)
        return result;
    *listener = socket_start_listening(where, use);
    if (*listener == NO_SOCKET)
        result = socket_fail(error, FABSYNC_ESYSTEM, "cannot listen", socket_last_error());
    freeaddrinfo(where);
    struct address bound;
    if (result == 0 && socket_addresses(*listener, &bound, NULL))
        address->port = bound.port;
    return result;
}

static int fail_to_connect(int number, struct error *error)
{
    if (socket_is_refusal(number))
        return FAIL(error, FABSYNC_ECONNECTION, "the connection was refused");
    return socket_fail(error, FABSYNC_ECONNECTION, "the connection failed", number);
}

static int await_connection(intptr_t socket, int64_t deadline, interrupted_fn *interrupted,
                            struct error *error)
{
    while (!socket_wait(&(struct socket_watch){socket, true}, 1, deadline)) {
        if (interrupted())
            return FAIL_INTERRUPTED(error);
        if (fs_now() >= deadline)
            return FAIL(error, FABSYNC_ETIMEDOUT, "the connection attempt got no answer in time");
    }
    int number = socket_pending_error(socket);
    return number == 0 ? 0 : fail_to_connect(number, error);
}

int socket_connect(const struct address *address, enum socket_use use, int64_t deadline,
                   interrupted_fn *interrupted, intptr_t *connected, struct error *error)
{
    struct addrinfo *where;
    int result = fs_look_up(address, AI_NUMERICHOST, &where, error);
    if (result != 0)
        return result;
    intptr_t socket = socket_start_connecting(where, use);
    result = socket == NO_SOCKET ? fail_to_connect(socket_last_error(), error)
                                 : await_connection(socket, deadline, interrupted, error);
    freeaddrinfo(where);
    if (result == 0)
        *connected = socket;
    else
        socket_close(socket);
    return result;
}

static bool read_address(intptr_t socket, bool of_peer, struct address *address)
{
    /* How an IPv6 listener sees an IPv4 connection. */
    static const char mapped[] = "::ffff:";
    if (!fs_socket_address(socket, of_peer, address))
        return false;
    char *host = address->host;
    if (strncmp(host, mapped, strlen(mapped)) == 0 && strchr(host, '.') != NULL)
        memmove(host, host + strlen(mapped), strlen(host) - strlen(mapped) + 1);
    return true;
}

bool socket_addresses(intptr_t socket, struct address *here, struct address *there)
{
    return read_address(socket, false, here) &&
           (there == NULL || read_address(socket, true, there));
}

static int count_or_fail(int64_t moved, size_t *count, struct error *error)
{
    *count = (size_t)MAX(moved, 0);
    int number = moved < 0 ? socket_last_error() : 0;
    if (moved >= 0 || socket_should_retry(number))
        return 0;
    return socket_fail(error, FABSYNC_ECONNECTION, "the connection broke", number);
}

int socket_send(intptr_t socket, const void *bytes, size_t length, size_t *sent,
                struct error *error)
{
    return count_or_fail(socket_write(socket, bytes, length), sent, error);
}

int socket_receive(intptr_t socket, void *bytes, size_t capacity, size_t *received,
                   struct error *error)
{
    int64_t moved = socket_read(socket, bytes, capacity);
    int result = count_or_fail(moved, received, error);
    return moved == 0 ? FAIL(error, FABSYNC_ECONNECTION, "the other end hung up") : result;
}
