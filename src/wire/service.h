/* The service's side of one attempt, in any protocol, and the pool of connections behind it. */
#ifndef RETRYD_WIRE_SERVICE_H
#define RETRYD_WIRE_SERVICE_H

#include "http/request.h"
#include "http/response.h"
#include "net/dial.h"
#include "policy/call.h"
#include "wire/affinity.h"
#include "wire/body.h"

enum delivery : uint8_t {
    DELIVERY_NOT_SENT,
    DELIVERY_MAYBE_PROCESSED,
    DELIVERY_NOT_PROCESSED, /* sent, but the service cannot have acted on it */
};

enum progress : uint8_t { PROGRESS_NONE, PROGRESS_INTERIM, PROGRESS_FINAL };

struct service_stream {
    const struct service_ops *ops;
    struct sink *request_body;    /* once the head is sent */
    struct source *response_body; /* once the final head has come */
    enum delivery delivery;
    enum fault fault; /* why there will be no response */
    bool is_stale;    /* that fault is a pooled connection's, and came before any response byte */
    bool is_known_fault; /* another stream has the same fault from the same connection */
};

struct service_ops {
    /* Goes on connecting. True once the head can be sent; false also after a fault. */
    bool (*is_ready)(struct service_stream *stream);
    void (*send)(struct service_stream *stream, const struct request *request,
                 const struct forwarding *forwarding, struct piece first);
    /* Reads the next head into `response`, if it has come. */
    enum progress (*receive)(struct service_stream *stream, struct response *response);
    /* Shows the service that the request's body will not be whole. */
    void (*cut_request)(struct service_stream *stream);
    /* After a 101: both bodies start again, and each lasts until its sender closes. HTTP/1
     * only. */
    void (*upgrade)(struct service_stream *stream);
    /* Ends the owner's turn, and with it every borrowed piece. */
    void (*rest)(struct service_stream *stream);
    /* Frees it. If a message is unfinished, the service sees it cut. */
    void (*release)(struct service_stream *stream);
};

/* What an attempt asks of a pool. All of it outlives the stream. */
struct stream_options {
    const struct dial_options *dial;
    size_t max_head;
    enum reuse reuse;
    bool shares_after_body; /* upstream.reuse = always */
    struct affinity *affinity;
    struct waker waker; /* never woken from within a call to the stream */
};

/* What the pools of one loop have in common. */
struct pool_context {
    struct loop *loop;
    _Atomic size_t open_count; /* of connections; any thread may read it */
    /* A new connection seems to wait behind idle ones. Every loop's pool for `key` should
     * yield. */
    void (*on_starved)(void *owner, const void *key);
    void *owner;
};

/* One loop's connections to one endpoint, in one protocol. */
struct service_pool {
    const struct pool_ops *ops;
    struct pool_context *context;
    struct dial_target *target;
    const void *key;
};

struct pool_ops {
    struct service_stream *(*open)(struct service_pool *pool, const struct stream_options *options);
    /* Closes one idle connection, now or when there next is one. nullptr where idle ones hold
     * nobody up. */
    void (*yield)(struct service_pool *pool);
    void (*close_idle)(struct service_pool *pool);
    /* After every stream is released. */
    void (*free)(struct service_pool *pool);
};

#endif
