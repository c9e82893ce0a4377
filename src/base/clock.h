#ifndef RETRYD_BASE_CLOCK_H
#define RETRYD_BASE_CLOCK_H

#include <stdint.h>

typedef int64_t duration; /* microseconds */
typedef int64_t instant;  /* microseconds on a monotonic clock, real or virtual */

constexpr duration MILLISECOND = 1000;
constexpr duration SECOND = 1000 * MILLISECOND;

/* An instant that does not come, or a duration that is "off". Adding two cannot overflow. */
constexpr int64_t NEVER = INT64_MAX / 4;

instant clock_now();

/* That the calling thread has used. */
duration clock_thread_cpu();

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline instant instant_after(instant start, duration wait)
{
    return least(start + wait, NEVER);
}

#endif
