/* Where requests go: the settings, with each route tied to its upstream and each upstream to the
 * endpoints that it has now. Immutable, and shared by all workers. */
#ifndef RETRYD_PROXY_ROUTING_H
#define RETRYD_PROXY_ROUTING_H

#include "config/settings.h"
#include "net/dial.h"
#include "net/dns/resolver.h"
#include "policy/call.h"
#include "report/metrics.h"

/* One address of one URL. */
struct destination {
    char *name; /* in logs and metrics */
    struct breaker *breaker;
    struct dns_name *dns;
    struct dial_target target;
    struct dial_options dial;
    bool replace_host, x_forwarded;
};

struct upstream {
    struct plan plan;                       /* of the default route */
    const struct destination *destinations; /* in the order of the plan's endpoints */
};

struct bound_route {
    const char *name;
    struct plan plan;
    const struct upstream *upstream;
    struct route_metrics *metrics;
};

struct routing {
    const struct settings *settings;
    struct bound_route *routes; /* in the order of the settings' */
    struct upstream upstream;
    VECTOR(struct destination) destinations;
    void (*release)(struct routing *routing); /* drops one hold */
};

#endif
