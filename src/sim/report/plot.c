#include "sim/report/plot.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "sim/report/study.h"

/* These stay apart under the common kinds of colour blindness. */
#define BLUE "#3b7dd8"
#define ORANGE "#ee8a1d"
#define PALE "#c3cedb"
#define GREEN "#14a37f"
#define RED "#c9304b"

/* Returns how many bins make a bar. */
static size_t lay_out_time(struct plot *plot, const struct study *study, size_t most_bars)
{
    size_t bins = 1;
    for (int i = 0; i < study->run_count; i++) {
        plot->panels[i].jitter = study->runs[i].jitter;
        if (study->runs[i].stats.timeline.used > bins)
            bins = study->runs[i].stats.timeline.used;
    }
    size_t group = (bins + most_bars - 1) / most_bars;
    plot->bar_count = (bins + group - 1) / group;
    plot->bar_width = (duration)group * timeline_width(&study->runs[0].stats.timeline);
    plot->panel_count = study->run_count;
    plot->faults = study->setup.scenario->faults;
    plot->shared_scale = true;
    return group;
}

static void note_figures(struct panel *panel, const struct run *run, enum figure first,
                         enum figure second)
{
    (void)snprintf(panel->note, sizeof panel->note, "%s: %s · %s: %s", FIGURES[first].label,
                   format_amount(FIGURES[first].unit, run->figures[first]).text,
                   FIGURES[second].label,
                   format_amount(FIGURES[second].unit, run->figures[second]).text);
}

/* A bar shows its busiest bin, since a mean would hide the very spikes that matter. */
void plot_load(struct plot *plot, const struct study *study, size_t most_bars)
{
    *plot = (struct plot){.layer_count = 2,
                          .layers = {{"first attempts", BLUE}, {"retries and hedges", ORANGE}}};
    size_t group = lay_out_time(plot, study, most_bars);
    (void)snprintf(plot->title, sizeof plot->title, "Attempts that reach the service, per %s%s",
                   format_time(plot->bar_width / (duration)group).text,
                   group > 1 ? " (each bar's busiest)" : "");
    for (int i = 0; i < study->run_count; i++) {
        const struct run_stats *stats = &study->runs[i].stats;
        note_figures(&plot->panels[i], &study->runs[i], FIGURE_RETRY_PEAK, FIGURE_ATTEMPTS);
        for (size_t bin = 0; bin < stats->timeline.used; bin++) {
            double first = (double)stats->timeline.bins[bin][SERIES_FIRST_ATTEMPTS] / stats->trials;
            double retries = (double)stats->timeline.bins[bin][SERIES_RETRIES] / stats->trials;
            if (first + retries > plot_height(plot, i, bin / group)) {
                plot->panels[i].bars[0][bin / group] = first;
                plot->panels[i].bars[1][bin / group] = retries;
            }
        }
    }
}

void plot_outcomes(struct plot *plot, const struct study *study, size_t most_bars)
{
    static const enum series SERIES[] = {SERIES_FAILED, SERIES_SAVED, SERIES_SUCCEEDED};
    *plot = (struct plot){.layer_count = 3,
                          .layers = {{"failed", RED}, {"saved", GREEN}, {"untroubled", PALE}}};
    size_t group = lay_out_time(plot, study, most_bars);
    (void)snprintf(plot->title, sizeof plot->title, "Answers to clients, per %s",
                   format_time(plot->bar_width).text);
    for (int i = 0; i < study->run_count; i++) {
        const struct run_stats *stats = &study->runs[i].stats;
        note_figures(&plot->panels[i], &study->runs[i], FIGURE_FAILED, FIGURE_P99);
        for (size_t bin = 0; bin < stats->timeline.used; bin++)
            for (int layer = 0; layer < (int)COUNT_OF(SERIES); layer++)
                plot->panels[i].bars[layer][bin / group] +=
                    (double)stats->timeline.bins[bin][SERIES[layer]] / stats->trials;
    }
}

void plot_delays(struct plot *plot, const struct jitter_delays *each, int count, size_t most_bars)
{
    *plot = (struct plot){
        .unit = UNIT_SHARE, .panel_count = count, .layer_count = 1, .layers = {{"delays", ORANGE}}};
    duration longest = MILLISECOND;
    for (int i = 0; i < count; i++)
        longest = greatest(longest, each[i].histogram->greatest);
    plot->bar_width = llround(format_round_up((double)longest / (double)most_bars));
    plot->bar_count = (size_t)((longest + plot->bar_width - 1) / plot->bar_width);
    (void)snprintf(plot->title, sizeof plot->title, "Share of the delays before a retry, per %s",
                   format_time(plot->bar_width).text);
    for (int i = 0; i < count; i++) {
        plot->panels[i].jitter = each[i].jitter;
        (void)snprintf(plot->panels[i].note, sizeof plot->panels[i].note, "median: %s · p99: %s",
                       format_time(histogram_quantile(each[i].histogram, 0.5)).text,
                       format_time(histogram_quantile(each[i].histogram, 0.99)).text);
        histogram_bars(each[i].histogram, plot_span(plot), plot->panels[i].bars[0],
                       plot->bar_count);
    }
}

double plot_height(const struct plot *plot, int panel, size_t bar)
{
    double height = 0;
    for (int layer = 0; layer < plot->layer_count; layer++)
        height += plot->panels[panel].bars[layer][bar];
    return height;
}

double plot_top(const struct plot *plot, int panel)
{
    double top = 0;
    for (int i = 0; i < plot->panel_count; i++)
        for (size_t bar = 0; bar < plot->bar_count && (plot->shared_scale || i == panel); bar++)
            top = fmax(top, plot_height(plot, i, bar));
    return top;
}

bool plot_is_empty(const struct plot *plot)
{
    for (int panel = 0; panel < plot->panel_count; panel++)
        if (plot_top(plot, panel) > 0)
            return false;
    return true;
}
