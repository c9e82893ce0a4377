/* One loading of the settings, with all that is made from them. Immutable and counted: an exchange
 * keeps the one that it began with. */
#ifndef RETRYD_PROXY_GENERATION_H
#define RETRYD_PROXY_GENERATION_H

#include "config/settings.h"
#include "policy/call.h"
#include "proxy/commons.h"

struct certificates {
    struct tls_context *for_clients, *for_upstream; /* nullptr: not in use */
};

/* False after a message that names the file and the cause. */
bool certificates_load(struct certificates *certificates, const struct settings *settings);
void certificates_free(struct certificates *certificates);

struct bound_route {
    const char *name;
    struct plan plan;
    struct route_metrics *metrics;
};

struct generation {
    struct settings *settings;
    struct certificates certificates;
    uint64_t serial;
    struct breaker *breakers[ENDPOINTS_MAX];
    struct bound_route *routes; /* in the order of the settings' */
    _Atomic int holders;
};

/* Takes over the settings and the certificates. The caller is its first holder. */
struct generation *generation_new(struct settings *settings, struct certificates certificates,
                                  struct commons *commons, uint64_t serial);
struct generation *generation_hold(struct generation *generation);
void generation_release(struct generation *generation);

#endif
