#include "sim/engine/traffic.h"

#include <math.h>

static struct arrival draw_streamed(struct traffic *traffic)
{
    const struct scenario *scenario = traffic->scenario;
    int64_t left = scenario_stream(scenario) - traffic->streamed;
    if (left == 0)
        return (struct arrival){.at = NEVER};
    int64_t index = traffic->streamed++;
    if (scenario->arrivals == ARRIVALS_EVEN)
        return (struct arrival){.at = llround((double)index * (double)SECOND / scenario->rate),
                                .sidecar = (int)(index % scenario->sidecars)};
    /* The earliest of `left` uniform times: a Poisson process, given its total. */
    double gap = -expm1(log(1 - random_fraction(traffic->random)) / (double)left);
    traffic->elapsed += (1 - traffic->elapsed) * gap;
    return (struct arrival){.at = (instant)(traffic->elapsed * (double)scenario->duration),
                            .sidecar =
                                (int)random_between(traffic->random, 0, scenario->sidecars - 1)};
}

static struct arrival take_from_burst(struct traffic *traffic)
{
    const struct scenario *scenario = traffic->scenario;
    int index = (int)traffic->burst++;
    return (struct arrival){.at = scenario->burst_at,
                            .sidecar = index < scenario->burst
                                           ? index % scenario->sidecars
                                           : scenario->sidecars + index - scenario->burst};
}

static bool next_is_post(struct traffic *traffic)
{
    double share = traffic->scenario->posts;
    if (share == 0)
        return false;
    /* Taking turns at both method and sidecar would give some sidecars all the POSTs. */
    if (traffic->scenario->arrivals == ARRIVALS_RANDOM || traffic->scenario->sidecars > 1)
        return random_fraction(traffic->random) < share;
    double given = (double)traffic->given++;
    return floor((given + 1) * share) > floor(given * share);
}

struct arrival traffic_next(struct traffic *traffic)
{
    const struct scenario *scenario = traffic->scenario;
    if (!traffic->drawn)
        traffic->next_streamed = draw_streamed(traffic);
    struct arrival arrival = traffic->next_streamed;
    traffic->drawn =
        traffic->burst < scenario->burst + scenario->clients && scenario->burst_at <= arrival.at;
    if (traffic->drawn)
        arrival = take_from_burst(traffic);
    arrival.post = next_is_post(traffic);
    return arrival;
}
