/* One attempt on an HTTP/2 connection to the service, and what its end says of its fate. */
#ifndef RETRYD_WIRE_HTTP2_SERVICE_STREAM_H
#define RETRYD_WIRE_HTTP2_SERVICE_STREAM_H

#include "wire/http2/stream.h"
#include "wire/service.h"

struct http2_service_stream {
    struct http2_stream body;
    struct service_stream stream;
    size_t max_head;
    bool is_head;
    uint64_t head_offset; /* among the session's bytes; UINT64_MAX until the head's frame is made */

    /* Heads that have come and not been received, each a packed block. */
    struct buffer heads;
    size_t heads_taken, heads_size;
    bool has_heard, has_final_head;
    bool was_refused, was_reset;

    /* The pool's. */
    struct http2_pool *pool;
    struct http2_connection *connection; /* nullptr while it waits for one, and once that is gone */
    struct dial_options dial;
    bool is_waiting;
    TAILQ_ENTRY(http2_service_stream) link;
};

void http2_service_init(struct http2_service_stream *stream, const struct service_ops *ops,
                        struct loop *loop, const struct stream_options *options);
/* Returns whether it reset the stream. */
bool http2_service_close(struct http2_service_stream *stream);

void http2_service_send(struct http2_service_stream *stream, struct http2_session *session,
                        const struct request *request, const struct forwarding *forwarding,
                        struct piece first);

/* For its connection's callbacks. */
size_t http2_service_block_room(const struct http2_service_stream *stream);
void http2_service_note_frame(struct http2_service_stream *stream, const nghttp2_frame *frame,
                              const struct block *block);
/* `fault` is the connection's, if that is lost. */
void http2_service_note_closed(struct http2_service_stream *stream, bool is_unprocessed,
                               enum fault fault);

/* Of struct service_ops. */
enum progress http2_service_receive(struct service_stream *base, struct response *response);
void http2_service_cut_request(struct service_stream *base);
void http2_service_rest(struct service_stream *base);

struct http2_service_stream *http2_service_of(struct service_stream *base);

#endif
