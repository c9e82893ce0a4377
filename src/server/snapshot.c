#include "server/snapshot.h"

#include "base/memory.h"

static struct destination describe(const struct configuration *configuration, size_t url)
{
    const struct settings *settings = configuration->settings;
    const struct endpoint *endpoint = &settings->upstream.url.items[url];
    enum host_header host = settings->upstream.host_header;
    enum x_forwarded x_forwarded = settings->upstream.x_forwarded;
    const struct credentials *tls = &configuration->credentials.items[UPSTREAM_CREDENTIALS];
    return (struct destination){
        .dns = configuration->names.items[url],
        .target.url = *endpoint,
        .dial = {.timeout = settings->upstream.connect_timeout,
                 .tls = endpoint->tls ? tls->context : nullptr,
                 .trust = endpoint->tls ? tls->serial : 0},
        .replace_host = host == HOST_HEADER_AUTO ? endpoint->tls : host == HOST_HEADER_UPSTREAM,
        .x_forwarded =
            x_forwarded == X_FORWARDED_AUTO ? !endpoint->tls : x_forwarded == X_FORWARDED_ON};
}

/* By its address or, while it has none, by its URL. */
static char *name_of(const struct dial_target *target)
{
    if (target->address_count == 0 || target->url.address.kind == ADDRESS_UNIX)
        return must(strdup(target->url.address.text));
    struct buffer name = {};
    buffer_add(&name, target->url.tls ? TEXT("https://") : TEXT("http://"));
    socket_address_print(&target->addresses[0], &name);
    buffer_add(&name, TEXT("\0"));
    return name.data;
}

/* Two URLs may lead to one address. */
static void add_destination(struct routing *routing, struct destination destination,
                            struct gate *gate)
{
    destination.name = name_of(&destination.target);
    bool is_wanted = routing->destinations.count < ENDPOINTS_MAX;
    VECTOR_EACH(other, &routing->destinations)
        is_wanted &= strcmp(other->name, destination.name) != 0;
    if (!is_wanted) {
        free(destination.name);
        return;
    }
    destination.breaker = gate_endpoint(gate, destination.name);
    *VECTOR_ADD(&routing->destinations) = destination;
}

/* One for each address of the preferred family, each with some of the other family to fall back on.
 */
static void add_destinations(struct routing *routing, struct destination destination,
                             struct gate *gate)
{
    struct socket_addresses found = {};
    dns_name_addresses(destination.dns, &found);
    size_t preferred = 0;
    while (preferred < found.count &&
           found.items[preferred].any.sa_family == found.items[0].any.sa_family)
        preferred++;
    size_t others = found.count - preferred;
    if (preferred == 0)
        add_destination(routing, destination, gate);
    struct dial_target *target = &destination.target;
    for (size_t i = 0; i < preferred; i++) {
        target->addresses[0] = found.items[i];
        for (target->address_count = 1;
             target->address_count <= others && target->address_count < DIAL_ADDRESSES_MOST;
             target->address_count++)
            target->addresses[target->address_count] =
                found.items[preferred + (i + target->address_count - 1) % others];
        add_destination(routing, destination, gate);
    }
    VECTOR_FREE(&found);
}

static void bind_routes(struct snapshot *snapshot, const struct shared *shared)
{
    struct routing *routing = &snapshot->routing;
    const struct settings *settings = routing->settings;
    routing->routes = must(calloc(settings->route_count, sizeof *routing->routes));
    for (size_t i = 0; i < settings->route_count; i++) {
        const struct route *route = &settings->routes[i];
        routing->routes[i] =
            (struct bound_route){.name = route->name,
                                 .plan = {.gate = shared->gate,
                                          .policy = &route->policy,
                                          .endpoints = snapshot->breakers,
                                          .endpoint_count = (int)routing->destinations.count,
                                          .answer_times = gate_route(shared->gate, route->name)},
                                 .upstream = &routing->upstream,
                                 .metrics = metrics_route(shared->metrics, route->name)};
    }
    routing->upstream = (struct upstream){routing->routes[0].plan, routing->destinations.items};
}

static void release_routing(struct routing *routing)
{
    snapshot_release(CONTAINER_OF(routing, struct snapshot, routing));
}

struct snapshot *snapshot_new(struct configuration *configuration, const struct shared *shared)
{
    struct snapshot *snapshot = must(malloc(sizeof *snapshot));
    *snapshot = (struct snapshot){
        .routing = {.settings = configuration->settings, .release = release_routing},
        .configuration = configuration_hold(configuration),
        .holders = 1};
    struct routing *routing = &snapshot->routing;
    for (size_t url = 0; url < configuration->names.count; url++)
        add_destinations(routing, describe(configuration, url), shared->gate);
    snapshot->breakers = must(calloc(routing->destinations.count + 1, sizeof(struct breaker *)));
    for (size_t i = 0; i < routing->destinations.count; i++)
        snapshot->breakers[i] = routing->destinations.items[i].breaker;
    bind_routes(snapshot, shared);
    return snapshot;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    snapshot->holders++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (--snapshot->holders > 0)
        return;
    struct routing *routing = &snapshot->routing;
    VECTOR_EACH(destination, &routing->destinations) {
        gate_endpoint_release(routing->upstream.plan.gate, destination->breaker);
        free(destination->name);
    }
    VECTOR_FREE(&routing->destinations);
    configuration_release(snapshot->configuration);
    free(routing->routes);
    free(snapshot->breakers);
    free(snapshot);
}
