#include "net/upstream.h"

/* Under the time after which NAT gateways and load balancers silently forget a connection. */
static constexpr duration IDLE_MOST = 30 * SECOND;
/* Under the keep-alive time of common servers, so that they do not close as the request goes. */
static constexpr duration IDLE_RECENT = SECOND;
/* Within this, the loop has had no news of the connection that it has not acted on. */
static constexpr duration JUST_USED = MILLISECOND;

void pool_open(struct pool *pool, struct loop *loop, struct resolver *resolver,
               const struct endpoint *endpoint, _Atomic size_t *open_count)
{
    *pool = (struct pool){.loop = loop, .endpoint = *endpoint, .open_count = open_count};
    pool->name = name_new(resolver, &endpoint->address, upstream_name_settled, pool);
}

static void retire(struct upstream *upstream)
{
    if (!stream_is_plain(&upstream->stream))
        stream_shut_down(&upstream->stream);
    upstream_close(upstream);
}

void pool_close_idle(struct pool *pool)
{
    struct upstream *next = nullptr;
    for (struct upstream *idle = LIST_FIRST(&pool->idle); idle != nullptr; idle = next) {
        next = LIST_NEXT(idle, link);
        retire(idle);
    }
}

void pool_close(struct pool *pool)
{
    pool_close_idle(pool);
    name_free(pool->name);
}

/* Bytes that nobody asked for would be taken for the next client's response. */
static bool is_silent(struct stream *stream)
{
    if (stream_input(stream).length == 0)
        stream_fill(stream, BLOCK_SIZE);
    return stream_input(stream).length == 0 && !stream->ended && stream->error == 0;
}

static void rest(struct upstream *upstream)
{
    stream_rest(&upstream->stream);
    timer_wake_by(&upstream->timer, upstream->limit);
}

static void on_idle_event(void *owner)
{
    struct upstream *upstream = owner;
    if (is_silent(&upstream->stream) && upstream->pool->loop->now < upstream->limit)
        rest(upstream);
    else
        retire(upstream);
}

static void hand_to(struct upstream *upstream, struct waker waker)
{
    upstream->waker = upstream->stream.waker = waker;
}

void pool_put(struct upstream *upstream)
{
    if (!is_silent(&upstream->stream)) {
        retire(upstream);
        return;
    }
    struct pool *pool = upstream->pool;
    upstream->idle_since = pool->loop->now;
    upstream->limit = pool->loop->now + IDLE_MOST;
    hand_to(upstream, (struct waker){on_idle_event, upstream});
    LIST_INSERT_HEAD(&pool->idle, upstream, link);
    upstream->listed = true;
    rest(upstream);
}

static bool is_current_address(struct pool *pool, const struct socket_address *address)
{
    struct resolution found = name_resolve(pool->name, pool->loop->now);
    for (size_t i = 0; i < found.count; i++)
        if (found.addresses[i].length == address->length &&
            memcmp(&found.addresses[i].any, &address->any, address->length) == 0)
            return true;
    return false;
}

static bool is_usable(struct upstream *upstream, const struct dialing *dialing, enum reuse reuse)
{
    if (reuse == REUSE_RECENT || upstream->pool->loop->now - upstream->idle_since > JUST_USED)
        stream_suspect_input(&upstream->stream);
    return upstream->dialing.trust == dialing->trust && is_silent(&upstream->stream) &&
           is_current_address(upstream->pool, &upstream->address);
}

struct upstream *pool_take(struct pool *pool, const struct dialing *dialing, enum reuse reuse,
                           struct waker waker)
{
    struct upstream *next = nullptr;
    for (struct upstream *idle = LIST_FIRST(&pool->idle); idle != nullptr; idle = next) {
        next = LIST_NEXT(idle, link);
        if (reuse == REUSE_NONE ||
            (reuse == REUSE_RECENT && pool->loop->now - idle->idle_since >= IDLE_RECENT)) {
            /* The new one takes its place, or each such request would leave one more open. */
            retire(idle);
            break;
        }
        if (is_usable(idle, dialing, reuse)) {
            LIST_REMOVE(idle, link);
            idle->listed = false;
            idle->reused = true;
            hand_to(idle, waker);
            return idle;
        }
        retire(idle);
    }
    return upstream_connect(pool, dialing, waker);
}
