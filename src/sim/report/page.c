#include "sim/report/page.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/memory.h"
#include "sim/jitter.h"
#include "sim/report/ranking.h"
#include "sim/report/svg.h"

static constexpr int TIME_BARS = 240;
static constexpr int DELAY_BARS = 160;

static const char HEAD[] =
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body{margin:0;background:#f3f5f8;color:#1c2733;font:15px/1.5 system-ui,sans-serif}\n"
    "main{max-width:920px;margin:auto;padding:32px 16px 48px}\n"
    "h1{margin:0;font-size:30px;line-height:1.2}h1,p{overflow-wrap:anywhere}\n"
    "h2{margin:32px 0 2px;font-size:18px}p{margin:4px 0 12px;color:#566575}\n"
    ".lead{font-size:17px;color:inherit}\n"
    ".card{background:#fff;border:1px solid #dde3ea;border-radius:8px;overflow-x:auto}\n"
    "svg{display:block;min-width:640px}\n"
    ".ranking{margin-top:20px;padding:14px 18px;border-left:4px solid #14a37f}\n"
    ".ranking ul{margin:6px 0 0;padding-left:20px;font-size:14px}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:12px;"
    "margin-top:20px}\n"
    ".tiles div{padding:12px 16px;color:#566575;font-size:13px}\n"
    ".tiles b{display:block;color:#1c2733;font-size:26px}\n"
    "thead th:first-child{width:220px}\n"
    "table{table-layout:fixed;min-width:720px;width:100%;border-collapse:collapse;font-size:14px;"
    "font-variant-numeric:tabular-nums}\n"
    "th,td{padding:6px 18px;text-align:right;white-space:nowrap}\n"
    "tbody tr{border-top:1px solid #edf0f4}tr>:first-child{text-align:left}\n"
    "tbody th{font-weight:400}.stop{color:#566575}.stop th{padding-left:36px}\n"
    ".best{background:#e3f6f0;color:#086a51;font-weight:600}\n"
    "pre{margin:0;padding:16px 18px;font-size:12.5px}\n"
    "@media print{body{background:#fff}section{break-inside:avoid}}\n"
    "</style>\n";

static void write_heading(struct buffer *out, const struct study *study)
{
    const struct scenario *scenario = study->setup.scenario;
    buffer_add(out, TEXT("<title>retryd simulate: "));
    escape_html(out, text_of(study->name));
    buffer_printf(out, "</title>\n</head>\n<body>\n<main>\n<p>retryd simulate · seed %" PRIu64,
                  study->setup.seed);
    if (scenario->trials > 1)
        buffer_printf(out, " · means of %d trials", scenario->trials);
    buffer_add(out, TEXT("</p>\n<h1>"));
    escape_html(out, text_of(study->name));
    buffer_add(out, TEXT("</h1>\n<p class=\"lead\">"));
    escape_html(out, text_of(scenario->description));
    buffer_add(out, TEXT("</p>\n<p>"));
    scenario_summarize(scenario, out);
    buffer_add(out, TEXT("</p>\n"));
}

static void write_tiles(struct buffer *out, const struct run *run)
{
    static const enum figure SHOWN[] = {FIGURE_FAILED, FIGURE_SAVED, FIGURE_LOAD, FIGURE_P99};
    buffer_add(out, TEXT("<div class=\"tiles\">\n"));
    for (size_t i = 0; i < COUNT_OF(SHOWN); i++)
        buffer_printf(out, "<div class=\"card\"><b>%s</b>%s</div>\n",
                      format_amount(FIGURES[SHOWN[i]].unit, run->figures[SHOWN[i]]).text,
                      FIGURES[SHOWN[i]].label);
    buffer_add(out, TEXT("</div>\n"));
}

static void write_ranking(struct buffer *out, const struct study *study,
                          const struct ranking *ranking)
{
    buffer_add(out, TEXT("<div class=\"card ranking\"><b>"));
    ranking_headline(study, ranking, out);
    buffer_add(out, TEXT("</b><ul>\n"));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (ranking->best[figure] == 0)
            continue;
        buffer_add(out, TEXT("<li>"));
        ranking_finding(study, ranking, figure, out);
        buffer_add(out, TEXT("</li>\n"));
    }
    buffer_add(out, TEXT("</ul></div>\n"));
}

static void open_section(struct buffer *out, const char *title, const char *note)
{
    buffer_printf(out, "<section>\n<h2>%s</h2>\n<p>%s</p>\n<div class=\"card\">\n", title, note);
}

static void close_section(struct buffer *out)
{
    buffer_add(out, TEXT("</div>\n</section>\n"));
}

static void write_stops(struct buffer *out, const struct study *study)
{
    for (enum stop_reason reason = 0; reason < STOP_REASON_COUNT; reason++) {
        if (!study_shows_stop(study, reason))
            continue;
        buffer_printf(out, "<tr class=\"stop\"><th>stop: %s</th>", study_stop_word(reason));
        for (int i = 0; i < study->run_count; i++)
            buffer_printf(out, "<td>%s</td>",
                          format_amount(UNIT_COUNT, study->runs[i].stops[reason]).text);
        buffer_add(out, TEXT("</tr>\n"));
    }
}

static void write_table(struct buffer *out, const struct study *study,
                        const struct ranking *ranking)
{
    open_section(out, "Figures",
                 "Recovery runs from the end of the faults to the last request that failed or "
                 "needed saving.");
    buffer_add(out, TEXT("<table>\n<thead><tr><th>jitter</th>"));
    for (int i = 0; i < study->run_count; i++)
        buffer_printf(out, "<th>%s</th>", jitter_word(study->runs[i].jitter));
    buffer_add(out, TEXT("</tr></thead>\n<tbody>\n"));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!study_shows_figure(study, figure))
            continue;
        buffer_printf(out, "<tr><th>%s</th>", FIGURES[figure].label);
        for (int i = 0; i < study->run_count; i++)
            buffer_printf(out, "<td%s>%s</td>",
                          (ranking->best[figure] >> i & 1) != 0 ? " class=\"best\"" : "",
                          format_amount(FIGURES[figure].unit, study->runs[i].figures[figure]).text);
        buffer_add(out, TEXT("</tr>\n"));
        if (figure == FIGURE_FAILED)
            write_stops(out, study);
    }
    buffer_add(out, TEXT("</tbody>\n</table>\n"));
    close_section(out);
}

static void write_plot(struct buffer *out, const struct plot *plot, const char *title,
                       const char *note)
{
    open_section(out, title, note);
    svg_plot(out, plot);
    close_section(out);
}

static void write_plots(struct buffer *out, const struct study *study)
{
    struct plot plot;
    plot_load(&plot, study, TIME_BARS);
    write_plot(out, &plot, "Load over time", "What the service has to take.");
    plot_outcomes(&plot, study, TIME_BARS);
    write_plot(out, &plot, "Outcomes over time",
               "What clients get. A saved request succeeded after a retry or a wait.");
    struct jitter_delays delays[JITTER_COUNT];
    for (int i = 0; i < study->run_count; i++)
        delays[i] = (struct jitter_delays){study->runs[i].jitter, &study->runs[i].stats.delays};
    plot_delays(&plot, delays, study->run_count, DELAY_BARS);
    if (plot_is_empty(&plot))
        buffer_add(out, TEXT("<h2>Delays</h2>\n<p>No retry was sent.</p>\n"));
    else
        write_plot(out, &plot, "Delays",
                   "From a failure to its retry, with any time that the breaker held it.");
}

static bool plays_a_part(struct text heading)
{
    static const char *const IDLE[] = {"[listen]", "[limits]", "[admin]", "[log]"};
    for (size_t i = 0; i < COUNT_OF(IDLE); i++)
        if (text_equals(heading, text_of(IDLE[i])))
            return false;
    return true;
}

static void write_settings(struct buffer *out, const struct study *study)
{
    struct buffer settings = {};
    settings_print(study->setup.settings, &settings);
    open_section(out, "Settings", "Save this as a scenario file to play it again.");
    buffer_add(out, TEXT("<pre>"));
    bool shown = true;
    for (struct text rest = buffer_text(&settings); rest.length > 0;) {
        struct text line = text_split(&rest, '\n');
        if (line.length > 0 && line.at[0] == '[')
            shown = plays_a_part(line);
        if (shown) {
            escape_html(out, line);
            buffer_add(out, TEXT("\n"));
        }
    }
    buffer_add(out, TEXT("</pre>\n"));
    close_section(out);
    buffer_free(&settings);
}

void page_write(struct buffer *out, const struct study *study)
{
    struct ranking ranking = ranking_of(study);
    buffer_add(out, text_of(HEAD));
    write_heading(out, study);
    if (study->run_count > 1)
        write_ranking(out, study, &ranking);
    else
        write_tiles(out, &study->runs[0]);
    write_plots(out, study);
    write_table(out, study, &ranking);
    write_settings(out, study);
    buffer_add(out, TEXT("</main>\n</body>\n</html>\n"));
}
