#include "net/tcp.h"

#include <linux/tcp.h> /* the C library's tcp_info lacks the least round trip */
#include <netinet/in.h>
#include <sys/socket.h>

static constexpr int KEEP_ALIVE_SECONDS = 60;
static constexpr int KEEP_ALIVE_GAP_SECONDS = 10;
static constexpr int UNSENT_MOST = 256 * 1024;
static constexpr int NEARBY_INPUT = 256 * 1024; /* the kernel doubles it, for its own overhead */
static constexpr duration NEARBY = 500;         /* a round trip, in microseconds */

static void set_option(int fd, int option, int value)
{
    (void)setsockopt(fd, IPPROTO_TCP, option, &value, sizeof value);
}

void tcp_prepare(int fd)
{
    set_option(fd, TCP_NODELAY, 1);
    set_option(fd, TCP_NOTSENT_LOWAT, UNSENT_MOST);
    set_option(fd, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    set_option(fd, TCP_KEEPINTVL, KEEP_ALIVE_GAP_SECONDS);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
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

/* A distant peer needs a window that grows with the distance, so the kernel keeps tuning that. */
void tcp_bound_input(int fd)
{
    struct tcp_info info;
    if (read_info(fd, &info) && info.tcpi_min_rtt < NEARBY)
        (void)setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){NEARBY_INPUT}, sizeof(int));
}

void tcp_push(int fd)
{
    set_option(fd, TCP_NODELAY, 1);
}

duration tcp_silence_after_data(int fd)
{
    struct tcp_info info;
    if (!read_info(fd, &info))
        return -1;
    return greatest((int64_t)info.tcpi_last_data_recv - info.tcpi_last_ack_recv, 0) * MILLISECOND;
}
