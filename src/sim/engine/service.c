#include "sim/engine/service.h"

#include <math.h>
#include <stdlib.h>

static constexpr int STATUS_OK = 200;
static constexpr int STATUS_CONFLICT = 409;
static constexpr int STATUS_OVERLOADED = 503;

/* Marsaglia's polar method, which gives two at a time. */
static double standard_normal(struct sim_service *service)
{
    service->has_spare_normal = !service->has_spare_normal;
    if (!service->has_spare_normal)
        return service->spare_normal;
    for (;;) {
        double x = 2 * random_fraction(service->random) - 1;
        double y = 2 * random_fraction(service->random) - 1;
        double square = x * x + y * y;
        if (square > 0 && square < 1) {
            double scale = sqrt(-2 * log(square) / square);
            service->spare_normal = y * scale;
            return x * scale;
        }
    }
}

static duration around(struct sim_service *service, duration mean, duration spread)
{
    return spread == 0 ? mean : llabs(mean + (duration)(standard_normal(service) * (double)spread));
}

duration service_trip(struct sim_service *service)
{
    return around(service, service->scenario->trip, service->scenario->trip_spread);
}

const struct service_fault *service_barrier(const struct sim_service *service, instant now)
{
    struct fault_list faults = service->faults;
    for (size_t i = 0; i < faults.count; i++)
        if (fault_bars_connections(&faults.items[i]) && fault_covers(&faults.items[i], now))
            return &faults.items[i];
    return nullptr;
}

/* When the first fault of this kind begins, after `since`. */
static instant next_start(const struct sim_service *service, enum fault_kind kind, instant since)
{
    struct fault_list faults = service->faults;
    instant start = NEVER;
    for (size_t i = 0; i < faults.count; i++)
        if (faults.items[i].kind == kind && faults.items[i].at > since)
            start = least(start, faults.items[i].at);
    return start;
}

bool service_hung_up(const struct sim_service *service, instant since, instant now)
{
    return next_start(service, FAULT_REFUSE, since) <= now ||
           next_start(service, FAULT_CRASH, since) <= now;
}

/* The first fault of this kind that is in force and whose share includes this attempt. */
static const struct service_fault *strikes(struct sim_service *service, enum fault_kind kind,
                                           instant at)
{
    struct fault_list faults = service->faults;
    for (size_t i = 0; i < faults.count; i++) {
        const struct service_fault *fault = &faults.items[i];
        if (fault->kind == kind && fault_covers(fault, at) &&
            (fault->share >= 1 || random_fraction(service->random) < fault->share))
            return fault;
    }
    return nullptr;
}

static instant clear_of(struct sim_service *service, enum fault_kind kind, instant at)
{
    const struct service_fault *fault = nullptr;
    while ((fault = strikes(service, kind, at)) != nullptr)
        at = fault_end(fault);
    return at;
}

static bool queue_is_full(const struct sim_service *service, instant now)
{
    const struct scenario *scenario = service->scenario;
    double queued = (service->busy_until - (double)now) * scenario->capacity / (double)SECOND;
    return scenario->queue > 0 && queued >= scenario->queue;
}

/* An attempt keeps its turn even if its sender gives up, which is what makes an overload last. */
static instant take_turn(struct sim_service *service, instant now)
{
    if (service->scenario->capacity < 0)
        return clear_of(service, FAULT_STALL, now);
    double start = fmax(service->busy_until, (double)now);
    start = fmax(start, (double)clear_of(service, FAULT_STALL, (instant)start));
    service->busy_until = fmin(start + (double)SECOND / service->scenario->capacity, (double)NEVER);
    return least((instant)start, NEVER);
}

static struct outcome outcome_of(struct sim_service *service, uint64_t version, instant now)
{
    if (strikes(service, FAULT_RESET, now) != nullptr)
        return (struct outcome){.kind = OUTCOME_BROKEN};
    const struct service_fault *error = strikes(service, FAULT_ERROR, now);
    if (error != nullptr)
        return (struct outcome){.status = error->status, .retry_after = error->retry_after};
    if (service->scenario->work == WORK_UPDATE) {
        if (version != *service->version)
            return (struct outcome){.status = STATUS_CONFLICT};
        ++*service->version;
    }
    return (struct outcome){.status = STATUS_OK};
}

static struct reply serve(struct sim_service *service, uint64_t version, instant now)
{
    const struct scenario *scenario = service->scenario;
    if (next_start(service, FAULT_CRASH, service->last_arrival) <= now)
        service->busy_until = 0;
    service->last_arrival = now;
    if (queue_is_full(service, now))
        return (struct reply){now, {.status = STATUS_OVERLOADED}};

    const struct service_fault *slow = strikes(service, FAULT_SLOW, now);
    duration latency = slow != nullptr
                           ? slow->latency
                           : around(service, scenario->latency, scenario->latency_spread);
    instant done = clear_of(service, FAULT_STALL, instant_after(take_turn(service, now), latency));
    struct outcome outcome = outcome_of(service, version, now);
    instant crash = next_start(service, FAULT_CRASH, now);
    if (crash < done)
        return (struct reply){crash, {.kind = OUTCOME_BROKEN}};
    return (struct reply){done, outcome};
}

struct reply service_receive(struct sim_service *service, uint64_t version, instant now)
{
    struct reply reply = {now, {.kind = OUTCOME_BROKEN}};
    if (service_barrier(service, now) == nullptr)
        reply = serve(service, version, now);
    reply.at = instant_after(clear_of(service, FAULT_BLACKHOLE, reply.at), service_trip(service));
    return reply;
}
