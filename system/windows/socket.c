/* Plain sockets on Windows. */
#define FD_SETSIZE 128

#include "system/socket_platform.h"

#include "os/resolve.h"

#include <assert.h>
#include <limits.h>
#include <mstcpip.h>

_Static_assert(SOCKET_WAIT_LIMIT <= FD_SETSIZE, "every watch fits into a set");

static intptr_t prepare(SOCKET socket)
{
    u_long on = 1;
    if (socket != INVALID_SOCKET)
        ioctlsocket(socket, (long)FIONBIO, &on);
    return (intptr_t)socket;
}

static intptr_t create(const struct addrinfo *where, enum socket_use use)
{
    (void)use; /* the size of segments cannot be set here; a POSIX end lowers it for both */
    return prepare(WSASocketW(where->ai_family, SOCK_STREAM, 0, NULL, 0,
                              WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
}

static intptr_t close_keeping_error(intptr_t socket)
{
    int number = WSAGetLastError();
    socket_close(socket);
    WSASetLastError(number);
    return NO_SOCKET;
}

static void set_option(intptr_t socket, int level, int name, DWORD value)
{
    setsockopt((SOCKET)socket, level, name, (const char *)&value, sizeof value);
}

intptr_t socket_start_listening(const struct addrinfo *where, enum socket_use use)
{
    intptr_t socket = create(where, use);
    if (socket == NO_SOCKET)
        return NO_SOCKET;
    bool listens = bind((SOCKET)socket, where->ai_addr, (int)where->ai_addrlen) == 0 &&
                   listen((SOCKET)socket, SOMAXCONN) == 0;
    return listens ? socket : close_keeping_error(socket);
}

intptr_t socket_start_connecting(const struct addrinfo *where, enum socket_use use)
{
    intptr_t socket = create(where, use);
    if (socket == NO_SOCKET)
        return NO_SOCKET;
    bool began = connect((SOCKET)socket, where->ai_addr, (int)where->ai_addrlen) == 0 ||
                 WSAGetLastError() == WSAEWOULDBLOCK;
    return began ? socket : close_keeping_error(socket);
}

intptr_t socket_accept(intptr_t listener)
{
    return prepare(accept((SOCKET)listener, NULL, NULL));
}

void socket_close(intptr_t socket)
{
    if (socket != NO_SOCKET)
        closesocket((SOCKET)socket);
}

void socket_tune_for_control(intptr_t socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    struct tcp_keepalive probes = {1, PROBE_AFTER_SECONDS * 1000, PROBE_INTERVAL_SECONDS * 1000};
    DWORD unused;
    WSAIoctl((SOCKET)socket, SIO_KEEPALIVE_VALS, &probes, sizeof probes, NULL, 0, &unused, NULL,
             NULL);
}

void socket_tune_for_bulk(intptr_t socket)
{
    /* A blocking call that times out leaves a socket in an unknown state here, so it stays as it
     * is, and callers wait. */
    (void)socket;
}

int64_t socket_write(intptr_t socket, const void *bytes, size_t length)
{
    return send((SOCKET)socket, bytes, (int)MIN(length, INT_MAX), 0);
}

int64_t socket_read(intptr_t socket, void *bytes, size_t capacity)
{
    return recv((SOCKET)socket, bytes, (int)MIN(capacity, INT_MAX), 0);
}

/* Not with WSAPoll(), which before Windows 10 2004 does not report a failure to connect. */
bool socket_wait(const struct socket_watch *watches, size_t count, int64_t deadline)
{
    assert(count <= SOCKET_WAIT_LIMIT);
    int64_t left = deadline - fs_now();
    left = MIN(MAX(left, 0), INTERRUPT_TICK);
    if (count == 0) {
        Sleep((DWORD)(left / MILLISECOND));
        return false;
    }
    fd_set reading = {0};
    fd_set writing = {0};
    for (size_t i = 0; i < count; i++) {
        fd_set *set = watches[i].for_writing ? &writing : &reading;
        set->fd_array[set->fd_count++] = (SOCKET)watches[i].socket;
    }
    fd_set failing = writing;
    struct timeval timeout = {.tv_usec = (long)(left / MICROSECOND)};
    return select(0, &reading, &writing, &failing, &timeout) > 0;
}

int socket_last_error(void)
{
    return WSAGetLastError();
}

int socket_pending_error(intptr_t socket)
{
    int number;
    int length = sizeof number;
    int result = getsockopt((SOCKET)socket, SOL_SOCKET, SO_ERROR, (char *)&number, &length);
    return result == 0 ? number : WSAGetLastError();
}

bool socket_should_retry(int number)
{
    return number == WSAEWOULDBLOCK;
}

bool socket_is_refusal(int number)
{
    return number == WSAECONNREFUSED;
}

int socket_fail(struct error *error, int code, const char *what, int number)
{
    return FAIL(error, code, "%s: %s", what, fs_system_text((DWORD)number).text);
}
