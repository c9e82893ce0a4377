#include "sim/engine/size.h"

#include <math.h>

#include "base/message.h"

static constexpr int ATTEMPTS_MAX = 500000000; /* a few minutes */
static constexpr int SIDECAR_COST = 10; /* starting one takes about as long as this many attempts */
static constexpr int PROBES_PER_SECOND = 40;

static double seconds(duration length)
{
    return (double)length / (double)SECOND;
}

static double sidecar_count(const struct scenario *scenario)
{
    return scenario->sidecars + scenario->clients;
}

/* From the first request to the last answer, at most. */
static duration longest_run(const struct setup *setup)
{
    const struct scenario *scenario = setup->scenario;
    duration arrivals = scenario->rate > 0 ? greatest(scenario->duration, scenario->burst_at) : 0;
    return arrivals + setup->policy.retry.deadline;
}

static double most_attempts(const struct setup *setup)
{
    double requests = (double)scenario_requests(setup->scenario);
    double retries = requests * (setup->policy.retry.max_attempts - 1);
    struct budget_rules budget = setup_upstream(setup)->budget;
    if (budget.ratio < 0)
        return requests + retries;
    double reserve = budget.min_per_second * seconds(longest_run(setup) + budget.window);
    return requests +
           fmin(retries, budget.ratio * requests + reserve * sidecar_count(setup->scenario));
}

static duration longest_wait(const struct setup *setup)
{
    return max_wait_for(setup_upstream(setup)->breaker, setup->policy.retry.deadline, true);
}

static double most_probes(const struct setup *setup)
{
    const struct scenario *scenario = setup->scenario;
    if (setup_upstream(setup)->breaker.failures == 0)
        return 0;
    duration barred = 0;
    for (size_t i = 0; i < scenario->faults.count; i++)
        if (fault_bars_connections(&scenario->faults.items[i]))
            barred = least(barred + scenario->faults.items[i].lasts, longest_run(setup));
    double waiting = (double)scenario_requests(scenario) * seconds(longest_wait(setup));
    return PROBES_PER_SECOND * scenario->endpoints *
           fmin(sidecar_count(scenario) * seconds(barred), waiting);
}

/* How long a fault keeps the average request open. */
static duration hold_of(const struct setup *setup, const struct service_fault *fault)
{
    struct breaker_rules breaker = setup_upstream(setup)->breaker;
    if (fault_bars_connections(fault))
        return breaker.failures > 0 ? least(fault->lasts, longest_wait(setup)) : 0;
    if (fault->kind == FAULT_STALL)
        return fault->lasts;
    return least(fault->lasts, llround((double)fault->latency * fault->share));
}

static double most_open(const struct setup *setup)
{
    const struct scenario *scenario = setup->scenario;
    duration hold = scenario->latency + 2 * scenario->trip;
    for (size_t i = 0; i < scenario->faults.count; i++)
        hold = greatest(hold, hold_of(setup, &scenario->faults.items[i]));
    double capacity = scenario->capacity * scenario->endpoints;
    if (capacity > 0 && capacity < scenario->rate && scenario->queue == 0)
        hold =
            greatest(hold, llround((double)scenario->duration * (1 - capacity / scenario->rate)));
    hold = least(hold, least(setup->policy.retry.deadline, scenario->duration));
    return scenario->burst + scenario->clients + scenario->rate * seconds(hold);
}

void size_report_too_many_open(const struct setup *setup)
{
    message("the scenario is too large: it passes the limit of %d requests open at once. Lower "
            "scenario.rate or scenario.burst, or shorten the faults",
            setup->open_max);
}

bool size_fits(const struct setup *setup, int runs)
{
    double trial =
        most_attempts(setup) + most_probes(setup) +
        (double)SIDECAR_COST * setup->scenario->endpoints * sidecar_count(setup->scenario);
    double attempts = trial * setup->scenario->trials * runs;
    if (attempts > ATTEMPTS_MAX) {
        message("the scenario is too large: it could take the work of %.0f attempts, and the limit "
                "is %d. Lower scenario.rate, duration, clients, sidecars or trials",
                attempts, ATTEMPTS_MAX);
        return false;
    }
    if (most_open(setup) > setup->open_max) {
        size_report_too_many_open(setup);
        return false;
    }
    return true;
}
