/* relay PORT UPSTREAM_PORT: copies bytes between loopback sockets and understands none of them.
 * It is the benchmark's floor: one read and one write in each direction. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static constexpr int MAX_SOCKETS = 16384;
static constexpr int MAX_EVENTS = 256;
static constexpr int BACKLOG = 4096;
static constexpr size_t BUFFER_BYTES = 256 * 1024;

struct relay {
    int poller, listener;
    struct sockaddr_in upstream;
    int partner[MAX_SOCKETS]; /* by descriptor; 0 once it is closed */
    char buffer[BUFFER_BYTES];
};

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, nullptr, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int checked(int result, const char *call)
{
    if (result < 0)
        err(1, "%s", call);
    return result;
}

static int new_socket()
{
    int on = 1;
    int fd = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    return fd;
}

static void watch(struct relay *relay, int fd, int partner)
{
    if (fd >= MAX_SOCKETS)
        errx(1, "more than %d sockets", MAX_SOCKETS);
    relay->partner[fd] = partner;
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    checked(epoll_ctl(relay->poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void listen_on(struct relay *relay, struct sockaddr_in address)
{
    int on = 1;
    relay->listener = new_socket();
    checked(setsockopt(relay->listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
    checked(bind(relay->listener, (struct sockaddr *)&address, sizeof address), "bind");
    checked(listen(relay->listener, BACKLOG), "listen");
    checked(fcntl(relay->listener, F_SETFL, O_NONBLOCK), "fcntl");
    watch(relay, relay->listener, 0);
}

static void pair_up(struct relay *relay, int client)
{
    int upstream = new_socket();
    checked(connect(upstream, (struct sockaddr *)&relay->upstream, sizeof relay->upstream),
            "connect");
    watch(relay, client, upstream);
    watch(relay, upstream, client);
}

/* Writes block, which saves all buffering: the benchmark's clients and origin always read. */
static void copy(struct relay *relay, int from)
{
    int to = relay->partner[from];
    if (!to)
        return;
    ssize_t size = recv(from, relay->buffer, sizeof relay->buffer, 0);
    if (size > 0 && send(to, relay->buffer, (size_t)size, MSG_NOSIGNAL) == size)
        return;
    relay->partner[from] = relay->partner[to] = 0;
    close(from);
    close(to);
}

static void serve_ready(struct relay *relay)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(relay->poller, events, MAX_EVENTS, -1);
    bool client_waits = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == relay->listener)
            client_waits = true;
        else
            copy(relay, events[i].data.fd);
    }
    /* Last, so that no event of this batch can name a descriptor that was reused. */
    for (int client; client_waits && (client = accept(relay->listener, nullptr, nullptr)) >= 0;)
        pair_up(relay, client);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: relay PORT UPSTREAM_PORT");
    struct relay relay = {.poller = checked(epoll_create1(0), "epoll_create1"),
                          .upstream = loopback(argv[2])};
    listen_on(&relay, loopback(argv[1]));
    for (;;)
        serve_ready(&relay);
}
