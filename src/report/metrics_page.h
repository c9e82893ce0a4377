/* The metrics' names and meanings, in Prometheus' text format. */
#ifndef RETRYD_REPORT_METRICS_PAGE_H
#define RETRYD_REPORT_METRICS_PAGE_H

#include "report/counts.h"
#include "report/metrics.h"

struct route_reading {
    const char *name, *upstream;
    struct counts *counts; /* nullptr: it has had no request */
};

void metrics_page_add_routes(struct buffer *page, const struct route_reading *routes, size_t count);
void metrics_page_add_readings(struct buffer *page, const struct readings *readings);

#endif
