#include "net/moderation.h"

static constexpr duration GAP_MOST = 400;
static constexpr double GAP_SHARE = 1.0 / 8; /* of a request's time */
static constexpr double BUSY_LEAST = 1.0 / 3;
static constexpr double MULTIPLEXED_LEAST = 3.0 / 4;
static constexpr double CONCURRENT_LEAST = 16;
/* So that one long stream that ends does not look like many requests. */
static constexpr double FINISHED_LEAST = 16;

static duration gap_for(const struct moderation *watched, double length, double cpu)
{
    if (watched->has_conversation || watched->finished < FINISHED_LEAST ||
        watched->multiplexed < MULTIPLEXED_LEAST * watched->finished || cpu < BUSY_LEAST * length)
        return 0;
    /* The harmonic mean, so that slow requests do not hide the quick ones, which would suffer. */
    double usual = watched->finished / watched->speed;
    double concurrent = watched->finished * usual / length;
    return concurrent < CONCURRENT_LEAST ? 0 : least((duration)(usual * GAP_SHARE), GAP_MOST);
}

void moderation_judge(struct moderation *moderation, instant now, duration cpu)
{
    duration gap = gap_for(moderation, (double)(now - moderation->began),
                           (double)(cpu - moderation->cpu_before));
    *moderation = (struct moderation){.gap = gap, .began = now, .cpu_before = cpu};
}
