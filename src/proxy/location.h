/* Makes a redirect to the upstream's own origin lead back through retryd. */
#ifndef RETRYD_PROXY_LOCATION_H
#define RETRYD_PROXY_LOCATION_H

#include "proxy/attempt.h"

/* Leaves a Location that names another origin, or that would take a route to another upstream. */
void location_rewrite(struct attempt *attempt, const struct request_context *context,
                      const struct routing *routing);

#endif
