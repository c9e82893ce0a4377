/* Any number of durations in fixed memory, each known to within 1%. */
#ifndef RETRYD_BASE_HISTOGRAM_H
#define RETRYD_BASE_HISTOGRAM_H

#include <stddef.h>

#include "base/clock.h"

constexpr int HISTOGRAM_PRECISION_BITS = 7;
constexpr int HISTOGRAM_RANGE_BITS = 42; /* 50 days; longer ones share the last bucket */
constexpr size_t HISTOGRAM_BUCKETS = (HISTOGRAM_RANGE_BITS - HISTOGRAM_PRECISION_BITS + 1)
                                     << HISTOGRAM_PRECISION_BITS;

/* The scale: each doubling of a value is cut into 2 ^ `precision_bits` equal buckets. */
static inline size_t histogram_bucket_of(duration value, int precision_bits, size_t bucket_count)
{
    uint64_t bits = (uint64_t)value;
    int highest_bit = 63 - __builtin_clzll(bits | 1);
    size_t dropped = (size_t)greatest(highest_bit - precision_bits, 0);
    size_t bucket = (dropped << precision_bits) + (bits >> dropped);
    return bucket < bucket_count ? bucket : bucket_count - 1;
}

/* The least value that is past the bucket. */
static inline duration histogram_bucket_end(size_t bucket, int precision_bits)
{
    size_t dropped = (size_t)greatest((int64_t)(bucket >> precision_bits) - 1, 0);
    return (duration)(bucket - (dropped << precision_bits) + 1) << dropped;
}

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
