/* Traffic, a service and its faults: the [scenario] section of a file. */
#ifndef RETRYD_SIM_ENGINE_SCENARIO_H
#define RETRYD_SIM_ENGINE_SCENARIO_H

#include "config/supplement.h"
#include "sim/engine/fault.h"

enum arrivals { ARRIVALS_EVEN, ARRIVALS_RANDOM };
enum work { WORK_REQUEST, WORK_UPDATE };

struct scenario {
    char *description;
    int trials;

    double rate;
    duration duration;
    enum arrivals arrivals;
    int sidecars, burst, clients;
    instant burst_at;
    double posts;
    bool idempotency_key;
    char *host, *path;

    int endpoints;
    enum work work;
    duration latency, latency_spread, trip, trip_spread;
    double capacity; /* negative: no limit */
    int queue;       /* 0: no limit */
    struct fault_list faults;
};

/* What makes settings_load fill `scenario` from the built-in of that name, or else that file. */
struct supplement scenario_supplement(struct scenario *scenario, const char *name);

/* The traffic and faults in a line, which holds none of the user's text. Unlike the description, it
 * stays true when --set changes them. */
void scenario_summarize(const struct scenario *scenario, struct buffer *out);

/* How many requests `rate` brings in one trial, and how many there are with bursts and clients. */
int64_t scenario_stream(const struct scenario *scenario);
int64_t scenario_requests(const struct scenario *scenario);

#endif
