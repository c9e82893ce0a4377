/* A configuration with the addresses that its names have at one time. Immutable and counted. */
#ifndef RETRYD_SERVER_SNAPSHOT_H
#define RETRYD_SERVER_SNAPSHOT_H

#include "proxy/routing.h"
#include "server/configuration.h"
#include "server/shared.h"

struct snapshot {
    struct routing routing; /* its `release` drops a hold on the snapshot */
    struct configuration *configuration;
    struct breaker **breakers; /* by destination */
    _Atomic int holders;
};

/* For the main thread. The caller is its first holder. */
struct snapshot *snapshot_new(struct configuration *configuration, struct shared *shared);
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

#endif
