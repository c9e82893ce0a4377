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
    uint8_t stray_lines;
    size_t searched;
    instant head_began; /* NEVER between requests */
};

void http1_client_open(struct http1_client *http1, struct client *client,
                       struct accepted *accepted);

/* Answers with this fault, without waiting for a request. */
void http1_client_refuse(struct http1_client *http1, enum fault fault);

/* Does all that can be done now. The caller then lets the connection rest. */
enum parting http1_client_advance(struct http1_client *http1);

/* Returns whether that cut a request. */
bool http1_client_close(struct http1_client *http1);

#endif
