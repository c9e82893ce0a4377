#ifndef RETRYD_SIM_REPORT_SVG_H
#define RETRYD_SIM_REPORT_SVG_H

#include "sim/report/plot.h"

/* One <svg> element on lines of its own. It needs nothing from the page, so it can be cut out and
 * saved as a picture. */
void svg_plot(struct buffer *out, const struct plot *plot);

#endif
