/* One loading of the settings, with the certificates and the host names that they name. Immutable
 * and counted. */
#ifndef RETRYD_SERVER_CONFIGURATION_H
#define RETRYD_SERVER_CONFIGURATION_H

#include "base/vector.h"
#include "config/settings.h"
#include "net/dns/resolver.h"
#include "server/credentials.h"

constexpr size_t LISTENER_CREDENTIALS = 0;

struct configuration {
    struct settings *settings;
    struct configuration *lender; /* of the settings, after a renewal; else nullptr */
    VECTOR(struct credentials) credentials;
    VECTOR(size_t) upstream_credentials; /* by upstream: an index into those */
    VECTOR(struct dns_name *) names;     /* by upstream, then by URL */
    _Atomic int holders;
};

/* Takes over the settings, which may be nullptr. The caller is its first holder. nullptr if the
 * certificates cannot be used, after a message that names the file and the cause. */
[[nodiscard]] struct configuration *configuration_new(struct settings *settings, uint64_t serial);

/* Takes one look at the certificates' files. Returns a configuration with the same settings and
 * those that are new, or nullptr if none is. */
[[nodiscard]] struct configuration *configuration_renew(struct configuration *old, uint64_t serial,
                                                        instant now);

/* Starts to look up its names. */
void configuration_resolve(struct configuration *configuration, struct dns_resolver *resolver);

/* Each name is awaited for its upstream's connect_timeout. Returns that of one which is still
 * awaited after `waited`, or 0 if none is. */
duration configuration_patience(const struct configuration *configuration, duration waited);

struct configuration *configuration_hold(struct configuration *configuration);
void configuration_release(struct configuration *configuration); /* takes nullptr */

#endif
