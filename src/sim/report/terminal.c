#include "sim/report/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "sim/jitter.h"
#include "sim/report/ranking.h"

static constexpr int LABEL_WIDTH = 26;
static constexpr int CELL_WIDTH = 13;
static constexpr int AXIS_WIDTH = 8;
static constexpr int TICK_SPACING = 10;
static constexpr int EIGHTHS = 8;
static constexpr int ROWS_ALONE = 6;
static constexpr int ROWS_COMPARED = 3;

void terminal_text(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++)
        buffer_add(out, iscntrl((unsigned char)*text) ? TEXT(" ") : (struct text){text, 1});
}

static void end_line(struct buffer *out)
{
    while (out->length > 0 && out->data[out->length - 1] == ' ')
        out->length--;
    buffer_add(out, TEXT("\n"));
}

static void draw_panel(struct buffer *out, const struct plot *plot, int panel)
{
    static const char *const BLOCKS[EIGHTHS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int rows = plot->panel_count == 1 ? ROWS_ALONE : ROWS_COMPARED;
    double top = plot_top(plot, panel);
    if (plot->panel_count > 1)
        buffer_printf(out, "%s\n", jitter_word(plot->panels[panel].jitter));
    for (int64_t row = rows - 1; row >= 0; row--) {
        bool is_top = row == rows - 1;
        buffer_printf(out, "%*s %s", AXIS_WIDTH, is_top ? format_amount(plot->unit, top).text : "",
                      is_top ? "┤" : "│");
        for (size_t bar = 0; bar < plot->bar_count && top > 0; bar++) {
            double height = plot_height(plot, panel, bar);
            int64_t filled = greatest(llround(height / top * rows * EIGHTHS), height > 0);
            buffer_add(out, text_of(BLOCKS[least(greatest(filled - row * EIGHTHS, 0), EIGHTHS)]));
        }
        end_line(out);
    }
}

static bool is_faulty(const struct plot *plot, size_t bar)
{
    instant middle = (duration)bar * plot->bar_width + plot->bar_width / 2;
    for (size_t i = 0; i < plot->faults.count; i++) {
        const struct service_fault *fault = &plot->faults.items[i];
        if (fault_covers(fault, middle) || (size_t)(fault->at / plot->bar_width) == bar)
            return true;
    }
    return false;
}

static void draw_axis(struct buffer *out, const struct plot *plot)
{
    buffer_printf(out, "%*s └", AXIS_WIDTH, "");
    for (size_t bar = 0; bar < plot->bar_count; bar++)
        buffer_add(out, text_of(is_faulty(plot, bar) ? "═" : "─"));
    buffer_printf(out, "\n%*s  ", AXIS_WIDTH, "");
    duration step = llround(format_round_up((double)plot->bar_width * TICK_SPACING * 0.7));
    size_t first_column = out->length;
    for (instant at = 0; at <= plot_span(plot); at += step) {
        int gap = (int)(at / plot->bar_width) - (int)(out->length - first_column);
        buffer_printf(out, "%*s%s", gap, "", at == 0 ? "0" : format_time(at).text);
    }
    end_line(out);
}

void terminal_plot(struct buffer *out, const struct plot *plot)
{
    buffer_printf(out, "%s%s\n", plot->title, plot->faults.count > 0 ? "; ═ faults" : "");
    for (int panel = 0; panel < plot->panel_count; panel++)
        draw_panel(out, plot, panel);
    draw_axis(out, plot);
}

static void print_heading(struct buffer *out, const struct study *study)
{
    const struct scenario *scenario = study->setup.scenario;
    terminal_text(out, study->name);
    buffer_printf(out, " (seed %" PRIu64, study->setup.seed);
    if (scenario->trials > 1)
        buffer_printf(out, ", means of %d trials", scenario->trials);
    buffer_add(out, TEXT(")\n"));
    terminal_text(out, scenario->description);
    buffer_add(out, text_of(scenario->description[0] != '\0' ? "\n" : ""));
    scenario_summarize(scenario, out);
    buffer_add(out, TEXT("\n\n"));
}

static void print_stops(struct buffer *out, const struct study *study)
{
    for (enum stop_reason reason = 0; reason < STOP_REASON_COUNT; reason++) {
        if (!study_shows_stop(study, reason))
            continue;
        buffer_printf(out, "  stop: %-*s", LABEL_WIDTH - (int)strlen("  stop: "),
                      study_stop_word(reason));
        for (int i = 0; i < study->run_count; i++)
            buffer_printf(out, "%*s", CELL_WIDTH,
                          format_amount(UNIT_COUNT, study->runs[i].stops[reason]).text);
        end_line(out);
    }
}

static void print_table(struct buffer *out, const struct study *study)
{
    buffer_printf(out, "%-*s", LABEL_WIDTH, "jitter");
    for (int i = 0; i < study->run_count; i++)
        buffer_printf(out, "%*s", CELL_WIDTH, jitter_word(study->runs[i].jitter));
    end_line(out);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!study_shows_figure(study, figure))
            continue;
        buffer_printf(out, "%-*s", LABEL_WIDTH, FIGURES[figure].label);
        for (int i = 0; i < study->run_count; i++)
            buffer_printf(out, "%*s", CELL_WIDTH,
                          format_amount(FIGURES[figure].unit, study->runs[i].figures[figure]).text);
        end_line(out);
        if (figure == FIGURE_FAILED)
            print_stops(out, study);
    }
    end_line(out);
}

static void print_ranking(struct buffer *out, const struct study *study)
{
    struct ranking ranking = ranking_of(study);
    end_line(out);
    ranking_headline(study, &ranking, out);
    end_line(out);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (ranking.best[figure] == 0)
            continue;
        buffer_add(out, TEXT("  "));
        ranking_finding(study, &ranking, figure, out);
        end_line(out);
    }
}

void terminal_study(struct buffer *out, const struct study *study)
{
    print_heading(out, study);
    print_table(out, study);
    struct plot plot;
    plot_load(&plot, study, TERMINAL_BARS);
    terminal_plot(out, &plot);
    if (study->run_count > 1)
        print_ranking(out, study);
}
