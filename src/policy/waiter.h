/* A call's place in a backlog. Other threads change it, so it is used under the gate's lock. */
#ifndef RETRYD_POLICY_WAITER_H
#define RETRYD_POLICY_WAITER_H

#include "base/heap.h"
#include "policy/policy.h"

enum waiter_state : uint8_t {
    WAITER_QUEUED,
    WAITER_RELEASED,  /* its turn has come, and it counts as unanswered */
    WAITER_PROBE,     /* it may try a service that is failing, or is a pause's scout */
    WAITER_DISMISSED, /* no call may wait any longer */
    WAITER_OUT        /* the backlog is done with it */
};

struct waiter {
    enum waiter_state state;
    bool has_one_attempt_left;
    bool is_latecomer; /* it joined a release that was under way, though the service is up */
    uint64_t ticket;
    instant deadline;
    const struct backoff_rules *backoff;
    struct heap_node by_age, by_attempts;
    instant released_at;
};

#endif
