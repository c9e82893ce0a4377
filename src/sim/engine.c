#include "sim/engine.h"

#include <stdlib.h>

#include "base/memory.h"
#include "sim/request.h"

static constexpr int EVENTS_PER_TICK = 1 << 14;

struct trial {
    const struct setup *setup;
    struct world world;
    struct random for_traffic, for_service;
    struct traffic traffic;
    struct arrival arrival; /* the next */
    struct timer arrival_timer;
    struct sidecar *sidecars;
    int sidecar_count;
};

static void start_sidecar(struct trial *trial, struct sidecar *sidecar)
{
    const struct settings *settings = trial->setup->settings;
    struct gate *gate =
        gate_new(settings->budget, settings->breaker, random_next(&trial->world.jitter), 0);
    *sidecar = (struct sidecar){.timer.kind = TIMER_SIDECAR,
                                .plan = {.gate = gate,
                                         .policy = &trial->setup->policy,
                                         .endpoints = &sidecar->endpoint,
                                         .endpoint_count = 1,
                                         .answer_times = gate_route(gate, "route")},
                                .endpoint = gate_endpoint(gate, "service"),
                                .probe_ends = NEVER};
}

static void start_probe(struct world *world, struct sidecar *sidecar)
{
    const struct service_fault *barrier = service_barrier(&world->service, world->agenda->now);
    sidecar->probe_connects = barrier == nullptr;
    sidecar->probe_ends = world->agenda->now + world_connect_time(world, barrier);
    world->ledger->failed_connects += barrier != nullptr;
}

static void obey_gate(struct world *world, struct sidecar *sidecar)
{
    struct gate *gate = sidecar->plan.gate;
    instant now = world->agenda->now;
    if (sidecar->probe_ends <= now) {
        sidecar->probe_ends = NEVER;
        gate_probed(gate, sidecar->endpoint, sidecar->probe_connects, now);
    }
    for (struct gate_step step; (step = gate_next(gate, now)).action != GATE_SLEEP;) {
        if (step.action == GATE_WAKE)
            request_advance(world, request_with_ticket(world->requests, step.ticket));
        else
            start_probe(world, sidecar);
    }
    world_watch_gate(world, sidecar);
}

static void await_arrival(struct trial *trial)
{
    trial->arrival = traffic_next(&trial->traffic);
    agenda_set(trial->world.agenda, &trial->arrival_timer, trial->arrival.at);
}

static void handle(struct trial *trial, struct timer *timer)
{
    if (timer->kind == TIMER_REQUEST) {
        request_advance(&trial->world, (struct request *)timer);
    } else if (timer->kind == TIMER_SIDECAR) {
        obey_gate(&trial->world, (struct sidecar *)timer);
    } else {
        struct arrival arrival = trial->arrival;
        await_arrival(trial);
        request_begin(&trial->world, &trial->sidecars[arrival.sidecar], arrival.post);
    }
}

/* Traffic, service and jitter each have a generator, so every jitter meets the same requests. */
static void start_trial(struct trial *trial, struct agenda *agenda, struct request_pool *requests,
                        struct ledger *ledger, struct random *seeds)
{
    const struct scenario *scenario = trial->setup->scenario;
    trial->for_traffic.state = random_next(seeds);
    trial->for_service.state = random_next(seeds);
    trial->traffic = (struct traffic){.scenario = scenario, .random = &trial->for_traffic};
    trial->world =
        (struct world){.scenario = scenario,
                       .connect_timeout = trial->setup->settings->upstream.connect_timeout,
                       .ledger = ledger,
                       .agenda = agenda,
                       .requests = requests,
                       .service = {.scenario = scenario, .random = &trial->for_service},
                       .jitter = {random_next(seeds)}};
    trial->sidecar_count = scenario->sidecars + scenario->clients;
    trial->sidecars = must_zeroed((size_t)trial->sidecar_count * sizeof *trial->sidecars);
    for (int i = 0; i < trial->sidecar_count; i++)
        start_sidecar(trial, &trial->sidecars[i]);
    await_arrival(trial);
}

static void end_trial(struct trial *trial)
{
    ledger_end_trial(trial->world.ledger);
    requests_end(&trial->world);
    for (int i = 0; i < trial->sidecar_count; i++)
        gate_free(trial->sidecars[i].plan.gate);
    free(trial->sidecars);
    agenda_reset(trial->world.agenda);
}

static bool play(struct trial *trial)
{
    const struct setup *setup = trial->setup;
    struct world *world = &trial->world;
    uint64_t goal = world->ledger->requests + (uint64_t)scenario_requests(setup->scenario);
    for (uint64_t events = 0; world->ledger->requests < goal; events++) {
        if (world->requests->count > (size_t)setup->open_max)
            return false;
        if (events % EVENTS_PER_TICK == 0 && setup->tick != nullptr)
            setup->tick(setup->watcher);
        /* Every open request has a deadline, so there is a timer. */
        handle(trial, agenda_advance(world->agenda));
    }
    return true;
}

bool engine_run(const struct setup *setup, struct ledger *ledger)
{
    struct random seeds = {setup->seed};
    ledger->faulty = faults_period(setup->scenario->faults);
    struct agenda agenda = {};
    struct request_pool requests = {};
    bool finished = true;
    while (finished && ledger->trials < setup->scenario->trials) {
        struct trial trial = {.setup = setup, .arrival_timer.kind = TIMER_ARRIVAL};
        start_trial(&trial, &agenda, &requests, ledger, &seeds);
        finished = play(&trial);
        end_trial(&trial);
    }
    requests_free(&requests);
    agenda_free(&agenda);
    return finished;
}
