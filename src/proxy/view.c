#include "proxy/view.h"

#include <search.h>

#include "base/memory.h"
#include "wire/http1/pool.h"
#include "wire/http2/pool.h"

/* The tree holds pointers to the keys, which are the first members. */
static int compare_keys(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)*(const void *const *)a,
              second = (uintptr_t)*(const void *const *)b;
    return (first > second) - (first < second);
}

static struct pools *find_pools(const struct views *views, const void *key)
{
    struct pools **found = tfind(&key, &views->pools, compare_keys);
    return found != nullptr ? *found : nullptr;
}

static struct pools *new_pools(struct views *views, const struct destination *destination)
{
    struct pools *pools = must_zeroed(sizeof *pools);
    pools->key = destination->breaker;
    pools->target = destination->target;
    pools->by_protocol[PROTOCOL_HTTP1] =
        http1_pool_new(&views->pool_context, &pools->target, pools->key);
    pools->by_protocol[PROTOCOL_HTTP2] =
        http2_pool_new(&views->pool_context, &pools->target, pools->key);
    must(tsearch(pools, &views->pools, compare_keys));
    return pools;
}

static void release_pools(struct views *views, struct pools *pools)
{
    if (pools == nullptr || --pools->views > 0)
        return;
    tdelete(pools, &views->pools, compare_keys);
    for (int i = 0; i < PROTOCOL_COUNT; i++)
        pools->by_protocol[i]->ops->free(pools->by_protocol[i]);
    free(pools);
}

struct view *view_new(struct views *views, struct routing *routing)
{
    size_t count = routing->destinations.count;
    struct view *view = must_zeroed(sizeof *view + count * sizeof(struct pools *));
    view->routing = routing;
    view->views = views;
    for (size_t i = 0; i < count; i++) {
        const struct destination *destination = &routing->destinations.items[i];
        struct pools *pools = view->pools[i] = find_pools(views, destination->breaker);
        if (pools == nullptr)
            continue;
        size_t last_good = pools->target.last_good;
        pools->target = destination->target;
        pools->target.last_good = last_good;
        pools->views++;
    }
    LIST_INSERT_HEAD(&views->all, view, link);
    return view_hold(view);
}

void view_release(struct view *view)
{
    if (--view->holders > 0)
        return;
    for (size_t i = 0; i < view->routing->destinations.count; i++)
        release_pools(view->views, view->pools[i]);
    LIST_REMOVE(view, link);
    view->routing->release(view->routing);
    free(view);
}

struct pools *view_pools(struct view *view, const struct destination *destination)
{
    struct pools **pools = &view->pools[destination - view->routing->destinations.items];
    if (*pools == nullptr) {
        *pools = find_pools(view->views, destination->breaker);
        if (*pools == nullptr)
            *pools = new_pools(view->views, destination);
        (*pools)->views++;
    }
    return *pools;
}

const struct destination *views_find(struct views *views, const struct upstream_state *state,
                                     const struct breaker *endpoint, struct view **view)
{
    for (*view = LIST_FIRST(&views->all); *view != nullptr; *view = LIST_NEXT(*view, link)) {
        const struct upstream *upstream = routing_upstream((*view)->routing, state);
        int index = upstream != nullptr ? plan_index_of(&upstream->plan, endpoint) : NO_ENDPOINT;
        if (index != NO_ENDPOINT)
            return &upstream->destinations[index];
    }
    return nullptr;
}

void views_yield(struct views *views, const void *key)
{
    struct pools *pools = find_pools(views, key);
    for (int i = 0; pools != nullptr && i < PROTOCOL_COUNT; i++)
        if (pools->by_protocol[i]->ops->yield != nullptr)
            pools->by_protocol[i]->ops->yield(pools->by_protocol[i]);
}

static void close_idle_of(const void *node, VISIT visit, int)
{
    const struct pools *pools = *(struct pools *const *)node;
    for (int i = 0; (visit == postorder || visit == leaf) && i < PROTOCOL_COUNT; i++)
        pools->by_protocol[i]->ops->close_idle(pools->by_protocol[i]);
}

void views_close_idle(struct views *views)
{
    twalk(views->pools, close_idle_of);
}
