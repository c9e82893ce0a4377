#include "sim/engine/engine.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "sim/engine/request.h"

static constexpr int EVENTS_PER_TICK = 1 << 14;

struct player {
    const struct setup *setup;
    struct trial trial;
    struct random for_traffic, for_service;
    struct traffic traffic;
    struct arrival arrival; /* the next */
    struct sim_timer arrival_timer;
    struct sidecar *sidecars;
    int sidecar_count;
    struct breaker **breakers; /* these two: a row for each sidecar, a column for each endpoint */
    struct link *links;
    char endpoint_names[ENDPOINTS_MAX][sizeof "255"];
};

static void start_sidecar(struct player *player, int number)
{
    const struct settings *settings = player->setup->settings;
    int count = player->setup->scenario->endpoints;
    const struct upstream_settings *upstream = setup_upstream(player->setup);
    struct gate *gate =
        gate_new(upstream->budget, upstream->breaker, random_next(&player->trial.jitter), 0);
    gate_limit_waiting(gate, (size_t)settings->limits.max_connections * 3 / 4);
    struct breaker **breakers = &player->breakers[(size_t)number * count];
    struct link *links = &player->links[(size_t)number * count];
    for (int i = 0; i < count; i++)
        breakers[i] = gate_endpoint(gate, player->endpoint_names[i]);
    player->sidecars[number] = (struct sidecar){.timer.kind = TIMER_SIDECAR,
                                                .plan = {.gate = gate,
                                                         .policy = &player->setup->policy,
                                                         .endpoints = breakers,
                                                         .endpoint_count = count,
                                                         .answer_times = gate_route(gate, "route")},
                                                .links = links};
}

static void start_probe(struct trial *trial, struct sidecar *sidecar, int endpoint)
{
    struct sim_service *service = &trial->services[endpoint];
    struct link *link = &sidecar->links[endpoint];
    const struct service_fault *barrier = service_barrier(service, trial->timers->now);
    link->probe_connects = barrier == nullptr;
    instant ends = trial->timers->now + trial_connect_time(trial, service, barrier);
    heap_add(&sidecar->probes, (struct heap_entry){ends, endpoint, &link->probe});
    trial->stats->failed_connects += barrier != nullptr;
}

static void end_probes(struct sidecar *sidecar, instant now)
{
    while (sidecar_first_probe_ends(sidecar) <= now) {
        struct link *link = CONTAINER_OF(sidecar->probes.items[0].node, struct link, probe);
        heap_remove(&sidecar->probes, &link->probe);
        gate_probed(sidecar->plan.gate, sidecar->plan.endpoints[link - sidecar->links],
                    link->probe_connects, now);
    }
}

static void run_gate(struct trial *trial, struct sidecar *sidecar)
{
    struct gate *gate = sidecar->plan.gate;
    instant now = trial->timers->now;
    end_probes(sidecar, now);
    while (gate_due(gate) <= now) {
        struct gate_step step = gate_next(gate, now);
        if (step.action == GATE_WAKE)
            request_advance(trial, request_with_ticket(trial->requests, step.ticket));
        else if (step.action == GATE_PROBE)
            start_probe(trial, sidecar, plan_index_of(&sidecar->plan, step.endpoint));
    }
    trial_watch_gate(trial, sidecar);
}

static void await_arrival(struct player *player)
{
    player->arrival = traffic_next(&player->traffic);
    timer_queue_set(player->trial.timers, &player->arrival_timer, player->arrival.at);
}

static void handle(struct player *player, struct sim_timer *timer)
{
    if (timer->kind == TIMER_REQUEST) {
        request_advance(&player->trial, (struct sim_request *)timer);
    } else if (timer->kind == TIMER_SIDECAR) {
        run_gate(&player->trial, (struct sidecar *)timer);
    } else {
        struct arrival arrival = player->arrival;
        await_arrival(player);
        request_begin(&player->trial, &player->sidecars[arrival.sidecar], arrival.post);
    }
}

static void start_services(struct player *player)
{
    const struct scenario *scenario = player->setup->scenario;
    struct trial *trial = &player->trial;
    trial->services = must_zeroed((size_t)scenario->endpoints * sizeof *trial->services);
    for (int i = 0; i < scenario->endpoints; i++) {
        snprintf(player->endpoint_names[i], sizeof player->endpoint_names[i], "%d", (uint8_t)i);
        trial->services[i] =
            (struct sim_service){.scenario = scenario,
                                 .faults = faults_of_endpoint(scenario->faults, i + 1),
                                 .random = &player->for_service,
                                 .version = &trial->version};
    }
}

/* Traffic, service and jitter each have a generator, so every jitter meets the same requests. */
static void start_trial(struct player *player, struct timer_queue *timers,
                        struct request_pool *requests, struct run_stats *stats,
                        struct random *seeds)
{
    const struct scenario *scenario = player->setup->scenario;
    player->for_traffic.state = random_next(seeds);
    player->for_service.state = random_next(seeds);
    player->traffic = (struct traffic){.scenario = scenario, .random = &player->for_traffic};
    player->trial =
        (struct trial){.scenario = scenario,
                       .connect_timeout = setup_upstream(player->setup)->upstream.connect_timeout,
                       .stats = stats,
                       .timers = timers,
                       .requests = requests,
                       .jitter = {random_next(seeds)}};
    player->sidecar_count = scenario->sidecars + scenario->clients;
    player->sidecars = must_zeroed((size_t)player->sidecar_count * sizeof *player->sidecars);
    size_t link_count = (size_t)player->sidecar_count * scenario->endpoints;
    player->breakers = must_zeroed(link_count * sizeof(struct breaker *));
    player->links = must_zeroed(link_count * sizeof *player->links);
    start_services(player);
    for (int i = 0; i < player->sidecar_count; i++)
        start_sidecar(player, i);
    await_arrival(player);
}

static void end_trial(struct player *player)
{
    stats_end_trial(player->trial.stats);
    requests_end(&player->trial);
    for (int i = 0; i < player->sidecar_count; i++) {
        gate_free(player->sidecars[i].plan.gate);
        heap_free(&player->sidecars[i].probes);
    }
    for (int i = 0; i < player->setup->scenario->endpoints; i++)
        free(player->trial.services[i].faults.items);
    free(player->trial.services);
    free(player->breakers);
    free(player->links);
    free(player->sidecars);
    timer_queue_reset(player->trial.timers);
}

static bool play(struct player *player)
{
    const struct setup *setup = player->setup;
    struct trial *trial = &player->trial;
    uint64_t goal = trial->stats->requests + (uint64_t)scenario_requests(setup->scenario);
    for (uint64_t events = 0; trial->stats->requests < goal; events++) {
        if (trial->requests->count > (size_t)setup->open_max)
            return false;
        if (events % EVENTS_PER_TICK == 0 && setup->tick != nullptr)
            setup->tick(setup->watcher);
        /* Every open request has a deadline, so there is a timer. */
        handle(player, timer_queue_advance(trial->timers));
    }
    return true;
}

bool engine_run(const struct setup *setup, struct run_stats *stats)
{
    struct random seeds = {setup->seed};
    stats->faulty = faults_period(setup->scenario->faults);
    struct timer_queue timers = {};
    struct request_pool requests = {};
    bool finished = true;
    while (finished && stats->trials < setup->scenario->trials) {
        struct player player = {.setup = setup, .arrival_timer.kind = TIMER_ARRIVAL};
        start_trial(&player, &timers, &requests, stats, &seeds);
        finished = play(&player);
        end_trial(&player);
    }
    requests_free(&requests);
    timer_queue_free(&timers);
    return finished;
}
