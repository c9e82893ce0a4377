/* Preloaded: the first send that holds "<late>" says so, and waits until the peer has reset. */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static atomic_flag has_waited; // NOLINT(*-non-const-global-variables)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
ssize_t send(int fd, const void *bytes, size_t length, int flags)
{
    static const char mark[] = "<late>";
    constexpr int patience_ms = 20000;
    if (memmem(bytes, length, mark, sizeof mark - 1) != nullptr &&
        !atomic_flag_test_and_set(&has_waited)) {
        dprintf(STDERR_FILENO, "holding a send\n");
        poll(&(struct pollfd){.fd = fd}, 1, patience_ms);
    }
    return sendto(fd, bytes, length, flags, nullptr, 0);
}
