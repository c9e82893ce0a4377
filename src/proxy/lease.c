#include "proxy/lease.h"

#include <stdlib.h>

#include "base/memory.h"

struct lease *leases_find(struct leases *leases, const struct breaker *endpoint,
                          struct destination **destination)
{
    for (struct lease *lease = LIST_FIRST(leases); lease != nullptr;
         lease = LIST_NEXT(lease, link)) {
        for (size_t i = 0; i < lease->settings->upstream.url.count; i++) {
            if (lease->generation->breakers[i] == endpoint) {
                *destination = &lease->destinations[i];
                return lease;
            }
        }
    }
    return nullptr;
}

static struct destination describe(const struct generation *generation, size_t index)
{
    const struct settings *settings = generation->settings;
    const struct endpoint *endpoint = &settings->upstream.url.items[index];
    enum host_header host = settings->upstream.host_header;
    enum x_forwarded x_forwarded = settings->upstream.x_forwarded;
    return (struct destination){
        .dialing = {.timeout = settings->upstream.connect_timeout,
                    .tls = endpoint->tls ? generation->certificates.for_upstream : nullptr,
                    .trust = endpoint->tls ? generation->serial : 0},
        .endpoint = endpoint,
        .host = text_of(endpoint->authority),
        .replace_host = host == HOST_HEADER_AUTO ? endpoint->tls : host == HOST_HEADER_UPSTREAM,
        .x_forwarded =
            x_forwarded == X_FORWARDED_AUTO ? !endpoint->tls : x_forwarded == X_FORWARDED_ON};
}

struct lease *lease_new(struct leases *leases, struct generation *generation, struct loop *loop,
                        struct resolver *resolver, struct commons *commons)
{
    size_t count = generation->settings->upstream.url.count;
    struct lease *lease = must_zeroed(sizeof *lease + count * sizeof(struct destination));
    lease->generation = generation;
    lease->settings = generation->settings;
    for (size_t i = 0; i < count; i++) {
        struct destination *destination = &lease->destinations[i];
        *destination = describe(generation, i);
        struct destination *older = nullptr;
        if (leases_find(leases, generation->breakers[i], &older) != nullptr) {
            destination->leased = older->leased;
        } else {
            destination->leased = must_zeroed(sizeof *destination->leased);
            pool_open(&destination->leased->pool, loop, resolver, destination->endpoint,
                      &commons->upstreams);
        }
        destination->leased->leases++;
    }
    LIST_INSERT_HEAD(leases, lease, link);
    return lease_hold(lease);
}

void lease_release(struct lease *lease)
{
    if (--lease->holders > 0)
        return;
    for (size_t i = 0; i < lease->settings->upstream.url.count; i++) {
        struct leased_pool *leased = lease->destinations[i].leased;
        if (--leased->leases == 0) {
            pool_close(&leased->pool);
            free(leased);
        }
    }
    LIST_REMOVE(lease, link);
    generation_release(lease->generation);
    free(lease);
}
