/* The client's side of one request, in any protocol, and the connection that it came on. */
#ifndef RETRYD_WIRE_CLIENT_H
#define RETRYD_WIRE_CLIENT_H

#include "config/settings.h"
#include "http/request.h"
#include "http/response.h"
#include "wire/affinity.h"
#include "wire/body.h"

struct client {
    struct connection connection;
    struct timer timer; /* has the same waker */
    const struct client_context *context;
    struct text address; /* empty for a Unix socket */
    struct affinity affinity;
};

/* How a protocol wants its connection to end, once it has flushed its last response. */
enum parting : uint8_t {
    PARTING_NOT_YET,
    PARTING_CLOSE,        /* the client has no more to send */
    PARTING_LINGER,       /* it may have: closing on unread bytes could destroy the response */
    PARTING_DRAIN_UPLOAD, /* it has, and may not read until it has sent them */
    PARTING_ABORT,        /* at once, with a reset */
    PARTING_TO_HTTP2,     /* not an end: the client has sent the preface of HTTP/2 */
};

/* In a drain, a client that is between two requests gets this long to send the second, which is
 * then answered instead of being lost to a race. */
constexpr duration DRAIN_GRACE = 250 * MILLISECOND;

enum presence : uint8_t {
    CLIENT_PRESENT,
    CLIENT_HALF_CLOSED, /* it may still be waiting for the answer */
    CLIENT_GONE,
};

/* What a response means for the client's connection. */
struct closing {
    bool is_refusal; /* what else the client has sent cannot be trusted to be a request */
    bool is_busy; /* the request will go on after the response, and hold up any that is behind it */
    bool moves_client; /* its next request should come on a new connection */
};

struct client_stream {
    const struct client_ops *ops;
    struct client *client;
    enum protocol protocol;
    struct request request;
    struct source *request_body;
    struct sink *response_body; /* once it has been responded to */
    bool has_body;              /* the request is framed as having one, though it may be empty */
    struct waker waker;         /* has the handler's `advance` called */
};

struct client_ops {
    enum presence (*presence)(struct client_stream *stream);
    /* Says 100 Continue if the request still expects that, and clears the expectation. */
    void (*invite)(struct client_stream *stream);
    /* A hint, which may be left out. */
    void (*interim)(struct client_stream *stream, const struct response *response);
    /* The head and the first piece go in one send. */
    void (*respond)(struct client_stream *stream, const struct response *response,
                    struct verdict verdict, struct closing closing, struct piece first);
    /* After a 101: both bodies start again, and each lasts until its sender closes. HTTP/1 only. */
    void (*upgrade)(struct client_stream *stream);
};

constexpr instant REQUEST_DONE = -1;

enum stream_end : uint8_t {
    STREAM_FLUSHED, /* the client was sent all that was written */
    STREAM_CLIENT_GONE,
    STREAM_ABANDONED, /* by retryd: the client stopped reading, or a drain ran out */
};

/* Who serves requests. A request that is done with its response unfinished is shown to be cut. */
struct request_handler {
    /* With a fault, the head is incomplete and the request is only to be refused. */
    void *(*begin)(void *owner, struct client_stream *stream, enum fault refusal);
    /* Does all that can be done now. Returns when to be called again at the latest, or
     * REQUEST_DONE. */
    instant (*advance)(void *request);
    /* Frees it, done or not. */
    void (*end)(void *request, enum stream_end how);
};

/* Of the whole process. Their sum is held to max_connections. */
struct client_counts {
    _Atomic size_t connections;
    _Atomic size_t more_streams; /* past the first on each connection */
};

/* What the clients of one loop have in common. */
struct client_context {
    const struct request_handler *handler;
    void *owner;
    const struct limits *limits; /* the newest */
    struct client_counts *counts;
    bool allows_http2, is_draining;
    instant drain_began; /* an idle client's grace runs from then */
};

#endif
