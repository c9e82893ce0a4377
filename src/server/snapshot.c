#include "server/snapshot.h"

#include "base/memory.h"

static struct destination describe(const struct upstream *upstream, const struct endpoint *endpoint,
                                   struct dns_name *name, const struct credentials *tls)
{
    enum host_header host = upstream->rules->host_header;
    enum x_forwarded x_forwarded = upstream->rules->x_forwarded;
    return (struct destination){
        .upstream = upstream,
        .dns = name,
        .target.url = *endpoint,
        .dial = {.timeout = upstream->rules->connect_timeout,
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

/* Two URLs may lead to one address. Those before this one gave the upstream `earlier` endpoints. */
static void add_destination(struct routing *routing, struct upstream *upstream,
                            const struct destination *destination, size_t earlier)
{
    if (upstream->plan.endpoint_count == ENDPOINTS_MAX)
        return;
    char *name = name_of(&destination->target);
    size_t first = routing->destinations.count - (size_t)upstream->plan.endpoint_count;
    for (size_t i = first; i < first + earlier; i++) {
        if (strcmp(routing->destinations.items[i].name, name) == 0) {
            free(name);
            return;
        }
    }
    struct destination *added = VECTOR_ADD(&routing->destinations);
    *added = *destination;
    added->name = name;
    added->breaker = gate_endpoint(upstream->plan.gate, name);
    upstream->plan.endpoint_count++;
}

/* One for each address of the preferred family, each with some of the other family to fall back on.
 */
static void add_destinations(struct routing *routing, struct upstream *upstream,
                             struct destination destination)
{
    struct socket_addresses found = {};
    dns_name_addresses(destination.dns, &found);
    size_t earlier = (size_t)upstream->plan.endpoint_count;
    size_t preferred = 0;
    while (preferred < found.count &&
           found.items[preferred].any.sa_family == found.items[0].any.sa_family)
        preferred++;
    size_t others = found.count - preferred;
    if (preferred == 0)
        add_destination(routing, upstream, &destination, earlier);
    struct dial_target *target = &destination.target;
    for (size_t i = 0; i < preferred; i++) {
        target->addresses[0] = found.items[i];
        for (target->address_count = 1;
             target->address_count <= others && target->address_count < DIAL_ADDRESSES_MOST;
             target->address_count++)
            target->addresses[target->address_count] =
                found.items[preferred + (i + target->address_count - 1) % others];
        add_destination(routing, upstream, &destination, earlier);
    }
    VECTOR_FREE(&found);
}

/* `chosen` has the state of each of the settings' upstreams. */
static void add_upstreams(struct snapshot *snapshot, struct upstream_states *states,
                          struct upstream_state *const *chosen)
{
    struct routing *routing = &snapshot->routing;
    const struct configuration *configuration = snapshot->configuration;
    const struct settings *settings = routing->settings;
    routing->upstream_count = states->all.count;
    routing->upstreams = must_zeroed(states->all.count * sizeof *routing->upstreams);
    struct dns_name **names = configuration->names.items;
    size_t in_use = 0;
    for (size_t i = 0; i < settings->upstream_count; i++) {
        struct upstream_state *state = chosen[i];
        const struct upstream_rules *rules = &settings->upstreams[i].upstream;
        const struct credentials *tls =
            &configuration->credentials.items[configuration->upstream_credentials.items[i]];
        struct upstream *upstream = &routing->upstreams[state->number];
        *upstream = (struct upstream){
            .state = state,
            .rules = rules,
            .plan = {.gate = state->gate,
                     .policy = &settings->routes[0].policy,
                     .answer_times = gate_route(state->gate, settings->routes[0].name)}};
        for (size_t url = 0; url < rules->url.count; url++)
            add_destinations(routing, upstream,
                             describe(upstream, &rules->url.items[url], *names++, tls));
        in_use += rules->url.count > 0;
    }
    routing->bulkhead = in_use > 1 ? &states->bulkhead : nullptr;
}

/* Only now do the destinations stay where they are. */
static void bind_destinations(struct snapshot *snapshot)
{
    struct routing *routing = &snapshot->routing;
    snapshot->breakers = must(calloc(routing->destinations.count + 1, sizeof(struct breaker *)));
    for (size_t i = routing->destinations.count; i-- > 0;) {
        const struct destination *destination = &routing->destinations.items[i];
        struct upstream *upstream = &routing->upstreams[destination->upstream->state->number];
        snapshot->breakers[i] = destination->breaker;
        upstream->destinations = destination;
        upstream->plan.endpoints = &snapshot->breakers[i];
    }
}

static void bind_routes(struct routing *routing, struct metrics *metrics,
                        struct upstream_state *const *chosen)
{
    const struct settings *settings = routing->settings;
    routing->routes = must(calloc(settings->route_count, sizeof *routing->routes));
    for (size_t i = 0; i < settings->route_count; i++) {
        const struct route *route = &settings->routes[i];
        const struct upstream_state *state = chosen[route->upstream];
        const struct upstream *upstream = &routing->upstreams[state->number];
        struct plan plan = upstream->plan;
        plan.policy = &route->policy;
        plan.answer_times = gate_route(state->gate, route->name);
        routing->routes[i] = (struct bound_route){route->name, route->idle_timeout, plan, upstream,
                                                  metrics_route(metrics, route->name, state->name)};
    }
}

static void release_routing(struct routing *routing)
{
    snapshot_release(CONTAINER_OF(routing, struct snapshot, routing));
}

struct snapshot *snapshot_new(struct configuration *configuration, struct shared *shared)
{
    struct snapshot *snapshot = must(malloc(sizeof *snapshot));
    *snapshot = (struct snapshot){
        .routing = {.settings = configuration->settings, .release = release_routing},
        .configuration = configuration_hold(configuration),
        .holders = 1};
    const struct settings *settings = configuration->settings;
    struct upstream_state **chosen =
        must(calloc(settings->upstream_count, sizeof(struct upstream_state *)));
    for (size_t i = 0; i < settings->upstream_count; i++)
        chosen[i] = upstream_state_for(&shared->upstreams, &settings->upstreams[i]);
    add_upstreams(snapshot, &shared->upstreams, chosen);
    bind_destinations(snapshot);
    bind_routes(&snapshot->routing, shared->metrics, chosen);
    free(chosen);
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
        gate_endpoint_release(destination->upstream->plan.gate, destination->breaker);
        free(destination->name);
    }
    VECTOR_FREE(&routing->destinations);
    configuration_release(snapshot->configuration);
    free(routing->routes);
    free(routing->upstreams);
    free(snapshot->breakers);
    free(snapshot);
}
