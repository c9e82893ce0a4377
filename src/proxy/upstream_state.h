/* What one upstream's requests share, on all workers. It outlives a reload. */
#ifndef RETRYD_PROXY_UPSTREAM_STATE_H
#define RETRYD_PROXY_UPSTREAM_STATE_H

#include "base/vector.h"
#include "config/settings.h"
#include "policy/gate.h"
#include "proxy/bulkhead.h"

struct upstream_state {
    char *name;
    size_t number; /* in the order of their making */
    struct gate *gate;
    struct holdings held;
};

/* For the main thread. All zeros is an empty set. */
struct upstream_states {
    VECTOR(struct upstream_state *) all;
    void *by_name; /* a tsearch tree */
    struct bulkhead bulkhead;
};

/* For a log, which names no default. That is the first to be made. */
static inline const char *upstream_log_name(const struct upstream_state *state)
{
    return state->number > 0 ? state->name : nullptr;
}

/* Made on first use. */
struct upstream_state *upstream_state_for(struct upstream_states *states,
                                          const struct upstream_settings *settings);
void upstream_states_free(struct upstream_states *states);

#endif
