/* The host and port of a request or a route, in one spelling. */
#ifndef RETRYD_ROUTE_HOST_H
#define RETRYD_ROUTE_HOST_H

#include "base/text.h"

constexpr int HOST_LENGTH_MAX = 253;

struct host {
    char name[HOST_LENGTH_MAX + 1]; /* in lower case, without a final dot or brackets */
    uint16_t port;                  /* 0: none */
};

/* False if `authority` is empty, or is not a name and perhaps a port. */
[[nodiscard]] bool host_read(struct host *host, struct text authority);

#endif
