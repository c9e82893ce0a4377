#include "server/probes.h"

#include "base/memory.h"

struct probe {
    struct proxy *proxy;
    struct view *view;
    const struct destination *destination;
    struct dial dial;
    struct timer timer;
    LIST_ENTRY(probe) link;
};

/* The connection is not pooled: a service that serves one at a time would be stuck on it. */
static void end_probe(struct probe *probe, bool is_there)
{
    LIST_REMOVE(probe, link);
    dial_close(&probe->dial);
    timer_close(&probe->timer);
    if (!is_there)
        dns_name_doubt(probe->destination->dns);
    struct upstream_state *upstream = probe->destination->upstream->state;
    gate_probed(upstream->gate, probe->destination->breaker, is_there, probe->proxy->loop->now);
    proxy_watch_gate(probe->proxy, upstream);
    view_release(probe->view);
    free(probe);
}

static void advance(void *owner)
{
    struct probe *probe = owner;
    struct dial *dial = &probe->dial;
    dial_advance(dial);
    if (dial->state == DIAL_PENDING) {
        dial_rest(dial);
        timer_wake_by(&probe->timer, dial->limit);
        return;
    }
    if (dial->fault == FAULT_NO_RESOURCES)
        views_close_idle(&probe->proxy->views);
    /* A service that speaks TLS badly is there all the same, and requests should hear why. */
    bool has_spoken = dial->fault >= FAULT_TLS_PROTOCOL && dial->fault <= FAULT_WRONG_PROTOCOL;
    end_probe(probe, dial->state == DIAL_CONNECTED || has_spoken);
}

void probe_start(struct probes *probes, struct proxy *proxy, struct upstream_state *upstream,
                 struct breaker *endpoint)
{
    struct view *view = nullptr;
    const struct destination *destination = views_find(&proxy->views, upstream, endpoint, &view);
    if (destination == nullptr) { /* a reload has removed it */
        gate_probed(upstream->gate, endpoint, false, proxy->loop->now);
        return;
    }
    struct probe *probe = must(malloc(sizeof *probe));
    struct waker waker = {advance, probe};
    *probe = (struct probe){.proxy = proxy, .view = view_hold(view), .destination = destination};
    LIST_INSERT_HEAD(probes, probe, link);
    timer_open(&probe->timer, proxy->loop, waker);
    dial_start(&probe->dial, proxy->loop, &view_pools(view, destination)->target,
               &destination->dial, waker);
    advance(probe);
}

void probes_cancel(struct probes *probes)
{
    struct probe *next = nullptr;
    for (struct probe *probe = LIST_FIRST(probes); probe != nullptr; probe = next) {
        next = LIST_NEXT(probe, link);
        end_probe(probe, false);
    }
}
