#include "base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

instant clock_now()
{
    return read_clock(CLOCK_MONOTONIC);
}

duration clock_thread_cpu()
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
