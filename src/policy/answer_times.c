#include "policy/answer_times.h"

#include <math.h>

static constexpr int BINS_PER_DOUBLING = 8;
static constexpr int FRESH_WEIGHT = 16; /* so that a lone answer outlasts a few halvings */
static constexpr int REFRESH_EVERY = 16;
static constexpr int SHORTEST_HALF_LIFE = 256; /* in answers */
static constexpr int LONGEST_HALF_LIFE = 1 << 24;
static constexpr int TAIL_PER_HALF_LIFE = 10; /* answers beyond the percentile */

static int bin_of(duration taken)
{
    int doublings = 0;
    for (; taken / 2 >= BINS_PER_DOUBLING; taken /= 2)
        doublings++;
    return (int)least((int64_t)doublings * BINS_PER_DOUBLING + taken, ANSWER_TIME_BINS - 1);
}

static duration end_of(int bin)
{
    int doublings = (int)greatest(bin / BINS_PER_DOUBLING - 1, 0);
    return (duration)(bin - doublings * BINS_PER_DOUBLING + 1) << doublings;
}

/* Works on a copy, since other threads go on adding. */
static duration find_percentile(const struct answer_times *times, double percentile)
{
    uint64_t up_to[ANSWER_TIME_BINS];
    uint64_t total = 0;
    for (int bin = 0; bin < ANSWER_TIME_BINS; bin++) {
        total += times->weights[bin];
        up_to[bin] = total;
    }
    int bin = 0;
    while ((double)up_to[bin] < (double)total * (percentile / 100))
        bin++;
    return end_of(bin);
}

/* An answer that is added meanwhile may be lost, which a percentile can bear. */
static void halve_weights(struct answer_times *times)
{
    for (int bin = 0; bin < ANSWER_TIME_BINS; bin++)
        atomic_store_explicit(&times->weights[bin], times->weights[bin] / 2, memory_order_relaxed);
}

void answer_times_add(struct answer_times *times, duration taken, double percentile)
{
    atomic_fetch_add(&times->weights[bin_of(greatest(taken, 0))], FRESH_WEIGHT);
    uint64_t seen = atomic_fetch_add(&times->seen, 1) + 1;
    if (seen % REFRESH_EVERY != 0 && times->threshold != NEVER)
        return;

    double one_in = fmin(100 / (100 - percentile), (double)LONGEST_HALF_LIFE / TAIL_PER_HALF_LIFE);
    if ((double)seen >= round(one_in))
        times->threshold = find_percentile(times, percentile);
    uint64_t half_life = greatest((int64_t)(one_in * TAIL_PER_HALF_LIFE), SHORTEST_HALF_LIFE);
    if (seen % (half_life - half_life % REFRESH_EVERY) == 0)
        halve_weights(times);
}
