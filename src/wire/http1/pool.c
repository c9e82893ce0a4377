#include "wire/http1/pool.h"

#include "base/memory.h"
#include "wire/http1/accept_wait.h"
#include "wire/http1/service_stream.h"

/* Under the time after which NAT gateways and load balancers silently forget a connection. */
static constexpr duration IDLE_MOST = 30 * SECOND;
/* Under the keep-alive time of common servers, so that they do not close as the request goes. */
static constexpr duration IDLE_RECENT = SECOND;
/* Within this, the loop has had no news of the connection that it has not acted on. */
static constexpr duration JUST_USED = MILLISECOND;
static constexpr duration YIELD_FOR = SECOND;

struct service_connection {
    struct http1_service_stream stream;
    struct dial dial;
    struct timer timer;
    struct accept_wait accept_wait;
    struct http1_pool *pool;

    /* While it is lent. */
    bool waits_for_accept, shares_after_body;
    struct affinity *affinity;
    bool is_starved;
    TAILQ_ENTRY(service_connection) among_starved;

    bool is_pinned; /* only the client connection that had it last may have it again */
    bool is_idle;
    instant idle_since;
    struct pinned place; /* among the idle ones of its client, or those that are shared */
    TAILQ_ENTRY(service_connection) by_age;
};

struct http1_pool {
    struct service_pool pool;
    struct affinity shared;
    TAILQ_HEAD(, service_connection) idle; /* pinned or not; the oldest first */
    struct accept_line accept_line;
    TAILQ_HEAD(, service_connection) starved; /* each is owed one close, while it still waits */
    instant owed_until; /* of one more, since the starved one may be another worker's */
};

static void leave_idle(struct service_connection *service)
{
    if (!service->is_idle)
        return;
    LIST_REMOVE(&service->place, link);
    TAILQ_REMOVE(&service->pool->idle, service, by_age);
    service->is_idle = false;
}

static void leave_starved(struct service_connection *service)
{
    if (service->is_starved)
        TAILQ_REMOVE(&service->pool->starved, service, among_starved);
    service->is_starved = false;
}

static void close_service(struct service_connection *service)
{
    leave_starved(service);
    leave_idle(service);
    accept_wait_end(&service->accept_wait);
    dial_close(&service->dial);
    timer_close(&service->timer);
    service->pool->pool.context->open_count--;
    free(service);
}

/* Closes one that is in order. */
static void retire(struct service_connection *service)
{
    if (!connection_is_plain(&service->dial.connection))
        connection_shut_down(&service->dial.connection);
    close_service(service);
}

static void retire_pinned(struct pinned *place)
{
    retire(CONTAINER_OF(place, struct service_connection, place));
}

/* Bytes that nobody asked for would be taken for the next response. */
static bool is_silent(struct connection *connection)
{
    if (connection_input(connection).length == 0)
        connection_fill(connection, QUOTA_EXEMPT);
    return connection_input(connection).length == 0 && !connection->ended && connection->error == 0;
}

static void watch_idle(void *owner)
{
    struct service_connection *service = owner;
    if (is_silent(&service->dial.connection) &&
        timer_wait_until(&service->timer, service->idle_since + IDLE_MOST))
        connection_rest(&service->dial.connection);
    else
        retire(service);
}

static void hand_to(struct service_connection *service, struct waker waker)
{
    service->dial.connection.waker = service->timer.waker = waker;
}

/* Nothing is owed to one that has been accepted since. */
static bool takes_owed_close(struct http1_pool *pool, instant now)
{
    for (struct service_connection *first; (first = TAILQ_FIRST(&pool->starved)) != nullptr;) {
        leave_starved(first);
        if (accept_wait_may_go_on(&first->accept_wait))
            return true;
    }
    bool is_owed = now < pool->owed_until;
    pool->owed_until = 0;
    return is_owed;
}

static void put(struct service_connection *service)
{
    struct http1_pool *pool = service->pool;
    instant now = service->timer.loop->now;
    if (takes_owed_close(pool, now)) {
        retire(service);
        return;
    }
    /* A body that the service left unread would be read as the next request, and a login holds for
     * it. */
    service->is_pinned |=
        service->stream.logs_in || (service->stream.has_body && !service->shares_after_body);
    service->is_idle = service->stream.is_reused = true;
    service->idle_since = now;
    connection_narrow(&service->dial.connection);
    LIST_INSERT_HEAD(service->is_pinned ? &service->affinity->idle : &pool->shared.idle,
                     &service->place, link);
    TAILQ_INSERT_TAIL(&pool->idle, service, by_age);
    hand_to(service, (struct waker){watch_idle, service});
    watch_idle(service);
}

static void release(struct service_stream *base)
{
    struct service_connection *service = (struct service_connection *)base;
    (service->stream.has_heard ? accept_wait_note_taken : accept_wait_end)(&service->accept_wait);
    if (http1_service_end(&service->stream))
        put(service);
    else
        close_service(service);
}

static bool is_accepted(struct service_connection *service)
{
    struct connection *connection = &service->dial.connection;
    if (!service->waits_for_accept || !connection_is_plain(connection))
        return true;
    connection_fill(connection, QUOTA_EXEMPT);
    if (connection_input(connection).length > 0)
        return true;
    if (connection->ended)
        service->stream.stream.fault = connection->error != 0 ? FAULT_REFUSED : FAULT_CLOSED;
    return !connection->ended && accept_wait_is_over(&service->accept_wait);
}

static bool is_ready(struct service_stream *base)
{
    struct service_connection *service = (struct service_connection *)base;
    if (service->stream.is_reused)
        return true;
    dial_advance(&service->dial);
    if (service->dial.state == DIAL_PENDING)
        timer_wake_by(&service->timer, service->dial.limit);
    base->fault = service->dial.fault;
    return service->dial.state == DIAL_CONNECTED && is_accepted(service);
}

static void watch_for_starving(struct service_connection *service)
{
    const struct service_pool *pool = &service->pool->pool;
    bool has_shaken_hands =
        service->dial.state == DIAL_CONNECTED && !connection_is_plain(&service->dial.connection);
    if (service->stream.has_heard || has_shaken_hands)
        accept_wait_note_taken(&service->accept_wait);
    if (!accept_wait_is_starved(&service->accept_wait))
        return;
    if (!service->is_starved)
        TAILQ_INSERT_TAIL(&service->pool->starved, service, among_starved);
    service->is_starved = true;
    pool->context->on_starved(pool->context->owner, pool->key);
}

static void rest(struct service_stream *base)
{
    struct service_connection *service = (struct service_connection *)base;
    if (!service->stream.is_reused && service->dial.state != DIAL_FAILED)
        watch_for_starving(service);
    dial_rest(&service->dial);
}

static struct service_connection *connect_new(struct http1_pool *pool,
                                              const struct stream_options *options)
{
    struct loop *loop = pool->pool.context->loop;
    struct service_connection *service = must_zeroed(sizeof *service);
    service->pool = pool;
    service->place.close = retire_pinned;
    service->waits_for_accept = options->reuse != REUSE_ANY;
    pool->pool.context->open_count++;
    timer_open(&service->timer, loop, options->waker);
    accept_wait_begin(&service->accept_wait, &service->dial, &service->timer, &pool->accept_line);
    dial_start(&service->dial, loop, pool->pool.target, options->dial, options->waker);
    return service;
}

/* The client's own come first. */
static struct service_connection *newest_idle(struct http1_pool *pool,
                                              const struct affinity *affinity)
{
    for (struct pinned *place = LIST_FIRST(&affinity->idle); place != nullptr;
         place = LIST_NEXT(place, link)) {
        struct service_connection *service = CONTAINER_OF(place, struct service_connection, place);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow LIST_REMOVE
        if (service->pool == pool)
            return service;
    }
    struct pinned *shared = LIST_FIRST(&pool->shared.idle);
    return shared != nullptr ? CONTAINER_OF(shared, struct service_connection, place) : nullptr;
}

static struct service_connection *take_idle(struct http1_pool *pool,
                                            const struct stream_options *options)
{
    instant now = pool->pool.context->loop->now;
    for (struct service_connection *idle; (idle = newest_idle(pool, options->affinity)) != nullptr;
         retire(idle)) {
        duration age = now - idle->idle_since;
        if (options->reuse == REUSE_NONE ||
            (options->reuse == REUSE_RECENT && age >= IDLE_RECENT)) {
            /* The new one takes its place, or each such request would leave one more open. */
            retire(idle);
            break;
        }
        if (options->reuse == REUSE_RECENT || age > JUST_USED)
            connection_suspect_input(&idle->dial.connection);
        if (idle->dial.options.trust == options->dial->trust && is_silent(&idle->dial.connection)) {
            leave_idle(idle);
            hand_to(idle, options->waker);
            return idle;
        }
    }
    return nullptr;
}

static struct service_stream *open_stream(struct service_pool *base,
                                          const struct stream_options *options)
{
    static const struct service_ops ops = {is_ready,
                                           http1_service_send,
                                           http1_service_receive,
                                           http1_service_cut_request,
                                           http1_service_upgrade,
                                           rest,
                                           release};
    struct http1_pool *pool = (struct http1_pool *)base;
    struct service_connection *service = take_idle(pool, options);
    if (service == nullptr)
        service = connect_new(pool, options);
    service->affinity = options->affinity;
    service->shares_after_body = options->shares_after_body;
    http1_service_begin(&service->stream, &ops, &service->dial.connection, options->max_head);
    return &service->stream.stream;
}

static void yield(struct service_pool *base)
{
    struct http1_pool *pool = (struct http1_pool *)base;
    instant now = base->context->loop->now;
    if (!TAILQ_EMPTY(&pool->idle)) {
        retire(TAILQ_FIRST(&pool->idle));
        return;
    }
    /* Its own starved ones are owed a close already, and only while they wait. */
    if (TAILQ_EMPTY(&pool->starved))
        pool->owed_until = now + YIELD_FOR;
}

static void close_idle(struct service_pool *base)
{
    struct service_connection *next = nullptr;
    for (auto idle = TAILQ_FIRST(&((struct http1_pool *)base)->idle); idle != nullptr;
         idle = next) {
        next = TAILQ_NEXT(idle, by_age);
        retire(idle);
    }
}

static void free_pool(struct service_pool *base)
{
    close_idle(base);
    free(base);
}

struct service_pool *http1_pool_new(struct pool_context *context, struct dial_target *target,
                                    const void *key)
{
    static const struct pool_ops ops = {open_stream, yield, close_idle, free_pool};
    struct http1_pool *pool = must_zeroed(sizeof *pool);
    pool->pool = (struct service_pool){&ops, context, target, key};
    TAILQ_INIT(&pool->idle);
    TAILQ_INIT(&pool->starved);
    TAILQ_INIT(&pool->accept_line.polled);
    return &pool->pool;
}
