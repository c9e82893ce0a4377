#include "net/dial.h"

#include <errno.h>
#include <unistd.h>

#include "net/tcp.h"
#include "net/tls/context.h"

static enum fault fault_of(int error)
{
    switch (error) {
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
    case ENOENT: /* a Unix socket that is not there, */
    case EAGAIN: /* or whose backlog is full */
        return FAULT_REFUSED;
    case ETIMEDOUT:
        return FAULT_CONNECT_TIMEOUT;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
        return FAULT_NO_RESOURCES;
    default:
        return FAULT_UNROUTABLE;
    }
}

static void close_socket(struct dial *dial)
{
    if (dial->connection.fd < 0)
        return;
    connection_close(&dial->connection);
    close(dial->connection.fd);
    dial->connection.fd = -1;
}

void dial_close(struct dial *dial)
{
    close_socket(dial);
    tls_context_free(dial->options.tls);
}

static void give_up(struct dial *dial, enum fault fault)
{
    close_socket(dial);
    dial->state = DIAL_FAILED;
    dial->fault = fault;
}

static void begin_step(struct dial *dial)
{
    dial->limit = instant_after(dial->connection.loop->now, dial->options.timeout);
}

static size_t address_index(const struct dial *dial)
{
    return (size_t)(dial->first + dial->tried - 1) %
           (size_t)greatest((int64_t)dial->target->address_count, 1);
}

/* Returns 0, or the errno for which this address failed at once. */
static int connect_to(struct dial *dial, const struct socket_address *address)
{
    struct connection *connection = &dial->connection;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    connection_open(connection, connection->loop, fd, connection->waker);
    connection->connecting = true;
    if (address->any.sa_family != AF_UNIX) {
        tcp_prepare(fd);
        tcp_skip_time_wait(fd);
    }
    if (socket_address_is_loopback(address))
        tcp_skip_pacing(fd);
    begin_step(dial);
    return connect(fd, &address->any, address->length) == 0 || errno == EINPROGRESS ? 0 : errno;
}

/* `fault` is why the address before failed. */
static void try_next_address(struct dial *dial, enum fault fault)
{
    while (dial->tried < dial->target->address_count) {
        close_socket(dial);
        dial->tried++;
        int error = connect_to(dial, &dial->target->addresses[address_index(dial)]);
        if (error == 0)
            return;
        /* A family that this machine lacks says less than what another address answered. */
        if (fault == FAULT_DNS || fault_of(error) != FAULT_UNROUTABLE)
            fault = fault_of(error);
    }
    give_up(dial, fault);
}

/* While a local port is closed, the kernel can pick that very port as ours and connect it to
 * itself, which would also keep the service from binding it again. */
static bool is_connected_to_itself(const struct dial *dial)
{
    const struct socket_address *peer = &dial->target->addresses[address_index(dial)];
    struct socket_address own = {.length = sizeof own.local};
    return peer->any.sa_family != AF_UNIX &&
           getsockname(dial->connection.fd, &own.any, &own.length) == 0 &&
           socket_address_equals(&own, peer);
}

static void succeed(struct dial *dial)
{
    dial->state = DIAL_CONNECTED;
    tls_context_free(dial->options.tls);
    dial->options.tls = nullptr;
    dial->target->last_good = address_index(dial);
}

static void shake_hands(struct dial *dial)
{
    struct connection *connection = &dial->connection;
    connection_fill(connection, BLOCK_SIZE);
    if (connection->tls_fault != FAULT_NONE)
        give_up(dial, connection->tls_fault);
    else if (connection->ended)
        give_up(dial, FAULT_CLOSED);
    else if (connection_is_ready(connection))
        succeed(dial);
    else if (connection->loop->now >= dial->limit)
        try_next_address(dial, FAULT_CONNECT_TIMEOUT);
}

static void finish_connecting(struct dial *dial)
{
    struct connection *connection = &dial->connection;
    if (connection->error != 0) {
        try_next_address(dial, fault_of(connection->error));
    } else if (is_connected_to_itself(dial)) {
        connection_reset(connection);
        try_next_address(dial, FAULT_REFUSED);
    } else if (dial->options.tls != nullptr) {
        connection_start_tls(
            connection, tls_connect(dial->options.tls, &dial->target->url, dial->options.protocol));
        begin_step(dial);
    } else {
        succeed(dial);
    }
}

void dial_advance(struct dial *dial)
{
    if (dial->state != DIAL_PENDING)
        return;
    if (!connection_is_plain(&dial->connection))
        shake_hands(dial);
    else if (!dial->connection.connecting)
        finish_connecting(dial);
    else if (dial->connection.loop->now >= dial->limit)
        try_next_address(dial, FAULT_CONNECT_TIMEOUT);
}

void dial_start(struct dial *dial, struct loop *loop, struct dial_target *target,
                const struct dial_options *options, struct waker waker)
{
    *dial =
        (struct dial){.options = *options, .target = target, .first = (uint8_t)target->last_good};
    tls_context_hold(options->tls);
    connection_open(&dial->connection, loop, -1, waker);
    try_next_address(dial, FAULT_DNS);
}
