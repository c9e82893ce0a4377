#ifndef RETRYD_REPORT_METRICS_H
#define RETRYD_REPORT_METRICS_H

#include "base/buffer.h"
#include "policy/gate.h"
#include "report/record.h"

struct metrics;
struct route_metrics;

struct metrics *metrics_new(int workers);
void metrics_free(struct metrics *metrics);

/* The counters kept under the names of a route and its upstream, made on first use, so that they
 * outlive a reload. For the main thread, like metrics_write. */
struct route_metrics *metrics_route(struct metrics *metrics, const char *name,
                                    const char *upstream);

/* Each worker counts in a place of its own, with no lock. */
void metrics_count(struct route_metrics *route, int worker, const struct request_record *record);

struct endpoint_reading {
    const char *name, *upstream;
    enum breaker_state state;
};

struct upstream_reading {
    const char *name;
    double tokens_left;
    size_t waiting;
};

/* What the server reads off its other parts for a scrape. */
struct readings {
    const struct upstream_reading *upstreams;
    const struct endpoint_reading *endpoints;
    size_t upstream_count, endpoint_count;
    size_t client_connections, upstream_connections, bytes_held, max_buffered;
    size_t stale_certificates;
    uint64_t log_lines_dropped, reloads, failed_reloads, accept_pauses;
    bool draining;
};

/* In Prometheus' text format. */
void metrics_write(struct metrics *metrics, const struct readings *readings, struct buffer *page);

#endif
