/* One HTTP/2 connection to the service, from dialling to its end. */
#ifndef RETRYD_WIRE_HTTP2_SERVICE_H
#define RETRYD_WIRE_HTTP2_SERVICE_H

#include "wire/http2/service_stream.h"

struct http2_connection {
    struct http2_session session;
    struct dial dial;
    struct timer timer;
    enum : uint8_t { HTTP2_DIALLING, HTTP2_GREETING, HTTP2_READY, HTTP2_LOST } state;
    enum fault fault; /* why it was lost */
    bool has_heard, was_ready, has_goaway;
    TAILQ_HEAD(, http2_service_stream) streams;
    size_t stream_count;
    size_t resets;
    size_t block_room;  /* of the block that is coming in */
    int32_t last_taken; /* by the service's GOAWAY; else INT32_MAX */
    instant limit;      /* of the greeting, or of lying idle */

    /* The pool's. */
    struct http2_pool *pool;
    LIST_ENTRY(http2_connection) link;
};

/* `waker` must call http2_connection_advance. */
void http2_connection_open(struct http2_connection *connection, struct loop *loop,
                           struct dial_target *target, const struct dial_options *options,
                           size_t max_head, struct waker waker);
/* After its streams are detached, as they are once it is lost. */
void http2_connection_close(struct http2_connection *connection);

/* Does all that can be done now, and leaves it at rest. */
void http2_connection_advance(struct http2_connection *connection);

/* It will take no more streams. */
bool http2_connection_is_spent(const struct http2_connection *connection);
size_t http2_connection_stream_limit(const struct http2_connection *connection);

void http2_connection_attach(struct http2_connection *connection,
                             struct http2_service_stream *stream);
/* Closes the stream too. */
void http2_connection_detach(struct http2_connection *connection,
                             struct http2_service_stream *stream);

#endif
