/* One endpoint of the simulated service, and the network that leads to it. It needs no events of
 * its own: what becomes of an attempt is known when it arrives. */
#ifndef RETRYD_SIM_ENGINE_SERVICE_H
#define RETRYD_SIM_ENGINE_SERVICE_H

#include "policy/call.h"
#include "sim/engine/scenario.h"

struct sim_service {
    const struct scenario *scenario;
    struct fault_list faults; /* those of the scenario that reach this endpoint */
    struct random *random;
    double busy_until; /* microseconds, with the fractions that a high capacity needs */
    instant last_arrival;
    uint64_t *version; /* of the row that updates race for, which all endpoints share */
    double spare_normal;
    bool has_spare_normal;
};

/* What the sidecar learns, and when; NEVER if nothing comes. */
struct reply {
    instant at;
    struct outcome outcome;
};

duration service_trip(struct sim_service *service);

/* What keeps a connection from being made now, or nullptr. */
const struct service_fault *service_barrier(const struct sim_service *service, instant now);

/* Whether a connection that was open at `since` has been closed by `now`. */
bool service_hung_up(const struct sim_service *service, instant since, instant now);

/* An attempt arrives, no earlier than the one before. An update brings the version that it read. */
struct reply service_receive(struct sim_service *service, uint64_t version, instant now);

#endif
