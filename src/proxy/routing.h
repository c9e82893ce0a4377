/* Where requests go: the settings, with each route tied to its upstream and each upstream to the
 * endpoints that it has now. Immutable, and shared by all workers. */
#ifndef RETRYD_PROXY_ROUTING_H
#define RETRYD_PROXY_ROUTING_H

#include "config/settings.h"
#include "net/dial.h"
#include "net/dns/resolver.h"
#include "policy/call.h"
#include "proxy/upstream_state.h"
#include "report/metrics.h"

/* One address of one URL. */
struct destination {
    char *name; /* in logs and metrics */
    const struct upstream *upstream;
    struct breaker *breaker;
    struct dns_name *dns;
    struct dial_target target;
    struct dial_options dial;
    bool replace_host, x_forwarded;
};

struct upstream {
    struct upstream_state *state; /* nullptr: the settings have no such upstream */
    const struct upstream_rules *rules;
    struct plan plan; /* with the default route's policy; it may have no endpoint */
    const struct destination *destinations; /* in the order of the plan's endpoints */
};

struct bound_route {
    const char *name;
    duration idle_timeout;
    struct plan plan;
    const struct upstream *upstream;
    struct route_metrics *metrics;
};

struct routing {
    const struct settings *settings;
    struct bound_route *routes; /* in the order of the settings' */
    struct upstream *upstreams; /* by the numbers of their states */
    size_t upstream_count;
    struct bulkhead *bulkhead; /* nullptr unless several upstreams have endpoints */
    VECTOR(struct destination) destinations;
    void (*release)(struct routing *routing); /* drops one hold */
};

/* nullptr unless the routing has that upstream, with an endpoint. */
static inline const struct upstream *routing_upstream(const struct routing *routing,
                                                      const struct upstream_state *state)
{
    bool is_there = state->number < routing->upstream_count &&
                    routing->upstreams[state->number].plan.endpoint_count > 0;
    return is_there ? &routing->upstreams[state->number] : nullptr;
}

#endif
