/* The metrics' names and meanings, in Prometheus' text format. */
#ifndef RETRYD_REPORT_METRICS_PAGE_H
#define RETRYD_REPORT_METRICS_PAGE_H

#include "report/counts.h"
#include "report/metrics.h"

struct route_reading {
    struct text labels;
    struct counts *counts; /* nullptr: it has had no request */
};

/* Those of a route_reading, which each of its dozens of samples repeats. */
void metrics_page_add_route_labels(struct buffer *labels, const char *route, const char *upstream);

void metrics_page_add_routes(struct buffer *page, const struct route_reading *routes, size_t count);
void metrics_page_add_readings(struct buffer *page, const struct readings *readings);

#endif
