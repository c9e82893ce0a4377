#include "net/local_socket.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static int open_named(const char *name, int type, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if (length >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, name, length + 1);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    const struct sockaddr *any = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (listens ? bind(fd, any, size) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, any, size) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

int local_socket_listen(const char *name, int type)
{
    return open_named(name, type, true);
}

int local_socket_connect(const char *name, int type)
{
    return open_named(name, type, false);
}

uid_t local_socket_user(int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}
