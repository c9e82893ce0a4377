/* An HTTP/2 client's connection: its settings, its time limits, its defence against floods, and its
 * end. */
#ifndef RETRYD_WIRE_HTTP2_CLIENT_H
#define RETRYD_WIRE_HTTP2_CLIENT_H

#include "wire/client.h"

struct http2_client;

/* The preface may be in the connection's input already. If it is not admitted, every request gets
 * 503. */
struct http2_client *http2_client_new(struct client *client, bool is_admitted);

/* Does all that can be done now. The caller then lets the connection rest. */
enum parting http2_client_advance(struct http2_client *http2);

/* Returns how many requests that cut. */
size_t http2_client_free(struct http2_client *http2);

#endif
