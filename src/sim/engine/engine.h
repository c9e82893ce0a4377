/* Plays a scenario against a policy, on a virtual clock. */
#ifndef RETRYD_SIM_ENGINE_ENGINE_H
#define RETRYD_SIM_ENGINE_ENGINE_H

#include "config/settings.h"
#include "sim/engine/scenario.h"
#include "sim/engine/stats.h"

constexpr int OPEN_REQUESTS_MAX = 2000000;

struct setup {
    const struct scenario *scenario;
    const struct settings *settings;
    struct policy policy;
    size_t upstream; /* an index into the settings' */
    uint64_t seed;
    int open_max;                /* requests open at once */
    void (*tick)(void *watcher); /* optional; called many times a second */
    void *watcher;
};

static inline const struct upstream_settings *setup_upstream(const struct setup *setup)
{
    return &setup->settings->upstreams[setup->upstream];
}

/* Plays every trial into an empty `stats`. False if it gave up, past `open_max`. */
bool engine_run(const struct setup *setup, struct run_stats *stats);

#endif
