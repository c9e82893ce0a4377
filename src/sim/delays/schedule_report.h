/* A route's schedules, one for each jitter that is shown, as text, JSON or CSV. */
#ifndef RETRYD_SIM_DELAYS_SCHEDULE_REPORT_H
#define RETRYD_SIM_DELAYS_SCHEDULE_REPORT_H

#include "base/buffer.h"
#include "sim/delays/schedule.h"

struct route_schedules {
    const char *route, *upstream;
    struct schedule *each[JITTER_COUNT];
    int count;
};

void schedule_report_text(struct buffer *out, const struct route_schedules *schedules);

/* Objects with commas between them, for the caller's array. */
void schedule_report_json(struct buffer *out, const struct route_schedules *schedules);

void schedule_report_csv_head(struct buffer *out);
void schedule_report_csv(struct buffer *out, const struct route_schedules *schedules);

#endif
