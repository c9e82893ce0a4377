/* The connections that a gate asks for, to learn whether an endpoint is back. */
#ifndef RETRYD_SERVER_PROBES_H
#define RETRYD_SERVER_PROBES_H

#include "proxy/proxy.h"

LIST_HEAD(probes, probe);

void probe_start(struct probes *probes, struct proxy *proxy, struct upstream_state *upstream,
                 struct breaker *endpoint);
void probes_cancel(struct probes *probes);

#endif
