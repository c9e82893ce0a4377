/* One client request, from its head to the end of its response: it receives the body, has the
 * request tried and retried, relays the answer, and reports what happened. */
#ifndef RETRYD_PROXY_EXCHANGE_H
#define RETRYD_PROXY_EXCHANGE_H

#include "wire/client.h"

/* Its owner is a struct proxy. */
extern const struct request_handler EXCHANGE_HANDLER;

#endif
