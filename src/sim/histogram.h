/* Any number of durations in fixed memory, each known to within 1%. */
#ifndef RETRYD_SIM_HISTOGRAM_H
#define RETRYD_SIM_HISTOGRAM_H

#include <stddef.h>

#include "base/clock.h"

constexpr int HISTOGRAM_PRECISION_BITS = 7;
constexpr int HISTOGRAM_RANGE_BITS = 42; /* 50 days; longer ones share the last bucket */
constexpr size_t HISTOGRAM_BUCKETS = (HISTOGRAM_RANGE_BITS - HISTOGRAM_PRECISION_BITS + 1)
                                     << HISTOGRAM_PRECISION_BITS;

/* All zeros is empty. */
struct histogram {
    uint64_t count;
    duration greatest;
    struct histogram_bucket {
        uint64_t count;
        duration least, greatest;
    } buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, duration value);

/* The value that `share` (0 to 1) of all are at or under; 0 if there are none. */
duration histogram_quantile(const struct histogram *histogram, double share);

/* Fills `count` bars of equal width from 0 to `top` with the share of all values in each. What is
 * past `top` goes to the last. */
void histogram_bars(const struct histogram *histogram, duration top, double *bars, size_t count);

#endif
