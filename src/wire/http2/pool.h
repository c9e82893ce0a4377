/* One loop's HTTP/2 connections to one endpoint. Streams of all clients share the first that has
 * room, and more are opened when none has. */
#ifndef RETRYD_WIRE_HTTP2_POOL_H
#define RETRYD_WIRE_HTTP2_POOL_H

#include "wire/service.h"

struct service_pool *http2_pool_new(struct pool_context *context, struct dial_target *target,
                                    const void *key);

#endif
