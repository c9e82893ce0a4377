/* One worker's hold on a generation, with a pool for each endpoint. Exchanges count themselves
 * here, which needs no atomics. */
#ifndef RETRYD_PROXY_LEASE_H
#define RETRYD_PROXY_LEASE_H

#include "net/upstream.h"
#include "proxy/generation.h"

/* A pool outlives a reload that keeps its endpoint, with its connections and known addresses. */
struct leased_pool {
    struct pool pool;
    size_t leases;
};

struct destination {
    struct leased_pool *leased;
    struct dialing dialing;
    const struct endpoint *endpoint;
    struct text host;
    bool replace_host, x_forwarded;
};

struct lease {
    struct generation *generation;
    const struct settings *settings;
    size_t holders;
    LIST_ENTRY(lease) link;
    struct destination destinations[];
};

LIST_HEAD(leases, lease);

/* Takes over one hold on the generation, and goes to the front of `leases`. */
struct lease *lease_new(struct leases *leases, struct generation *generation, struct loop *loop,
                        struct resolver *resolver, struct commons *commons);
void lease_release(struct lease *lease);

static inline struct lease *lease_hold(struct lease *lease)
{
    lease->holders++;
    return lease;
}

/* The newest lease that has the endpoint, or nullptr. */
struct lease *leases_find(struct leases *leases, const struct breaker *endpoint,
                          struct destination **destination);

#endif
