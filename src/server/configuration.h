/* One loading of the settings, with the certificates and the host names that they name. Immutable
 * and counted. */
#ifndef RETRYD_SERVER_CONFIGURATION_H
#define RETRYD_SERVER_CONFIGURATION_H

#include "base/vector.h"
#include "config/settings.h"
#include "net/dns/resolver.h"

struct configuration {
    struct settings *settings;
    struct tls_context *client_tls, *upstream_tls; /* nullptr: not in use */
    VECTOR(struct dns_name *) names;               /* by URL */
    uint64_t serial;
    _Atomic int holders;
};

/* Takes over the settings, which may be nullptr. The caller is its first holder. nullptr if the
 * certificates cannot be used, after a message that names the file and the cause. */
[[nodiscard]] struct configuration *configuration_new(struct settings *settings, uint64_t serial);

/* Starts to look up its names. */
void configuration_resolve(struct configuration *configuration, struct dns_resolver *resolver);
bool configuration_is_resolved(const struct configuration *configuration);

struct configuration *configuration_hold(struct configuration *configuration);
void configuration_release(struct configuration *configuration); /* takes nullptr */

#endif
