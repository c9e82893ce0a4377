/* The delay calculator: when each retry would go, if every attempt failed at once. */
#ifndef RETRYD_SIM_DELAYS_SCHEDULE_H
#define RETRYD_SIM_DELAYS_SCHEDULE_H

#include "base/histogram.h"
#include "policy/policy.h"

/* The bounds are exact; the two between them are sampled. */
enum statistic { STATISTIC_LEAST, STATISTIC_MEDIAN, STATISTIC_P99, STATISTIC_GREATEST, STATISTICS };

struct scheduled_retry {
    duration delay[STATISTICS], total[STATISTICS];
    double in_time; /* the share of requests that get this retry before their deadline */
};

struct schedule {
    struct policy policy;
    int count; /* of retries */
    struct scheduled_retry *retries;
    /* The first retry, from 1, that the deadline can stop, and that it always stops; 0: none. */
    int may_be_cut, always_cut;
    struct histogram delays; /* of the retries that are in time */
};

struct schedule *schedule_new(const struct policy *policy);
void schedule_free(struct schedule *schedule);

#endif
