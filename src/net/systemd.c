#include "net/systemd.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "net/local_socket.h"

static long number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value != nullptr ? strtol(value, nullptr, 10) : 0;
}

long systemd_socket_count()
{
    return number_in("LISTEN_PID") == getpid() ? number_in("LISTEN_FDS") : 0;
}

void systemd_notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (name == nullptr)
        return;
    int fd = local_socket_connect(name, SOCK_DGRAM);
    if (fd < 0 || send(fd, state, strlen(state), 0) < 0)
        message("cannot notify systemd at %s: %s", name, strerror(errno));
    if (fd >= 0)
        close(fd);
}
