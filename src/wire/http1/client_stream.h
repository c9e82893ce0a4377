/* One request of an HTTP/1 client: its body, its response, and what then becomes of the connection.
 */
#ifndef RETRYD_WIRE_HTTP1_CLIENT_STREAM_H
#define RETRYD_WIRE_HTTP1_CLIENT_STREAM_H

#include "wire/client.h"
#include "wire/http1/body.h"

struct http1_stream {
    struct client_stream stream;
    struct http1_source source;
    struct http1_sink sink;
    bool is_1_0, keep_alive;
    bool ends_with_close; /* only the close delimits the response */
    enum presence presence;
    enum parting parting; /* after a whole response */
};

/* The caller then reads a head into it, and opens its source. */
struct http1_stream *http1_stream_new(struct client *client, enum presence presence);
void http1_stream_free(struct http1_stream *stream);

/* For a request that is done, once its output is flushed. */
enum parting http1_stream_finish(struct http1_stream *stream);

#endif
