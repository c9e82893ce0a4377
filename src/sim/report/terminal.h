/* Reports for people at a terminal. */
#ifndef RETRYD_SIM_REPORT_TERMINAL_H
#define RETRYD_SIM_REPORT_TERMINAL_H

#include "sim/report/plot.h"
#include "sim/report/study.h"

constexpr int TERMINAL_BARS = 68;

void terminal_study(struct buffer *out, const struct study *study);
void terminal_plot(struct buffer *out, const struct plot *plot);

/* A user's text, without the control characters that a terminal would obey. */
void terminal_text(struct buffer *out, const char *text);

#endif
