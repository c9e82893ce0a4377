#include "wire/http2/pool.h"

#include "base/memory.h"
#include "wire/http2/service.h"

static constexpr size_t USUAL_STREAM_LIMIT = 100;
static constexpr size_t DIALS_MOST = 16;

static_assert(sizeof(struct http2_service_stream) <= PIECE_SIZE,
              "a stream fits a piece of the freelist");

struct http2_pool {
    struct service_pool pool;
    LIST_HEAD(, http2_connection) connections;
    TAILQ_HEAD(, http2_service_stream) waiting; /* for a connection with room */
    size_t waiting_count;
    size_t stream_limit; /* that the service gave last */
};

static void stop_waiting(struct http2_pool *pool, struct http2_service_stream *stream)
{
    if (!stream->is_waiting)
        return;
    TAILQ_REMOVE(&pool->waiting, stream, link);
    pool->waiting_count--;
    stream->is_waiting = false;
}

/* They look again. With a fault, they fail of it. */
static void wake_waiting(struct http2_pool *pool, size_t most, enum fault fault)
{
    for (size_t woken = 0; woken < most && !TAILQ_EMPTY(&pool->waiting); woken++) {
        struct http2_service_stream *stream = TAILQ_FIRST(&pool->waiting);
        stop_waiting(pool, stream);
        stream->stream.fault = fault;
        stream->stream.is_known_fault = fault != FAULT_NONE && woken > 0;
        task_schedule(stream->body.loop, &stream->body.task);
    }
}

static void close_connection(struct http2_connection *connection)
{
    connection->pool->pool.context->open_count--;
    LIST_REMOVE(connection, link);
    http2_connection_close(connection);
    free(connection);
}

static void advance(void *owner)
{
    struct http2_connection *connection = owner;
    struct http2_pool *pool = connection->pool;
    bool was_usable = connection->state == HTTP2_READY && !http2_connection_is_spent(connection);
    bool has_served = connection->was_ready;
    http2_connection_advance(connection);
    if (connection->state == HTTP2_LOST) {
        /* One that ends before it could be used has failed, even if it did say its SETTINGS. */
        wake_waiting(pool, SIZE_MAX, has_served ? FAULT_NONE : connection->fault);
        close_connection(connection);
    } else if (connection->state == HTTP2_READY) {
        size_t limit = http2_connection_stream_limit(connection);
        bool has_changed =
            limit != pool->stream_limit || was_usable == http2_connection_is_spent(connection);
        pool->stream_limit = limit;
        if (has_changed)
            wake_waiting(pool, SIZE_MAX, FAULT_NONE);
    }
}

static void dial_another(struct http2_pool *pool, const struct http2_service_stream *stream)
{
    struct http2_connection *connection = must(malloc(sizeof *connection));
    http2_connection_open(connection, stream->body.loop, pool->pool.target, &stream->dial,
                          stream->max_head, (struct waker){advance, connection});
    connection->pool = pool;
    pool->pool.context->open_count++;
    /* The oldest come first, so that those opened for a peak fall idle. */
    struct http2_connection *last = LIST_FIRST(&pool->connections);
    while (last != nullptr && LIST_NEXT(last, link) != nullptr)
        last = LIST_NEXT(last, link);
    if (last == nullptr)
        LIST_INSERT_HEAD(&pool->connections, connection, link);
    else
        LIST_INSERT_AFTER(last, connection, link);
}

struct search {
    struct http2_connection *found;
    size_t dialling;
    bool is_told_to_wait; /* the service allows no stream, so more connections would not help */
};

static struct search find_room(struct http2_pool *pool, uint64_t trust)
{
    struct search search = {};
    for (struct http2_connection *each = LIST_FIRST(&pool->connections);
         each != nullptr && search.found == nullptr; each = LIST_NEXT(each, link)) {
        if (each->dial.options.trust != trust)
            continue;
        if (each->state != HTTP2_READY) {
            search.dialling++;
        } else if (!http2_connection_is_spent(each)) {
            size_t limit = http2_connection_stream_limit(each);
            search.found = each->stream_count < limit ? each : nullptr;
            search.is_told_to_wait |= limit == 0;
        }
    }
    return search;
}

static bool is_ready(struct service_stream *base)
{
    struct http2_service_stream *stream = http2_service_of(base);
    struct http2_pool *pool = stream->pool;
    if (stream->is_waiting || base->fault != FAULT_NONE)
        return false;
    struct search search = find_room(pool, stream->dial.trust);
    if (search.found != nullptr) {
        http2_connection_attach(search.found, stream);
        return true;
    }
    stream->is_waiting = true;
    pool->waiting_count++;
    TAILQ_INSERT_TAIL(&pool->waiting, stream, link);
    if (!search.is_told_to_wait && search.dialling * pool->stream_limit < pool->waiting_count &&
        search.dialling < DIALS_MOST)
        dial_another(pool, stream);
    return false;
}

static void send_request(struct service_stream *base, const struct request *request,
                         const struct forwarding *forwarding, struct piece first)
{
    struct http2_service_stream *stream = http2_service_of(base);
    http2_service_send(stream, &stream->connection->session, request, forwarding, first);
}

static void release(struct service_stream *base)
{
    struct http2_service_stream *stream = http2_service_of(base);
    struct http2_pool *pool = stream->pool;
    bool was_waiting = stream->is_waiting;
    stop_waiting(pool, stream);
    if (stream->connection != nullptr)
        http2_connection_detach(stream->connection, stream);
    else
        http2_service_close(stream);
    if (!was_waiting)
        wake_waiting(pool, 1, FAULT_NONE);
    freelist_put(&pool->pool.context->loop->freelist, stream);
}

static struct service_stream *open_stream(struct service_pool *base,
                                          const struct stream_options *options)
{
    static const struct service_ops ops = {.is_ready = is_ready,
                                           .send = send_request,
                                           .receive = http2_service_receive,
                                           .cut_request = http2_service_cut_request,
                                           .rest = http2_service_rest,
                                           .release = release};
    struct loop *loop = base->context->loop;
    struct http2_service_stream *stream = freelist_take(&loop->freelist);
    http2_service_init(stream, &ops, loop, options);
    stream->pool = (struct http2_pool *)base;
    return &stream->stream;
}

static void close_idle(struct service_pool *base)
{
    struct http2_pool *pool = (struct http2_pool *)base;
    struct http2_connection *next = nullptr;
    for (struct http2_connection *each = LIST_FIRST(&pool->connections);
         each != nullptr && pool->waiting_count == 0; each = next) {
        next = LIST_NEXT(each, link);
        if (each->stream_count == 0)
            close_connection(each);
    }
}

static void free_pool(struct service_pool *base)
{
    close_idle(base);
    free(base);
}

struct service_pool *http2_pool_new(struct pool_context *context, struct dial_target *target,
                                    const void *key)
{
    static const struct pool_ops ops = {
        .open = open_stream, .close_idle = close_idle, .free = free_pool};
    struct http2_pool *pool = must(malloc(sizeof *pool));
    *pool = (struct http2_pool){.pool = {&ops, context, target, key},
                                .stream_limit = USUAL_STREAM_LIMIT};
    TAILQ_INIT(&pool->waiting);
    return &pool->pool;
}
