/* An HTTP/1 client's connection: its requests, one at a time. */
#ifndef RETRYD_WIRE_HTTP1_CLIENT_H
#define RETRYD_WIRE_HTTP1_CLIENT_H

#include "wire/client.h"
#include "wire/http1/evhttp_adapter.h"

struct http1_client {
    struct client *client;
    struct accepted *accepted;
    struct http1_stream *stream; /* until its response is flushed */
    void *request;               /* the handler's */
    enum : uint8_t { HTTP1_WAITING, HTTP1_SERVING, HTTP1_FLUSHING } state;
    enum presence presence;
    instant refuse_at; /* when it is told that there is no room for it; NEVER if there is */
    bool has_begun;    /* a request */
    uint8_t stray_lines;
    size_t searched;
    instant head_began; /* NEVER between requests */
};

void http1_client_open(struct http1_client *http1, struct client *client, struct accepted *accepted,
                       bool is_admitted);

/* Does all that can be done now. The caller then lets the connection rest. */
enum parting http1_client_advance(struct http1_client *http1);

/* Returns whether that cut a request. */
bool http1_client_close(struct http1_client *http1);

#endif
