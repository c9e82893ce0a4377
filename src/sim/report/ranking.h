/* Which jitter did best, and on what. */
#ifndef RETRYD_SIM_REPORT_RANKING_H
#define RETRYD_SIM_REPORT_RANKING_H

#include "sim/report/study.h"

/* Sets of runs have a bit for each, by its index in the study. */
struct ranking {
    unsigned best[FIGURE_COUNT]; /* empty if the figure is not judged, or if all are level on it */
    unsigned overall;            /* empty if all are level */
};

struct ranking ranking_of(const struct study *study);

/* Such as "Best overall: full." */
void ranking_headline(const struct study *study, const struct ranking *ranking, struct buffer *out);

/* Such as "Fewest attempts: full (795) and equal (811), against 1850 with none." Only for a figure
 * whose set is not empty. */
void ranking_finding(const struct study *study, const struct ranking *ranking, enum figure figure,
                     struct buffer *out);

#endif
