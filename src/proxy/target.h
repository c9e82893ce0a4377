/* Which route a request takes, and whether it is meant for this proxy at all. */
#ifndef RETRYD_PROXY_TARGET_H
#define RETRYD_PROXY_TARGET_H

#include "proxy/routing.h"
#include "wire/client.h"

struct target {
    const struct bound_route *route;
    uint32_t stripped; /* bytes of the path */
    bool is_ambiguous; /* servers would disagree on the route, so it is sent at most once */
    enum fault refusal;
};

struct target target_of(const struct routing *routing, const struct client_stream *client);

#endif
