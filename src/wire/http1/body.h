/* A body's source and sink on an HTTP/1 connection, for both legs. */
#ifndef RETRYD_WIRE_HTTP1_BODY_H
#define RETRYD_WIRE_HTTP1_BODY_H

#include "wire/body.h"
#include "wire/http1/framing.h"

struct http1_source {
    struct source source;
    struct connection *connection;
    struct decoder decoder;
    bool is_tunnel;
};

struct http1_sink {
    struct sink sink;
    struct connection *connection;
    bool is_chunked, is_tunnel;
};

/* For the body that its decoder has just begun. */
void http1_source_open(struct http1_source *source, struct connection *connection);
void http1_sink_open(struct http1_sink *sink, struct connection *connection);

/* Writes a message's head and its first piece together. */
void http1_sink_begin(struct http1_sink *sink, struct text head, struct piece first);

void http1_open_tunnel(struct http1_source *source, struct http1_sink *sink);

#endif
