/* The settings that decisions are made by. */
#ifndef RETRYD_POLICY_POLICY_H
#define RETRYD_POLICY_POLICY_H

#include <string.h>

#include "base/clock.h"
#include "http/grpc.h"

constexpr int STATUS_LIMIT = 1000;
constexpr int ENDPOINTS_MAX = 256;

/* Below the HTTP statuses, a set holds gRPC's codes as they are, and HTTP/2's REFUSED_STREAM. */
constexpr int STATUS_REFUSED_STREAM = GRPC_LAST_CODE + 1;

struct status_set {
    uint64_t bits[(STATUS_LIMIT + 63) / 64];
};

static inline bool status_set_has(const struct status_set *set, int status)
{
    return (set->bits[status / 64] >> (status % 64) & 1) != 0;
}

static inline bool status_set_is_empty(const struct status_set *set)
{
    return memcmp(set, &(struct status_set){}, sizeof *set) == 0;
}

struct method_list {
    char **names; /* in upper case */
    size_t count;
};

struct retry_rules {
    int max_attempts;
    duration deadline;
    duration attempt_timeout; /* NEVER: off */
    struct status_set statuses, grpc_statuses;
    struct method_list methods;
    bool idempotency_key;
    struct status_set rejected;
    bool shared_pause, resume;
};

enum jitter : unsigned {
    JITTER_FULL,
    JITTER_EQUAL,
    JITTER_DECORRELATED,
    JITTER_NONE,
    JITTER_COUNT
};

struct backoff_rules {
    enum jitter jitter;
    duration base, min, max;
};

struct hedge_trigger {
    duration fixed;    /* NEVER: off, unless there is a percentile */
    double percentile; /* such as 95; 0: none */
};

struct hedge_rules {
    struct hedge_trigger after;
};

/* What a route can set. */
struct policy {
    struct retry_rules retry;
    struct backoff_rules backoff;
    struct hedge_rules hedge;
};

struct budget_rules {
    double ratio; /* 0.2 for 20%; negative: off */
    double min_per_second;
    duration window;
};

struct breaker_rules {
    int failures;      /* 0: off */
    duration max_wait; /* or MAX_WAIT_AUTO */
};

constexpr duration MAX_WAIT_AUTO = NEVER;

/* How long a request that was given `deadline` waits for an open breaker. */
static inline duration max_wait_for(struct breaker_rules rules, duration deadline,
                                    bool like_restart)
{
    if (rules.max_wait != MAX_WAIT_AUTO)
        return rules.max_wait;
    return greatest(5 * SECOND, like_restart ? deadline * 2 / 3 : 0);
}

#endif
