/* Stacked bars along a time axis, a panel for each jitter: what a terminal and a page both draw. */
#ifndef RETRYD_SIM_REPORT_PLOT_H
#define RETRYD_SIM_REPORT_PLOT_H

#include "base/histogram.h"
#include "policy/policy.h"
#include "sim/engine/fault.h"
#include "sim/format.h"

constexpr int PLOT_BARS_MAX = 256;
constexpr int PLOT_LAYERS_MAX = 3;

struct study;

struct plot {
    char title[96];
    enum amount_unit unit;
    bool shared_scale; /* else each panel fills its own height */
    struct fault_list faults;
    duration bar_width;
    size_t bar_count;
    int layer_count, panel_count;
    struct layer {
        const char *name, *colour;
    } layers[PLOT_LAYERS_MAX];
    struct panel {
        enum jitter jitter;
        char note[96];
        double bars[PLOT_LAYERS_MAX][PLOT_BARS_MAX];
    } panels[JITTER_COUNT];
};

/* Each makes at most `most_bars` bars. */
void plot_load(struct plot *plot, const struct study *study, size_t most_bars);
void plot_outcomes(struct plot *plot, const struct study *study, size_t most_bars);

struct jitter_delays {
    enum jitter jitter;
    const struct histogram *histogram;
};

void plot_delays(struct plot *plot, const struct jitter_delays *each, int count, size_t most_bars);

bool plot_is_empty(const struct plot *plot);
double plot_height(const struct plot *plot, int panel, size_t bar);

/* The height of the tallest bar that a panel's scale must hold. */
double plot_top(const struct plot *plot, int panel);

static inline duration plot_span(const struct plot *plot)
{
    return plot->bar_width * (duration)plot->bar_count;
}

#endif
