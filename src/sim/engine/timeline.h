/* Counts over time, in fixed memory: the bins double in width as a run grows longer. */
#ifndef RETRYD_SIM_ENGINE_TIMELINE_H
#define RETRYD_SIM_ENGINE_TIMELINE_H

#include <stddef.h>

#include "base/clock.h"

constexpr int TIMELINE_BINS = 1024;

constexpr duration TIMELINE_FIRST_WIDTH = 50 * MILLISECOND;

enum series {
    SERIES_FIRST_ATTEMPTS, /* as they reach the service */
    SERIES_RETRIES,        /* hedges too */
    SERIES_SUCCEEDED,      /* this and the rest: requests, as they are answered */
    SERIES_SAVED,
    SERIES_FAILED,
    SERIES_COUNT
};

/* All zeros is empty. */
struct timeline {
    int doublings;
    size_t used;
    uint64_t bins[TIMELINE_BINS][SERIES_COUNT];
};

static inline duration timeline_width(const struct timeline *timeline)
{
    return TIMELINE_FIRST_WIDTH << timeline->doublings;
}

void timeline_add(struct timeline *timeline, enum series series, instant at);

/* Joins each pair of bins. */
void timeline_double(struct timeline *timeline);

#endif
