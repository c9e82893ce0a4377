/* One request and its response on an HTTP/1 connection to the service, and whether that connection
 * is then fit for another. */
#ifndef RETRYD_WIRE_HTTP1_SERVICE_STREAM_H
#define RETRYD_WIRE_HTTP1_SERVICE_STREAM_H

#include "wire/http1/body.h"
#include "wire/service.h"

struct http1_service_stream {
    struct service_stream stream;
    struct http1_source source;
    struct http1_sink sink;
    size_t max_head, searched;
    size_t skipped; /* bytes before the final head */
    bool is_head, offers_upgrade;
    bool has_body, expects_no_body, logs_in;
    bool has_heard; /* a byte of a response */
    bool may_reuse;

    /* Of the connection, so these outlast the stream. */
    bool is_reused;
    bool expects_bulk; /* its last response was large */
};

void http1_service_begin(struct http1_service_stream *stream, const struct service_ops *ops,
                         struct connection *connection, size_t max_head);

/* Returns whether another request may follow on the connection. */
bool http1_service_end(struct http1_service_stream *stream);

/* Of struct service_ops. */
void http1_service_send(struct service_stream *base, const struct request *request,
                        const struct forwarding *forwarding, struct piece first);
enum progress http1_service_receive(struct service_stream *base, struct response *response);
void http1_service_cut_request(struct service_stream *base);
void http1_service_upgrade(struct service_stream *base);

#endif
