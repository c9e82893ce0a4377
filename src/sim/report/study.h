/* One scenario played with one jitter or with each, and the figures that came of it. */
#ifndef RETRYD_SIM_REPORT_STUDY_H
#define RETRYD_SIM_REPORT_STUDY_H

#include "sim/engine/engine.h"
#include "sim/format.h"

enum figure {
#define FIGURE(constant, key, unit, label) FIGURE_##constant,
#include "sim/report/figures.def"
#undef FIGURE
    FIGURE_COUNT
};

struct figure_name {
    const char *key, *label;
    enum amount_unit unit;
};

extern const struct figure_name FIGURES[FIGURE_COUNT];

struct run {
    enum jitter jitter;
    struct run_stats stats;
    double figures[FIGURE_COUNT]; /* means over the trials; NAN: the scenario has no such figure */
    double stops[STOP_REASON_COUNT];
};

struct study {
    const char *name;
    struct setup setup;
    int run_count;
    struct run runs[JITTER_COUNT];
};

/* Says how much is done, from 0 to 1. */
typedef void study_progress(void *context, double done);

/* Fills in a study that has only its name and setup. False, after a message, if it is too large. */
bool study_play(struct study *study, bool compare, study_progress *progress, void *context);

/* A stop reason's word; STOP_NONE stands for errors that are not in `statuses`. */
const char *study_stop_word(enum stop_reason reason);

/* Whether a table for people has a row for it. */
bool study_shows_figure(const struct study *study, enum figure figure);
bool study_shows_stop(const struct study *study, enum stop_reason reason);

#endif
