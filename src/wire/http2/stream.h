/* The two bodies of an HTTP/2 stream, with their flow control, for both legs. */
#ifndef RETRYD_WIRE_HTTP2_STREAM_H
#define RETRYD_WIRE_HTTP2_STREAM_H

#include "wire/body.h"
#include "wire/http2/session.h"

struct http2_stream {
    struct source source;
    struct sink sink;
    struct loop *loop;
    struct http2_session *session; /* nullptr unless nghttp2 has the stream open */
    int32_t id;
    struct task task; /* wakes its owner */
    instant moved_at;
    size_t charged;

    struct buffer input, trailers;
    size_t taken;
    size_t unconsumed; /* read, and not yet given back to the window */
    int32_t window;
    bool has_received_end;
    enum fault fault; /* of the source, once what came before it has been read */

    struct text unsent; /* borrowed during a write; afterwards in `output` */
    struct buffer output, output_trailers;
    bool is_deferred, has_sent_data, has_sent_end;
};

/* The callbacks for DATA. Their user data is a session; each stream's is a struct http2_stream. */
void http2_stream_set_callbacks(nghttp2_session_callbacks *callbacks);

void http2_stream_init(struct http2_stream *stream, struct loop *loop, struct waker waker);

/* If it is still open, resets it with that code. Returns whether it did. */
bool http2_stream_close(struct http2_stream *stream, uint32_t code);

/* For submitting a head; nullptr if the head ends the stream. http2_stream_begin must follow. */
const nghttp2_data_provider *http2_stream_provider(struct piece first);
void http2_stream_begin(struct http2_stream *stream, struct piece first);

/* What each leg's callbacks pass on. */
void http2_stream_note_trailers(struct http2_stream *stream, const struct block *block,
                                size_t limit);
void http2_stream_note_received(struct http2_stream *stream, const nghttp2_frame *frame);
void http2_stream_note_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame);
/* nghttp2 has closed it, or its connection is lost. */
void http2_stream_note_closed(struct http2_stream *stream);

/* Ends the owner's turn. */
void http2_stream_rest(struct http2_stream *stream);

static inline struct http2_stream *http2_stream_of(nghttp2_session *nghttp2, int32_t id)
{
    return nghttp2_session_get_stream_user_data(nghttp2, id);
}

#endif
