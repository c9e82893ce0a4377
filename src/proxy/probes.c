#include "proxy/probes.h"

#include <stdlib.h>

#include "base/memory.h"

struct probe {
    struct worker *worker;
    struct lease *lease;
    struct breaker *endpoint;
    struct upstream *upstream;
    LIST_ENTRY(probe) link;
};

/* The connection is not pooled: a service that serves one at a time would be stuck on it. */
static void end_probe(struct probe *probe, bool connected)
{
    struct worker *worker = probe->worker;
    LIST_REMOVE(probe, link);
    upstream_close(probe->upstream);
    gate_probed(worker->commons->gate, probe->endpoint, connected, worker->loop.now);
    lease_release(probe->lease);
    free(probe);
    worker_follow_up(worker);
}

static void on_progress(void *owner)
{
    struct probe *probe = owner;
    const struct upstream *upstream = probe->upstream;
    /* A service that speaks TLS badly is there all the same, and requests should hear why. */
    bool has_spoken =
        upstream->fault >= FAULT_TLS_PROTOCOL && upstream->fault <= FAULT_TLS_REJECTED;
    if (upstream->state != UPSTREAM_CONNECTING)
        end_probe(probe, upstream->state == UPSTREAM_READY || has_spoken);
}

void probe_start(struct worker *worker, struct breaker *endpoint)
{
    struct destination *destination = nullptr;
    struct lease *lease = leases_find(&worker->leases, endpoint, &destination);
    if (lease == nullptr) { /* a reload has removed it */
        gate_probed(worker->commons->gate, endpoint, false, worker->loop.now);
        return;
    }
    struct probe *probe = must(malloc(sizeof *probe));
    *probe = (struct probe){.worker = worker, .lease = lease_hold(lease), .endpoint = endpoint};
    LIST_INSERT_HEAD(&worker->probes, probe, link);
    probe->upstream = upstream_connect(&destination->leased->pool, &destination->dialing,
                                       (struct waker){on_progress, probe});
    on_progress(probe);
}

void probes_cancel(struct worker *worker)
{
    struct probe *next = nullptr;
    for (struct probe *probe = LIST_FIRST(&worker->probes); probe != nullptr; probe = next) {
        next = LIST_NEXT(probe, link);
        end_probe(probe, false);
    }
}
