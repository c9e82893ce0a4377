#include "policy/answer_times.h"

#include <math.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "base/memory.h"

static constexpr int PRECISION_BITS = 3;
static constexpr int FRESH_WEIGHT = 16; /* so that a lone answer outlasts a few halvings */
static constexpr int REFRESH_EVERY = 16;
static constexpr int SHORTEST_HALF_LIFE = 256; /* in answers */
static constexpr int LONGEST_HALF_LIFE = 1 << 24;
static constexpr int TAIL_PER_HALF_LIFE = 10; /* answers beyond the percentile */

/* Works on a copy, since other threads go on adding. */
static duration find_percentile(const struct answer_weights *weights, double percentile)
{
    uint64_t up_to[ANSWER_TIME_BINS];
    uint64_t total = 0;
    for (int bin = 0; bin < ANSWER_TIME_BINS; bin++) {
        total += weights->of[bin];
        up_to[bin] = total;
    }
    int bin = 0;
    while ((double)up_to[bin] < (double)total * (percentile / 100))
        bin++;
    return histogram_bucket_end(bin, PRECISION_BITS);
}

/* An answer that is added meanwhile may be lost, which a percentile can bear. */
static void halve_weights(struct answer_weights *weights)
{
    for (int bin = 0; bin < ANSWER_TIME_BINS; bin++)
        atomic_store_explicit(&weights->of[bin], weights->of[bin] / 2, memory_order_relaxed);
}

static struct answer_weights *weights_of(struct answer_times *times)
{
    if (times->weights == nullptr) {
        struct answer_weights *none = nullptr, *fresh = must_zeroed(sizeof *fresh);
        if (!atomic_compare_exchange_strong(&times->weights, &none, fresh))
            free(fresh);
    }
    return times->weights;
}

void answer_times_free(struct answer_times *times)
{
    free(times->weights);
}

void answer_times_add(struct answer_times *times, duration taken, double percentile)
{
    size_t bin = histogram_bucket_of(greatest(taken, 0), PRECISION_BITS, ANSWER_TIME_BINS);
    struct answer_weights *weights = weights_of(times);
    atomic_fetch_add(&weights->of[bin], FRESH_WEIGHT);
    uint64_t seen = atomic_fetch_add(&times->seen, 1) + 1;
    if (seen % REFRESH_EVERY != 0 && times->threshold != NEVER)
        return;

    double one_in = fmin(100 / (100 - percentile), (double)LONGEST_HALF_LIFE / TAIL_PER_HALF_LIFE);
    if ((double)seen >= round(one_in))
        times->threshold = find_percentile(weights, percentile);
    uint64_t half_life = greatest((int64_t)(one_in * TAIL_PER_HALF_LIFE), SHORTEST_HALF_LIFE);
    if (seen % (half_life - half_life % REFRESH_EVERY) == 0)
        halve_weights(weights);
}
