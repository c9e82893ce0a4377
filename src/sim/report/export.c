#include "sim/report/export.h"

#include <inttypes.h>

#include "base/escape.h"
#include "sim/jitter.h"
#include "sim/report/ranking.h"

static void json_timeline(struct buffer *out, const struct run_stats *stats)
{
    static const char *const KEYS[SERIES_COUNT] = {"first_attempts", "retries", "untroubled",
                                                   "saved", "failed"};
    buffer_add(out, TEXT("\"timeline\": {\"bin_ms\": "));
    format_number(out, UNIT_TIME, (double)timeline_width(&stats->timeline), "null");
    for (int series = 0; series < SERIES_COUNT; series++) {
        buffer_printf(out, ",\n    \"%s\": [", KEYS[series]);
        for (size_t bin = 0; bin < stats->timeline.used; bin++) {
            buffer_add(out, text_of(bin > 0 ? "," : ""));
            format_number(out, UNIT_COUNT,
                          (double)stats->timeline.bins[bin][series] / stats->trials, "null");
        }
        buffer_add(out, TEXT("]"));
    }
    buffer_add(out, TEXT("}"));
}

static void json_run(struct buffer *out, const struct run *run)
{
    buffer_printf(out, "\n  {\"jitter\": \"%s\"", jitter_word(run->jitter));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        buffer_printf(out, ", \"%s\": ", FIGURES[figure].key);
        format_number(out, FIGURES[figure].unit, run->figures[figure], "null");
    }
    buffer_add(out, TEXT(",\n   \"stops\": {"));
    for (enum stop_reason reason = 0; reason < STOP_REASON_COUNT; reason++) {
        buffer_printf(out, "%s\"%s\": ", reason > 0 ? ", " : "", study_stop_word(reason));
        format_number(out, UNIT_COUNT, run->stops[reason], "null");
    }
    buffer_add(out, TEXT("},\n   "));
    json_timeline(out, &run->stats);
    buffer_add(out, TEXT("}"));
}

static void json_set(struct buffer *out, const struct study *study, const char *key, unsigned set)
{
    const char *separator = "";
    buffer_printf(out, "\"%s\": [", key);
    for (int i = 0; i < study->run_count; i++) {
        if ((set >> i & 1) != 0) {
            buffer_printf(out, "%s\"%s\"", separator, jitter_word(study->runs[i].jitter));
            separator = ", ";
        }
    }
    buffer_add(out, TEXT("]"));
}

static void json_ranking(struct buffer *out, const struct study *study)
{
    struct ranking ranking = ranking_of(study);
    buffer_add(out, TEXT(",\n \"best\": {"));
    json_set(out, study, "overall", ranking.overall);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (ranking.best[figure] != 0) {
            buffer_add(out, TEXT(", "));
            json_set(out, study, FIGURES[figure].key, ranking.best[figure]);
        }
    }
    buffer_add(out, TEXT("}"));
}

void export_json(struct buffer *out, const struct study *study)
{
    buffer_add(out, TEXT("{\"scenario\": "));
    escape_json(out, text_of(study->name));
    buffer_add(out, TEXT(", \"description\": "));
    escape_json(out, text_of(study->setup.scenario->description));
    buffer_printf(out, ", \"seed\": %" PRIu64 ", \"trials\": %d,\n \"runs\": [", study->setup.seed,
                  study->setup.scenario->trials);
    for (int i = 0; i < study->run_count; i++) {
        buffer_add(out, text_of(i > 0 ? "," : ""));
        json_run(out, &study->runs[i]);
    }
    buffer_add(out, TEXT("]"));
    if (study->run_count > 1)
        json_ranking(out, study);
    buffer_add(out, TEXT("}\n"));
}

static void csv_run(struct buffer *out, const struct study *study, const struct run *run)
{
    escape_csv(out, text_of(study->name));
    buffer_printf(out, ",%s", jitter_word(run->jitter));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        buffer_add(out, TEXT(","));
        format_number(out, FIGURES[figure].unit, run->figures[figure], "");
    }
    for (enum stop_reason reason = 0; reason < STOP_REASON_COUNT; reason++) {
        buffer_add(out, TEXT(","));
        format_number(out, UNIT_COUNT, run->stops[reason], "");
    }
    buffer_add(out, TEXT(","));
    escape_csv(out, text_of(study->setup.scenario->description));
    buffer_add(out, TEXT("\n"));
}

void export_csv(struct buffer *out, const struct study *study)
{
    buffer_add(out, TEXT("scenario,jitter"));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        buffer_printf(out, ",%s", FIGURES[figure].key);
    for (enum stop_reason reason = 0; reason < STOP_REASON_COUNT; reason++)
        buffer_printf(out, ",stop_%s", study_stop_word(reason));
    buffer_add(out, TEXT(",description\n"));
    for (int i = 0; i < study->run_count; i++)
        csv_run(out, study, &study->runs[i]);
}
