/* How long a route's recent answers took, for hedging at a percentile. No call takes a lock. */
#ifndef RETRYD_POLICY_ANSWER_TIMES_H
#define RETRYD_POLICY_ANSWER_TIMES_H

#include <stdatomic.h>

#include "base/clock.h"

constexpr int ANSWER_TIME_BINS = 256;

struct answer_times {
    /* The percentile, rounded up by at most an eighth. NEVER until there are enough answers. */
    _Atomic duration threshold;
    _Atomic uint64_t seen;
    _Atomic uint32_t weights[ANSWER_TIME_BINS];
};

void answer_times_add(struct answer_times *times, duration taken, double percentile);

#endif
