/* Plain sockets on POSIX. */
#include "system/socket_platform.h"

#include "os/posix/posix.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)
/* Every path carries segments of this size, so the control channel works where large frames are
 * lost. */
#define SAFE_SEGMENT 536

static void set_option(intptr_t socket, int level, int name, int value)
{
    setsockopt((int)socket, level, name, &value, sizeof value);
}

static intptr_t close_keeping_error(int fd)
{
    int number = errno;
    socket_close(fd);
    errno = number;
    return NO_SOCKET;
}

static int create(const struct addrinfo *where, enum socket_use use)
{
    int fd = socket(where->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (fd >= 0 && use == SOCKET_CONTROL)
        set_option(fd, IPPROTO_TCP, TCP_MAXSEG, SAFE_SEGMENT);
    return fd;
}

intptr_t socket_start_listening(const struct addrinfo *where, enum socket_use use)
{
    int fd = create(where, use);
    if (fd < 0)
        return NO_SOCKET;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    bool listens = bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    return listens ? fd : close_keeping_error(fd);
}

intptr_t socket_start_connecting(const struct addrinfo *where, enum socket_use use)
{
    int fd = create(where, use);
    if (fd < 0)
        return NO_SOCKET;
    bool began = connect(fd, where->ai_addr, where->ai_addrlen) == 0 || errno == EINPROGRESS;
    return began ? fd : close_keeping_error(fd);
}

intptr_t socket_accept(intptr_t listener)
{
    return accept4((int)listener, NULL, NULL, SOCKET_FLAGS);
}

void socket_close(intptr_t socket)
{
    if (socket != NO_SOCKET)
        close((int)socket);
}

void socket_tune_for_control(intptr_t socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_INTERVAL_SECONDS);
}

void socket_tune_for_bulk(intptr_t socket)
{
    struct timeval tick = {.tv_usec = INTERRUPT_TICK / MICROSECOND};
    setsockopt((int)socket, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
    setsockopt((int)socket, SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof tick);
    fcntl((int)socket, F_SETFL, 0);
}

int64_t socket_write(intptr_t socket, const void *bytes, size_t length)
{
    return send((int)socket, bytes, length, MSG_NOSIGNAL);
}

int64_t socket_read(intptr_t socket, void *bytes, size_t capacity)
{
    return recv((int)socket, bytes, capacity, 0);
}

bool socket_wait(const struct socket_watch *watches, size_t count, int64_t deadline)
{
    assert(count <= SOCKET_WAIT_LIMIT);
    struct pollfd polled[SOCKET_WAIT_LIMIT];
    for (size_t i = 0; i < count; i++)
        polled[i] =
            (struct pollfd){(int)watches[i].socket, watches[i].for_writing ? POLLOUT : POLLIN, 0};
    int64_t left = deadline - fs_now();
    struct timespec timeout = to_timespec(MIN(MAX(left, 0), INTERRUPT_TICK));
    return ppoll(polled, count, &timeout, NULL) > 0;
}

int socket_last_error(void)
{
    return errno;
}

int socket_pending_error(intptr_t socket)
{
    int number;
    socklen_t length = sizeof number;
    return getsockopt((int)socket, SOL_SOCKET, SO_ERROR, &number, &length) == 0 ? number : errno;
}

bool socket_should_retry(int number)
{
    return number == EAGAIN || number == EINTR;
}

bool socket_is_refusal(int number)
{
    return number == ECONNREFUSED;
}

int socket_fail(struct error *error, int code, const char *what, int number)
{
    return FAIL(error, code, "%s: %s", what, strerror(number));
}
