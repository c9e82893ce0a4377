/* One worker's hold on a routing, with its pools for the destinations. Requests count themselves
 * here, which needs no atomics. */
#ifndef RETRYD_PROXY_VIEW_H
#define RETRYD_PROXY_VIEW_H

#include "proxy/routing.h"
#include "wire/service.h"

/* An endpoint's connections. They outlive a reload that keeps the endpoint. */
struct pools {
    const struct breaker *key;
    size_t views;
    struct dial_target target;
    struct service_pool *by_protocol[PROTOCOL_COUNT];
};

struct views {
    LIST_HEAD(, view) all; /* the newest first */
    void *pools;           /* a tsearch tree */
    struct pool_context pool_context;
};

struct view {
    struct routing *routing;
    struct views *views;
    size_t holders;
    LIST_ENTRY(view) link;
    struct pools *pools[]; /* by destination; each is made at first use */
};

/* Takes over one hold on the routing. The caller is the view's first holder. */
struct view *view_new(struct views *views, struct routing *routing);
void view_release(struct view *view);

static inline struct view *view_hold(struct view *view)
{
    view->holders++;
    return view;
}

struct pools *view_pools(struct view *view, const struct destination *destination);

/* Of the newest view that has the endpoint; nullptr if none has. */
const struct destination *views_find(struct views *views, const struct upstream_state *state,
                                     const struct breaker *endpoint, struct view **view);

void views_yield(struct views *views, const void *key);
void views_close_idle(struct views *views);

#endif
