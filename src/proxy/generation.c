#include "proxy/generation.h"

#include <stdlib.h>

#include "base/memory.h"
#include "net/tls/context.h"

static bool has_tls_endpoint(const struct endpoint_list *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return true;
    return false;
}

bool certificates_load(struct certificates *certificates, const struct settings *settings)
{
    *certificates = (struct certificates){};
    bool loaded = true;
    if (settings->listen.cert_file[0] != '\0') {
        certificates->for_clients = tls_context_for_clients(
            settings->listen.cert_file, settings->listen.key_file, settings->listen.client_ca_file);
        loaded = certificates->for_clients != nullptr;
    }
    if (has_tls_endpoint(&settings->upstream.url)) {
        certificates->for_upstream =
            tls_context_for_upstream(settings->upstream.ca_file, settings->upstream.server_name,
                                     settings->upstream.cert_file, settings->upstream.key_file);
        loaded &= certificates->for_upstream != nullptr;
    }
    if (!loaded)
        certificates_free(certificates);
    return loaded;
}

void certificates_free(struct certificates *certificates)
{
    tls_context_free(certificates->for_clients);
    tls_context_free(certificates->for_upstream);
}

struct generation *generation_new(struct settings *settings, struct certificates certificates,
                                  struct commons *commons, uint64_t serial)
{
    struct generation *generation = must(malloc(sizeof *generation));
    *generation = (struct generation){
        .settings = settings, .certificates = certificates, .serial = serial, .holders = 1};
    const struct endpoint_list *endpoints = &settings->upstream.url;
    for (size_t i = 0; i < endpoints->count; i++)
        generation->breakers[i] = gate_endpoint(commons->gate, endpoints->items[i].address.text);
    generation->routes = must(calloc(settings->route_count, sizeof *generation->routes));
    for (size_t i = 0; i < settings->route_count; i++) {
        const struct route *route = &settings->routes[i];
        generation->routes[i] =
            (struct bound_route){.name = route->name,
                                 .plan = {.gate = commons->gate,
                                          .policy = &route->policy,
                                          .endpoints = generation->breakers,
                                          .endpoint_count = (int)endpoints->count,
                                          .answer_times = gate_route(commons->gate, route->name)},
                                 .metrics = metrics_route(commons->metrics, route->name)};
    }
    return generation;
}

struct generation *generation_hold(struct generation *generation)
{
    generation->holders++;
    return generation;
}

void generation_release(struct generation *generation)
{
    if (--generation->holders > 0)
        return;
    certificates_free(&generation->certificates);
    settings_free(generation->settings);
    free(generation->routes);
    free(generation);
}
