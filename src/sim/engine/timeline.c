#include "sim/engine/timeline.h"

#include <string.h>

void timeline_double(struct timeline *timeline)
{
    for (size_t i = 0; i < TIMELINE_BINS / 2; i++)
        for (int series = 0; series < SERIES_COUNT; series++)
            timeline->bins[i][series] =
                timeline->bins[2 * i][series] + timeline->bins[2 * i + 1][series];
    memset(timeline->bins[TIMELINE_BINS / 2], 0, sizeof timeline->bins / 2);
    timeline->used = (timeline->used + 1) / 2;
    timeline->doublings++;
}

void timeline_add(struct timeline *timeline, enum series series, instant at)
{
    while (at >= TIMELINE_BINS * timeline_width(timeline))
        timeline_double(timeline);
    size_t bin = (size_t)(at / TIMELINE_FIRST_WIDTH) >> timeline->doublings;
    timeline->bins[bin][series]++;
    if (bin >= timeline->used)
        timeline->used = bin + 1;
}
