#ifndef RETRYD_SIM_REPORT_PAGE_H
#define RETRYD_SIM_REPORT_PAGE_H

#include "sim/report/study.h"

/* One HTML page, which loads nothing and runs nothing. */
void page_write(struct buffer *out, const struct study *study);

#endif
