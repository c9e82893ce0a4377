#include "sim/engine/scenario.h"

#include <math.h>

#include "base/memory.h"
#include "sim/engine/built_in.h"
#include "sim/format.h"

static constexpr int BREAKERS_MAX = 1000000;

#define KEY(name, value_type, preset_text, values, help_text) \
    {.section = "scenario",                                   \
     .key = #name,                                            \
     .type = &TYPE_##value_type,                              \
     .offset = offsetof(struct scenario, name),               \
     .preset = (preset_text),                                 \
     values,                                                  \
     .help = (help_text)}

static const struct setting KEYS[] = {
    KEY(description, STRING, "", ANY, "What happens, for the head of the report"),
    KEY(trials, COUNT, "1", RANGE("1", "100000"), "How often it is played; figures are means"),
    KEY(rate, NUMBER, "0", RANGE("0", "10000000"), "Requests a second, over all sidecars"),
    KEY(duration, DURATION, "10s", RANGE("1ms", "24h"), "How long requests arrive at that rate"),
    KEY(arrivals, CHOICE, "even", WORDS("even, random"), "In turn, or as a Poisson process"),
    KEY(sidecars, COUNT, "1", RANGE("1", "100000"), "How many share the rate and the burst"),
    KEY(burst, COUNT, "0", RANGE("0", "1000000"), "Requests that arrive all at once"),
    KEY(clients, COUNT, "0", RANGE("0", "100000"), "Clients with one request and a sidecar each"),
    KEY(burst_at, DURATION, "0s", RANGE("0s", "24h"), "When the burst and those clients come"),
    KEY(posts, PERCENT, "0%", RANGE("0%", "100%"), "The share of requests that are POSTs"),
    KEY(idempotency_key, SWITCH, "off", ANY, "Whether the POSTs carry an Idempotency-Key"),
    KEY(host, STRING, "", ANY, "The requests' Host field, which picks a route"),
    KEY(path, STRING, "", ANY, "The requests' path, which does too; with neither, no route"),
    KEY(endpoints, COUNT, "1", RANGE("1", "256"),
        "Copies of the service, each with its own capacity"),
    KEY(work, CHOICE, "request", WORDS("request, update"), "update: a race to write one row"),
    KEY(latency, DURATION, "5ms", RANGE("0s", "24h"), "The service's time for a request"),
    KEY(latency_spread, DURATION, "0s", RANGE("0s", "24h"), "Its standard deviation"),
    KEY(trip, DURATION, "0s", RANGE("0s", "1m"), "The network's time, one way"),
    KEY(trip_spread, DURATION, "0s", RANGE("0s", "1m"), "Its standard deviation"),
    KEY(capacity, NUMBER, "off", RANGE_OR("off", "0.01", "100000000"),
        "Requests a second that the service starts on, first in, first out"),
    KEY(queue, COUNT, "off", RANGE_OR("off", "1", "100000000"),
        "How many may wait for that; any more get 503"),
    KEY(faults, FAULTS, "", ANY, "What goes wrong, and when"),
};

int64_t scenario_stream(const struct scenario *scenario)
{
    return llround(scenario->rate * (double)scenario->duration / (double)SECOND);
}

int64_t scenario_requests(const struct scenario *scenario)
{
    return scenario_stream(scenario) + scenario->burst + scenario->clients;
}

void scenario_summarize(const struct scenario *scenario, struct buffer *out)
{
    if (scenario->rate > 0)
        buffer_printf(out, "Rate: %.15g a second for %s. ", scenario->rate,
                      format_time(scenario->duration).text);
    if (scenario->burst > 0)
        buffer_printf(out, "Burst: %d. ", scenario->burst);
    if (scenario->sidecars > 1)
        buffer_printf(out, "Sidecars: %d. ", scenario->sidecars);
    if (scenario->endpoints > 1)
        buffer_printf(out, "Endpoints: %d. ", scenario->endpoints);
    if (scenario->clients > 0)
        buffer_printf(out, "Clients: %d. ", scenario->clients);
    buffer_add(out, text_of(scenario->faults.count > 0 ? "Faults: " : "No faults"));
    TYPE_FAULTS.print(nullptr, &scenario->faults, out);
    buffer_add(out, TEXT("."));
}

static void check(struct loading *loading, const void *values)
{
    const struct scenario *scenario = values;
    if (scenario_requests(scenario) == 0)
        supplement_error(loading, "rate", "no request would be made: set rate, burst or clients");
    if (scenario->queue > 0 && scenario->capacity < 0)
        supplement_error(loading, "queue", "nothing queues unless capacity is set");
    if (scenario->path[0] != '\0' && scenario->path[0] != '/')
        supplement_error(loading, "path", "a path starts with /");
    if ((int64_t)(scenario->sidecars + scenario->clients) * scenario->endpoints > BREAKERS_MAX)
        supplement_error(loading, "endpoints",
                         "sidecars and clients may have a million endpoints in all");
    bool all_exist = true;
    for (size_t i = 0; i < scenario->faults.count; i++)
        all_exist &= scenario->faults.items[i].endpoint <= scenario->endpoints;
    if (!all_exist)
        supplement_error(loading, "faults", "a fault names an endpoint past scenario.endpoints");
}

struct supplement scenario_supplement(struct scenario *scenario, const char *name)
{
    return (struct supplement){.table = {KEYS, COUNT_OF(KEYS)},
                               .values = scenario,
                               .file = name,
                               .text = built_in_scenario(name),
                               .check = check};
}
