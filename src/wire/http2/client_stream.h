/* One request of an HTTP/2 client. Unlike an HTTP/1 request, it is woken and served by itself. */
#ifndef RETRYD_WIRE_HTTP2_CLIENT_STREAM_H
#define RETRYD_WIRE_HTTP2_CLIENT_STREAM_H

#include "wire/client.h"
#include "wire/http2/stream.h"

/* The open streams of one connection. */
struct http2_client_streams {
    struct client *client;
    struct http2_session *session;
    LIST_HEAD(, http2_client_stream) all;
    size_t count;
    bool is_admitted;  /* the connection is within max_connections */
    bool wants_goaway; /* a response has asked the client to move */
};

/* For the request whose head is in the session's block. */
struct http2_stream *http2_client_stream_new(struct http2_client_streams *streams,
                                             const nghttp2_frame *head);

/* Ends each at once. Returns how many had begun. */
size_t http2_client_streams_end(struct http2_client_streams *streams, enum stream_end how);
void http2_client_streams_wake(struct http2_client_streams *streams);

#endif
