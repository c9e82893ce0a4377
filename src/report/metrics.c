#include "report/metrics.h"

#include <search.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report/metrics_page.h"

struct route_metrics {
    char *name, *upstream;
    struct buffer labels;
    struct route_metrics *next;
    /* Each is made by its worker at the first request, so that an idle route costs little. */
    struct counts *_Atomic by_worker[];
};

struct metrics {
    int workers;
    struct route_metrics *first, **end;
    size_t route_count;
    void *by_name; /* a tsearch tree */
};

struct metrics *metrics_new(int workers)
{
    struct metrics *metrics = must_zeroed(sizeof *metrics);
    metrics->workers = workers;
    metrics->end = &metrics->first;
    return metrics;
}

static int compare_names(const void *a, const void *b)
{
    const struct route_metrics *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : strcmp(first->upstream, second->upstream);
}

void metrics_free(struct metrics *metrics)
{
    if (metrics == nullptr)
        return;
    while (metrics->first != nullptr) {
        struct route_metrics *route = metrics->first;
        metrics->first = route->next;
        tdelete(route, &metrics->by_name, compare_names);
        for (int i = 0; i < metrics->workers; i++)
            counts_free(route->by_worker[i]);
        free(route->name);
        free(route->upstream);
        buffer_free(&route->labels);
        free(route);
    }
    free(metrics);
}

struct route_metrics *metrics_route(struct metrics *metrics, const char *name, const char *upstream)
{
    struct route_metrics wanted = {.name = (char *)name, .upstream = (char *)upstream};
    struct route_metrics **known = tfind(&wanted, &metrics->by_name, compare_names);
    if (known != nullptr)
        return *known;
    struct route_metrics *route =
        must_zeroed(sizeof *route + (size_t)metrics->workers * sizeof(struct counts *));
    route->name = must(strdup(name));
    route->upstream = must(strdup(upstream));
    metrics_page_add_route_labels(&route->labels, name, upstream);
    must(tsearch(route, &metrics->by_name, compare_names));
    *metrics->end = route;
    metrics->end = &route->next;
    metrics->route_count++;
    return route;
}

/* Not inlined, so that its cost can be measured. */
[[gnu::noinline]] void metrics_count(struct route_metrics *route, int worker,
                                     const struct request_record *record)
{
    struct counts *counts = atomic_load_explicit(&route->by_worker[worker], memory_order_relaxed);
    if (counts == nullptr) {
        counts = must_zeroed(sizeof *counts);
        route->by_worker[worker] = counts;
    }
    counts_add_request(counts, record);
}

/* nullptr for a route that has had no request, unless it is the first. */
static struct counts *sum_of_workers(const struct metrics *metrics,
                                     const struct route_metrics *route)
{
    struct counts *sum = route == metrics->first ? must_zeroed(sizeof *sum) : nullptr;
    for (int i = 0; i < metrics->workers; i++) {
        const struct counts *counts = route->by_worker[i];
        if (counts == nullptr)
            continue;
        if (sum == nullptr)
            sum = must_zeroed(sizeof *sum);
        counts_merge(sum, counts);
    }
    return sum;
}

void metrics_write(struct metrics *metrics, const struct readings *readings, struct buffer *page)
{
    struct route_reading *routes = must_zeroed((metrics->route_count + 1) * sizeof *routes);
    size_t count = 0;
    for (const struct route_metrics *route = metrics->first; route != nullptr;
         route = route->next) {
        routes[count++] =
            (struct route_reading){buffer_text(&route->labels), sum_of_workers(metrics, route)};
    }
    metrics_page_add_routes(page, routes, count);
    metrics_page_add_readings(page, readings);
    for (size_t i = 0; i < count; i++)
        counts_free(routes[i].counts);
    free(routes);
}
