/* A study for programs. */
#ifndef RETRYD_SIM_REPORT_EXPORT_H
#define RETRYD_SIM_REPORT_EXPORT_H

#include "sim/report/study.h"

void export_json(struct buffer *out, const struct study *study);

/* A row for each run. */
void export_csv(struct buffer *out, const struct study *study);

#endif
