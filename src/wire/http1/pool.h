/* One loop's HTTP/1 connections to one endpoint: making them, lending them, and keeping idle ones.
 */
#ifndef RETRYD_WIRE_HTTP1_POOL_H
#define RETRYD_WIRE_HTTP1_POOL_H

#include "wire/service.h"

struct service_pool *http1_pool_new(struct pool_context *context, struct dial_target *target,
                                    const void *key);

#endif
