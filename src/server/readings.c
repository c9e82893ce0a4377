#include "server/readings.h"

void readings_write(const struct updater *updater, struct worker *const *workers, bool is_draining,
                    struct buffer *page)
{
    const struct shared *shared = updater->shared;
    instant now = clock_now();
    VECTOR(struct endpoint_reading) endpoints = {};
    VECTOR(struct upstream_reading) upstreams = {};
    const struct routing *routing = &updater->current->routing;
    for (size_t i = 0; i < routing->upstream_count; i++) {
        const struct upstream *upstream = &routing->upstreams[i];
        struct gate *gate = upstream->plan.gate;
        if (upstream->plan.endpoint_count > 0)
            *VECTOR_ADD(&upstreams) = (struct upstream_reading){
                upstream->state->name, gate_tokens_left(gate, now), gate_waiting(gate)};
    }
    VECTOR_EACH(destination, &routing->destinations) {
        const struct upstream_state *state = destination->upstream->state;
        *VECTOR_ADD(&endpoints) =
            (struct endpoint_reading){destination->name, state->name,
                                      gate_breaker_state(state->gate, destination->breaker, now)};
    }
    struct readings readings = {.upstreams = upstreams.items,
                                .upstream_count = upstreams.count,
                                .endpoints = endpoints.items,
                                .endpoint_count = endpoints.count,
                                .client_connections = shared->clients.connections,
                                .max_buffered = (size_t)shared->quota.limit,
                                .log_lines_dropped = access_log_dropped(shared->log),
                                .reloads = updater->reloads,
                                .failed_reloads = updater->failed_reloads,
                                .accept_pauses = shared->accept_pauses,
                                .draining = is_draining};
    VECTOR_EACH(credentials, &updater->current->configuration->credentials)
        readings.stale_certificates += credentials_are_stale(credentials);
    for (int i = 0; i < shared->worker_count; i++) {
        readings.upstream_connections += workers[i]->proxy.views.pool_context.open_count;
        readings.bytes_held += (size_t)workers[i]->loop.quota.used;
    }
    metrics_write(shared->metrics, &readings, page);
    VECTOR_FREE(&endpoints);
    VECTOR_FREE(&upstreams);
}
