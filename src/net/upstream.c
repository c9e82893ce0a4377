#include "net/upstream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/tls/context.h"

static void on_progress(void *owner);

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

static void begin_step(struct upstream *upstream)
{
    upstream->limit = instant_after(upstream->pool->loop->now, upstream->dialing.timeout);
}

static void close_socket(struct upstream *upstream)
{
    if (upstream->stream.fd < 0)
        return;
    stream_close(&upstream->stream);
    close(upstream->stream.fd);
    upstream->stream.fd = -1;
}

static void give_up(struct upstream *upstream, enum fault fault)
{
    close_socket(upstream);
    upstream->state = UPSTREAM_FAILED;
    upstream->fault = fault;
}

/* Returns 0, or the errno for which this address failed at once. */
static int dial(struct upstream *upstream)
{
    const struct socket_address *address = &upstream->address;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    stream_open(&upstream->stream, upstream->pool->loop, fd, (struct waker){on_progress, upstream});
    upstream->stream.connecting = upstream->stream.ignores_reset = true;
    if (address->any.sa_family != AF_UNIX)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    begin_step(upstream);
    return connect(fd, &address->any, address->length) == 0 || errno == EINPROGRESS ? 0 : errno;
}

static void dial_next(struct upstream *upstream, enum fault fault)
{
    while (upstream->tried < upstream->address_count) {
        close_socket(upstream);
        size_t index = (upstream->first_address + upstream->tried++) % upstream->address_count;
        upstream->address = upstream->addresses[index];
        int error = dial(upstream);
        if (error == 0)
            return;
        /* A family that this machine lacks says less than what another address answered. */
        if (fault == FAULT_NONE || fault_of(error) != FAULT_UNROUTABLE)
            fault = fault_of(error);
    }
    name_doubt(upstream->pool->name, upstream->pool->loop->now);
    give_up(upstream, fault);
}

static void unlist(struct upstream *upstream)
{
    if (upstream->listed)
        LIST_REMOVE(upstream, link);
    upstream->listed = false;
}

static void resolve(struct upstream *upstream, bool may_wait)
{
    struct pool *pool = upstream->pool;
    struct resolution found = name_resolve(pool->name, pool->loop->now);
    if (found.count > 0) {
        upstream->addresses = must(calloc(found.count, sizeof *found.addresses));
        memcpy(upstream->addresses, found.addresses, found.count * sizeof *found.addresses);
        upstream->address_count = found.count;
        upstream->first_address = pool->lucky_address;
        dial_next(upstream, FAULT_NONE);
    } else if (found.pending && may_wait) {
        LIST_INSERT_HEAD(&pool->awaiting_name, upstream, link);
        upstream->listed = true;
        begin_step(upstream);
    } else {
        give_up(upstream, FAULT_DNS);
    }
}

/* While a local port is closed, the kernel can pick that very port as ours and connect it to
 * itself, which would also keep the service from binding it again. */
static bool is_connected_to_itself(const struct upstream *upstream)
{
    struct socket_address own = {.length = sizeof own.local};
    return upstream->address.any.sa_family != AF_UNIX &&
           getsockname(upstream->stream.fd, &own.any, &own.length) == 0 &&
           own.length == upstream->address.length &&
           memcmp(&own.any, &upstream->address.any, own.length) == 0;
}

static void become_ready(struct upstream *upstream)
{
    upstream->state = UPSTREAM_READY;
    upstream->stream.waker = upstream->waker;
    upstream->pool->lucky_address =
        (upstream->first_address + upstream->tried - 1) % upstream->address_count;
}

static void shake_hands(struct upstream *upstream)
{
    struct stream *stream = &upstream->stream;
    stream_fill(stream, BLOCK_SIZE);
    if (stream->tls_fault != FAULT_NONE)
        give_up(upstream, stream->tls_fault);
    else if (stream->ended)
        give_up(upstream, FAULT_CLOSED);
    else if (stream_is_ready(stream))
        become_ready(upstream);
    else if (stream->loop->now >= upstream->limit)
        dial_next(upstream, FAULT_CONNECT_TIMEOUT);
}

static void finish_dialing(struct upstream *upstream)
{
    struct stream *stream = &upstream->stream;
    if (stream->error != 0) {
        dial_next(upstream, fault_of(stream->error));
    } else if (is_connected_to_itself(upstream)) {
        stream_reset(stream);
        dial_next(upstream, FAULT_REFUSED);
    } else if (upstream->dialing.tls != nullptr) {
        stream_start_tls(stream, tls_connect(upstream->dialing.tls, &upstream->pool->endpoint));
        begin_step(upstream);
    } else {
        become_ready(upstream);
    }
}

static void advance(struct upstream *upstream)
{
    bool is_late = upstream->pool->loop->now >= upstream->limit;
    if (upstream->addresses == nullptr) {
        if (upstream->listed && !is_late)
            return;
        unlist(upstream);
        resolve(upstream, false);
    } else if (upstream->stream.connecting) {
        if (is_late)
            dial_next(upstream, FAULT_CONNECT_TIMEOUT);
    } else if (stream_is_plain(&upstream->stream)) {
        finish_dialing(upstream);
    } else {
        shake_hands(upstream);
    }
}

static void keep_watching(struct upstream *upstream)
{
    if (upstream->stream.fd >= 0)
        stream_rest(&upstream->stream);
    timer_wake_by(&upstream->timer, upstream->limit);
}

static void on_progress(void *owner)
{
    struct upstream *upstream = owner;
    if (upstream->state == UPSTREAM_CONNECTING)
        advance(upstream);
    if (upstream->state == UPSTREAM_CONNECTING)
        keep_watching(upstream);
    else
        upstream->waker.wake(upstream->waker.owner);
}

/* Each goes on from its own timer, since waking one may close another. */
void upstream_name_settled(void *pool)
{
    struct upstream *upstream = nullptr;
    while ((upstream = LIST_FIRST(&((struct pool *)pool)->awaiting_name)) != nullptr) {
        unlist(upstream);
        timer_wake_by(&upstream->timer, upstream->pool->loop->now);
    }
}

struct upstream *upstream_connect(struct pool *pool, const struct dialing *dialing,
                                  struct waker waker)
{
    struct upstream *upstream = must_zeroed(sizeof *upstream);
    upstream->pool = pool;
    upstream->dialing = *dialing;
    upstream->waker = waker;
    upstream->stream.fd = -1;
    timer_open(&upstream->timer, pool->loop, (struct waker){on_progress, upstream});
    ++*pool->open_count;
    resolve(upstream, true);
    if (upstream->state == UPSTREAM_CONNECTING)
        keep_watching(upstream);
    return upstream;
}

void upstream_close(struct upstream *upstream)
{
    unlist(upstream);
    close_socket(upstream);
    timer_close(&upstream->timer);
    --*upstream->pool->open_count;
    free(upstream->addresses);
    free(upstream);
}
