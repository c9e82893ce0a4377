#include "net/tcp.h"

#include <linux/tcp.h> /* the C library's tcp_info lacks the least round trip */
#include <netinet/in.h>
#include <sys/socket.h>

static constexpr int KEEP_ALIVE_SECONDS = 60;
static constexpr int KEEP_ALIVE_GAP_SECONDS = 10;
static constexpr int NARROW_OUTPUT = 128 * 1024;
static constexpr int WIDE_OUTPUT = 4 * 1024 * 1024;
/* The kernel doubles these, for its own overhead. */
static constexpr int NARROW_INPUT = 192 * 1024;
static constexpr int WIDE_INPUT = 2 * 1024 * 1024;
static constexpr duration NEARBY = 500; /* a round trip, in microseconds */

static void set_option(int fd, int option, int value)
{
    (void)setsockopt(fd, IPPROTO_TCP, option, &value, sizeof value);
}

void tcp_prepare(int fd)
{
    set_option(fd, TCP_NODELAY, 1);
    tcp_size_output(fd, false);
    set_option(fd, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    set_option(fd, TCP_KEEPINTVL, KEEP_ALIVE_GAP_SECONDS);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void tcp_skip_pacing(int fd)
{
    static const char always_allowed[] = "reno";
    (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, always_allowed, sizeof always_allowed);
}

void tcp_skip_time_wait(int fd)
{
    set_option(fd, TCP_LINGER2, -1);
}

void tcp_reset_on_close(int fd, bool resets)
{
    const struct linger linger = {.l_onoff = resets};
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

static bool read_info(int fd, struct tcp_info *info)
{
    *info = (struct tcp_info){};
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &(socklen_t){sizeof *info}) == 0;
}

void tcp_size_input(int fd, bool is_wide)
{
    struct tcp_info info;
    if (!read_info(fd, &info) || info.tcpi_min_rtt >= NEARBY)
        return;
    int size = is_wide ? WIDE_INPUT : NARROW_INPUT;
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    if (!is_wide)
        return;
    set_option(fd, TCP_WINDOW_CLAMP, WIDE_INPUT);
    /* Past net.core.rmem_max, only the kernel's own tuning can go. */
    if (getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){sizeof size}) == 0 &&
        size < WIDE_INPUT)
        (void)setsockopt(fd, SOL_SOCKET, SO_BUF_LOCK, &(int){0}, sizeof(int));
}

void tcp_size_output(int fd, bool is_wide)
{
    set_option(fd, TCP_NOTSENT_LOWAT, is_wide ? WIDE_OUTPUT : NARROW_OUTPUT);
}

void tcp_push(int fd)
{
    set_option(fd, TCP_NODELAY, 1);
}

void tcp_acknowledge(int fd)
{
    set_option(fd, TCP_QUICKACK, 1);
}

duration tcp_silence_after_data(int fd)
{
    struct tcp_info info;
    if (!read_info(fd, &info))
        return -1;
    return greatest((int64_t)info.tcpi_last_data_recv - info.tcpi_last_ack_recv, 0) * MILLISECOND;
}
