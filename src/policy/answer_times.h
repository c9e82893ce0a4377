/* How long a route's recent answers took, for hedging at a percentile. No call takes a lock. */
#ifndef RETRYD_POLICY_ANSWER_TIMES_H
#define RETRYD_POLICY_ANSWER_TIMES_H

#include <stdatomic.h>

#include "base/clock.h"

constexpr int ANSWER_TIME_BINS = 256;

struct answer_weights {
    _Atomic uint32_t of[ANSWER_TIME_BINS];
};

struct answer_times {
    /* The percentile, rounded up by at most an eighth. NEVER until there are enough answers. */
    _Atomic duration threshold;
    _Atomic uint64_t seen;
    struct answer_weights
        *_Atomic weights; /* made by the first answer, since few routes need them */
};

void answer_times_add(struct answer_times *times, duration taken, double percentile);
void answer_times_free(struct answer_times *times);

#endif
