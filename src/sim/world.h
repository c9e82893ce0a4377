/* One trial in progress: what the engine and its requests share. */
#ifndef RETRYD_SIM_WORLD_H
#define RETRYD_SIM_WORLD_H

#include "sim/agenda.h"
#include "sim/ledger.h"
#include "sim/service.h"
#include "sim/traffic.h"

enum timer_kind { TIMER_ARRIVAL, TIMER_SIDECAR, TIMER_REQUEST };

struct sidecar {
    struct timer timer; /* first, so that the timer leads to its owner */
    struct plan plan;
    struct breaker *endpoint;
    instant probe_ends; /* NEVER: no probe is out */
    bool probe_connects;
    int idle_connections;
    instant idle_since;
};

/* Requests are used again and again, by one trial after another. All zeros is an empty pool. */
struct request_pool {
    struct request **blocks;
    size_t count;
    struct request *spare;
};

struct world {
    const struct scenario *scenario;
    duration connect_timeout;
    struct ledger *ledger;
    struct agenda *agenda;
    struct service service;
    struct random jitter;
    struct request_pool *requests;
};

/* How long it takes to learn whether a connection can be made now. */
static inline duration world_connect_time(struct world *world, const struct service_fault *barrier)
{
    if (barrier != nullptr && barrier->kind == FAULT_BLACKHOLE)
        return world->connect_timeout;
    return 2 * service_trip(&world->service);
}

/* To be called after anything that may have changed what the sidecar's gate wants. */
static inline void world_watch_gate(struct world *world, struct sidecar *sidecar)
{
    instant due = least(gate_due(sidecar->plan.gate), sidecar->probe_ends);
    agenda_set(world->agenda, &sidecar->timer, due);
}

#endif
