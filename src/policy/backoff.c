#include "policy/backoff.h"

/* Five doubling delays in all. With the default base, a lone request is answered within 7 s. */
static constexpr int BASES_OF_SILENCE = 31;

duration backoff_longest_silence(const struct backoff_rules *rules)
{
    return greatest(rules->min, least(BASES_OF_SILENCE * rules->base, rules->max));
}

static duration ceiling_before(const struct backoff_rules *rules, int retry)
{
    int doublings = (int)least(retry - 1, 62);
    return rules->base > rules->max >> doublings ? rules->max : rules->base << doublings;
}

struct delay_range backoff_range(const struct backoff_rules *rules, int retry, duration previous)
{
    duration ceiling = ceiling_before(rules, retry);
    switch (rules->jitter) {
    case JITTER_FULL:
        return (struct delay_range){least(rules->min, ceiling), ceiling};
    case JITTER_EQUAL:
        return (struct delay_range){ceiling / 2, ceiling};
    case JITTER_DECORRELATED:
        return (struct delay_range){least(rules->base, rules->max),
                                    least(rules->max, 3 * greatest(previous, rules->base))};
    default:
        return (struct delay_range){ceiling, ceiling};
    }
}

duration backoff_delay(const struct backoff_rules *rules, int retry, duration previous,
                       struct random *random)
{
    struct delay_range range = backoff_range(rules, retry, previous);
    return greatest(rules->min, random_between(random, range.low, range.high));
}
