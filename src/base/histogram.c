#include "base/histogram.h"

#include <math.h>
#include <string.h>

void histogram_add(struct histogram *histogram, duration value)
{
    size_t index = histogram_bucket_of(value, HISTOGRAM_PRECISION_BITS, HISTOGRAM_BUCKETS);
    struct histogram_bucket *bucket = &histogram->buckets[index];
    bucket->least = bucket->count++ == 0 ? value : least(bucket->least, value);
    bucket->greatest = greatest(bucket->greatest, value);
    histogram->greatest = greatest(histogram->greatest, value);
    histogram->count++;
}

duration histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t rank = (uint64_t)fmax(1, ceil(share * (double)histogram->count));
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        const struct histogram_bucket *bucket = &histogram->buckets[i];
        if (rank <= bucket->count) {
            double position = (double)(rank - 1) / fmax(1, (double)bucket->count - 1);
            return bucket->least + llround(position * (double)(bucket->greatest - bucket->least));
        }
        rank -= bucket->count;
    }
    return 0;
}

/* A bucket may straddle bars. Sharing it out by overlap keeps a flat spread from looking jagged. */
static void spread(double share, double from, double to, double *bars, size_t count)
{
    size_t bar = (size_t)fmin(from, (double)count - 1);
    for (; bar + 1 < count && (double)(bar + 1) < to; bar++) {
        double part = share * ((double)(bar + 1) - from) / (to - from);
        bars[bar] += part;
        share -= part;
        from = (double)(bar + 1);
    }
    bars[bar] += share;
}

void histogram_bars(const struct histogram *histogram, duration top, double *bars, size_t count)
{
    memset(bars, 0, count * sizeof *bars);
    double scale = (double)count / (double)greatest(top, 1);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        const struct histogram_bucket *bucket = &histogram->buckets[i];
        if (bucket->count > 0)
            spread((double)bucket->count / (double)histogram->count, (double)bucket->least * scale,
                   (double)bucket->greatest * scale, bars, count);
    }
}
