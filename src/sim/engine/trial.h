/* One trial in progress: what the engine and its requests share. */
#ifndef RETRYD_SIM_ENGINE_TRIAL_H
#define RETRYD_SIM_ENGINE_TRIAL_H

#include "base/heap.h"
#include "sim/engine/service.h"
#include "sim/engine/stats.h"
#include "sim/engine/timer_queue.h"
#include "sim/engine/traffic.h"

enum timer_kind { TIMER_ARRIVAL, TIMER_SIDECAR, TIMER_REQUEST };

/* What a sidecar has going with one endpoint. */
struct link {
    struct heap_node probe; /* while one is out */
    bool probe_connects;
    int idle_connections;
    instant idle_since;
};

struct sidecar {
    struct sim_timer timer; /* first, so that the timer leads to its owner */
    struct plan plan;
    struct link *links; /* one for each endpoint */
    struct heap probes; /* by when they end */
};

/* Requests are used again and again, by one trial after another. All zeros is an empty pool. */
struct request_pool {
    VECTOR(struct sim_request *) blocks;
    size_t count;
    struct sim_request *spare;
};

struct trial {
    const struct scenario *scenario;
    duration connect_timeout;
    struct run_stats *stats;
    struct timer_queue *timers;
    struct sim_service *services; /* one for each endpoint */
    uint64_t version;             /* of the row that updates race for */
    struct random jitter;
    struct request_pool *requests;
};

/* How long it takes to learn whether a connection can be made now. */
static inline duration trial_connect_time(struct trial *trial, struct sim_service *service,
                                          const struct service_fault *barrier)
{
    if (barrier != nullptr && barrier->kind == FAULT_BLACKHOLE)
        return trial->connect_timeout;
    return 2 * service_trip(service);
}

static inline instant sidecar_first_probe_ends(const struct sidecar *sidecar)
{
    return sidecar->probes.count > 0 ? sidecar->probes.items[0].key : NEVER;
}

/* To be called after anything that may have changed what the sidecar's gate wants. */
static inline void trial_watch_gate(struct trial *trial, struct sidecar *sidecar)
{
    instant due = least(gate_due(sidecar->plan.gate), sidecar_first_probe_ends(sidecar));
    timer_queue_set(trial->timers, &sidecar->timer, due);
}

#endif
