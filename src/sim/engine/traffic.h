/* The requests of one trial, in the order of their arrival. */
#ifndef RETRYD_SIM_ENGINE_TRAFFIC_H
#define RETRYD_SIM_ENGINE_TRAFFIC_H

#include "base/random.h"
#include "sim/engine/scenario.h"

struct arrival {
    instant at;  /* NEVER: there are no more */
    int sidecar; /* the shared ones come first, then one for each client */
    bool post;
};

/* Set the first two and leave the rest zero. */
struct traffic {
    const struct scenario *scenario;
    struct random *random;
    int64_t streamed, burst, given;
    struct arrival next_streamed;
    bool drawn;
    double elapsed; /* random arrivals: the share of the duration that has passed */
};

struct arrival traffic_next(struct traffic *traffic);

#endif
