#ifndef RETRYD_POLICY_BACKOFF_H
#define RETRYD_POLICY_BACKOFF_H

#include "base/random.h"
#include "policy/policy.h"

struct delay_range {
    duration low, high;
};

/* Where the delay before retry `retry` (from 1) is drawn from, and the floor `min` is not yet
 * applied. `previous` is the delay before the retry before it, or 0. */
struct delay_range backoff_range(const struct backoff_rules *rules, int retry, duration previous);

duration backoff_delay(const struct backoff_rules *rules, int retry, duration previous,
                       struct random *random);

/* How long a failing service may go untried while a request waits for it. */
duration backoff_longest_silence(const struct backoff_rules *rules);

#endif
