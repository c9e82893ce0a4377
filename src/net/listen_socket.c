#include "net/listen_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "net/socket_address.h"
#include "net/systemd.h"
#include "net/tcp.h"

static constexpr int BACKLOG = 65535; /* the kernel lowers it to somaxconn */

static void set_option(int fd, int level, int option, int value)
{
    (void)setsockopt(fd, level, option, &value, sizeof value);
}

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool has_ipv6()
{
    int fd = new_socket(AF_INET6);
    return fd >= 0 && close(fd) == 0;
}

/* Of a name's addresses it takes an IPv4 one, which clients of "localhost" all try. */
static const char *locate_tcp(const struct address *address, struct socket_address *place)
{
    char port[8];
    snprintf(port, sizeof port, "%d", address->port);
    const char *everywhere = has_ipv6() ? "::" : "0.0.0.0";
    struct addrinfo *found = nullptr;
    int error = getaddrinfo(address->host[0] != '\0' ? address->host : everywhere, port,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0 || found == nullptr)
        return gai_strerror(error);
    const struct addrinfo *best = found;
    for (const struct addrinfo *each = found; each != nullptr; each = each->ai_next)
        if (each->ai_family == AF_INET && best->ai_family != AF_INET)
            best = each;
    memcpy(&place->any, best->ai_addr, best->ai_addrlen);
    place->length = best->ai_addrlen;
    freeaddrinfo(found);
    return nullptr;
}

/* A process that was killed leaves its socket's file behind. */
static void remove_if_stale(const struct socket_address *place)
{
    struct stat file;
    if (lstat(place->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int fd = new_socket(AF_UNIX);
    if (fd < 0)
        return;
    if (connect(fd, &place->any, place->length) != 0 && errno == ECONNREFUSED)
        unlink(place->local.sun_path);
    close(fd);
}

static const char *locate_unix(const struct address *address, struct socket_address *place)
{
    size_t length = strlen(address->host);
    if (length >= sizeof place->local.sun_path)
        return strerror(ENAMETOOLONG);
    place->local.sun_family = AF_UNIX;
    memcpy(place->local.sun_path, address->host, length + 1);
    place->length = sizeof place->local;
    remove_if_stale(place);
    return nullptr;
}

static void prepare(int fd, const struct socket_address *place)
{
    tcp_prepare(fd);
    if (socket_address_is_loopback(place))
        tcp_skip_pacing(fd);
}

/* The first socket binds before it allows sharing, so a port that is in use is still an error. */
static int open_socket(const struct socket_address *place, bool is_first, bool is_shared)
{
    int fd = new_socket(place->any.sa_family);
    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    prepare(fd, place);
    if (!is_first)
        set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    bool bound = bind(fd, &place->any, place->length) == 0;
    if (bound && is_shared)
        set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (bound && listen(fd, BACKLOG) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* With no `place`, all are copies of systemd's. */
static const char *open_all(const struct socket_address *place, int *sockets, int count)
{
    for (int i = 0; i < count; i++) {
        if (place == nullptr)
            sockets[i] = i == 0 ? SYSTEMD_FIRST_SOCKET : fcntl(sockets[0], F_DUPFD_CLOEXEC, 0);
        else if (i > 0 && place->any.sa_family == AF_UNIX)
            sockets[i] = fcntl(sockets[0], F_DUPFD_CLOEXEC, 0);
        else
            sockets[i] = open_socket(place, i == 0, count > 1);
        if (sockets[i] < 0) {
            const char *cause = strerror(errno);
            while (i > 0)
                close(sockets[--i]);
            return cause;
        }
    }
    return nullptr;
}

bool listen_sockets_open(const struct address *address, const char *setting, int *sockets,
                         int count)
{
    struct socket_address place = {};
    const char *cause =
        address->kind == ADDRESS_UNIX ? locate_unix(address, &place) : locate_tcp(address, &place);
    if (cause == nullptr)
        cause = open_all(&place, sockets, count);
    if (cause != nullptr)
        message("cannot listen on %s (%s): %s", address->text, setting, cause);
    return cause == nullptr;
}

static int option_of(int fd, int option)
{
    int value = 0;
    (void)getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static const char *inherit(int *sockets, int count, struct socket_address *place)
{
    const int fd = SYSTEMD_FIRST_SOCKET;
    if (systemd_socket_count() != 1)
        return "there must be only one";
    if (option_of(fd, SO_TYPE) != SOCK_STREAM || !option_of(fd, SO_ACCEPTCONN))
        return "it must come from ListenStream=, with Accept=no";
    place->length = sizeof place->local;
    if (getsockname(fd, &place->any, &place->length) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        return strerror(errno);
    prepare(fd, place);
    return open_all(nullptr, sockets, count);
}

bool listen_sockets_inherit(int *sockets, int count, struct buffer *name)
{
    struct socket_address place = {};
    const char *cause = inherit(sockets, count, &place);
    if (cause != nullptr)
        message("cannot listen on the socket from systemd: %s", cause);
    else
        socket_address_print(&place, name);
    return cause == nullptr;
}

void listen_address_release(const struct address *address)
{
    if (address->kind == ADDRESS_UNIX)
        unlink(address->host);
}
