/* What the breakers of a list of endpoints say together. It is kept until one of them changes, so
 * that a request costs the same however long the list is. It needs the gate's lock. */
#ifndef RETRYD_POLICY_SURVEY_H
#define RETRYD_POLICY_SURVEY_H

#include "policy/breaker.h"
#include "policy/endpoint_set.h"

struct outage {
    bool is_total;        /* none is closed */
    bool like_restart;    /* one cannot be reached, or last answered 502 or 503 */
    bool timed_out;       /* one last failed by taking too long */
    instant began;        /* when the last of them went down */
    instant recovered_at; /* the latest */
};

struct survey {
    struct breaker *const *endpoints;
    int count;
    uint64_t changes; /* the gate's count of them, when it was taken */
    struct outage outage;
    struct endpoint_set in_state[BREAKER_STATE_COUNT];
};

/* Takes it again, unless it is of this list and nothing has changed. */
void survey_refresh(struct survey *survey, struct breaker *const *endpoints, int count,
                    uint64_t changes);

static inline bool survey_has(const struct survey *survey, enum breaker_state state)
{
    return !endpoint_set_is_empty(&survey->in_state[state]);
}

#endif
