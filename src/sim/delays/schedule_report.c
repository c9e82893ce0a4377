#include "sim/delays/schedule_report.h"

#include <math.h>

#include "base/escape.h"
#include "sim/jitter.h"
#include "sim/report/terminal.h"

static const char *const STATISTIC_WORDS[STATISTICS] = {"least", "median", "p99", "greatest"};

static void plot_of(struct plot *plot, const struct route_schedules *schedules)
{
    struct jitter_delays delays[JITTER_COUNT];
    for (int i = 0; i < schedules->count; i++)
        delays[i] = (struct jitter_delays){schedules->each[i]->policy.backoff.jitter,
                                           &schedules->each[i]->delays};
    plot_delays(plot, delays, schedules->count, TERMINAL_BARS);
}

static void print_times(struct buffer *out, const duration *times)
{
    buffer_add(out, TEXT(" "));
    for (int i = 0; i < STATISTICS; i++)
        buffer_printf(out, " %7s", format_time(times[i]).text);
}

static void print_deadline(struct buffer *out, const struct schedule *schedule)
{
    buffer_printf(out, "The deadline (%s) ", format_time(schedule->policy.retry.deadline).text);
    if (schedule->may_be_cut == 0)
        buffer_add(out, TEXT("leaves room for every retry"));
    else if (schedule->may_be_cut == schedule->always_cut)
        buffer_printf(out, "cuts in at retry %d", schedule->may_be_cut);
    else
        buffer_printf(out, "can cut in from retry %d", schedule->may_be_cut);
    if (schedule->always_cut > schedule->may_be_cut)
        buffer_printf(out, ", and always has by retry %d", schedule->always_cut);
    buffer_add(out, TEXT(", if attempts take no time.\n"));
}

static void print_schedule(struct buffer *out, const struct schedule *schedule)
{
    const struct backoff_rules *rules = &schedule->policy.backoff;
    buffer_printf(out, "jitter %s, base %s, min %s, max %s, max_attempts %d\n",
                  jitter_word(rules->jitter), format_time(rules->base).text,
                  format_time(rules->min).text, format_time(rules->max).text, schedule->count + 1);
    if (schedule->count == 0) {
        buffer_add(out, TEXT("There are no retries.\n"));
        return;
    }
    buffer_add(out, TEXT("       ──────────── delay ────────────  ──────── running total ────────\n"
                         "retry    least  median     p99 greatest   least  median     p99 greatest"
                         " in time\n"));
    for (int i = 0; i < schedule->count; i++) {
        buffer_printf(out, "%5d", i + 1);
        print_times(out, schedule->retries[i].delay);
        print_times(out, schedule->retries[i].total);
        buffer_printf(out, " %8s\n", format_amount(UNIT_SHARE, schedule->retries[i].in_time).text);
    }
    print_deadline(out, schedule);
}

void schedule_report_text(struct buffer *out, const struct route_schedules *schedules)
{
    for (int i = 0; i < schedules->count; i++) {
        buffer_add(out, text_of(i > 0 ? "\n" : ""));
        print_schedule(out, schedules->each[i]);
    }
    struct plot plot;
    plot_of(&plot, schedules);
    if (schedules->count > 1 && !plot_is_empty(&plot)) {
        buffer_add(out, TEXT("\n"));
        terminal_plot(out, &plot);
    }
}

static void json_member(struct buffer *out, const char *key, enum amount_unit unit, double amount)
{
    buffer_printf(out, ", \"%s\": ", key);
    format_number(out, unit, amount, "null");
}

static void json_times(struct buffer *out, const char *prefix, const duration *times)
{
    for (int i = 0; i < STATISTICS; i++) {
        buffer_printf(out, ", \"%s%s_ms\": ", prefix, STATISTIC_WORDS[i]);
        format_number(out, UNIT_TIME, (double)times[i], "null");
    }
}

static void json_schedule(struct buffer *out, const struct schedule *schedule)
{
    buffer_printf(out, ", \"jitter\": \"%s\"", jitter_word(schedule->policy.backoff.jitter));
    json_member(out, "deadline_ms", UNIT_TIME, (double)schedule->policy.retry.deadline);
    json_member(out, "deadline_may_cut_at", UNIT_COUNT,
                schedule->may_be_cut > 0 ? (double)schedule->may_be_cut : NAN);
    json_member(out, "deadline_always_cuts_at", UNIT_COUNT,
                schedule->always_cut > 0 ? (double)schedule->always_cut : NAN);
    buffer_add(out, TEXT(", \"retries\": ["));
    for (int i = 0; i < schedule->count; i++) {
        buffer_printf(out, "%s\n    {\"retry\": %d", i > 0 ? "," : "", i + 1);
        json_times(out, "", schedule->retries[i].delay);
        json_times(out, "total_", schedule->retries[i].total);
        json_member(out, "in_time", UNIT_SHARE, schedule->retries[i].in_time);
        buffer_add(out, TEXT("}"));
    }
    buffer_add(out, TEXT("]"));
}

static void json_histogram(struct buffer *out, const struct plot *plot, int panel)
{
    buffer_add(out, TEXT(",\n   \"histogram\": {\"shares\": ["));
    for (size_t bar = 0; bar < plot->bar_count; bar++) {
        buffer_add(out, text_of(bar > 0 ? "," : ""));
        format_number(out, UNIT_SHARE, plot_height(plot, panel, bar), "null");
    }
    buffer_add(out, TEXT("]"));
    json_member(out, "bin_ms", UNIT_TIME, (double)plot->bar_width);
    buffer_add(out, TEXT("}"));
}

void schedule_report_json(struct buffer *out, const struct route_schedules *schedules)
{
    struct plot plot;
    plot_of(&plot, schedules);
    for (int i = 0; i < schedules->count; i++) {
        buffer_printf(out, "%s\n  {\"route\": ", i > 0 ? "," : "");
        escape_json(out, text_of(schedules->route));
        buffer_add(out, TEXT(", \"upstream\": "));
        escape_json(out, text_of(schedules->upstream));
        json_schedule(out, schedules->each[i]);
        json_histogram(out, &plot, i);
        buffer_add(out, TEXT("}"));
    }
}

void schedule_report_csv_head(struct buffer *out)
{
    buffer_add(out, TEXT("route,jitter,retry"));
    for (int i = 0; i < 2 * STATISTICS; i++)
        buffer_printf(out, ",%s%s_ms", i < STATISTICS ? "" : "total_",
                      STATISTIC_WORDS[i % STATISTICS]);
    buffer_add(out, TEXT(",in_time\n"));
}

static void csv_times(struct buffer *out, const duration *times)
{
    for (int i = 0; i < STATISTICS; i++) {
        format_number(out, UNIT_TIME, (double)times[i], "");
        buffer_add(out, TEXT(","));
    }
}

void schedule_report_csv(struct buffer *out, const struct route_schedules *schedules)
{
    for (int i = 0; i < schedules->count; i++) {
        const struct schedule *schedule = schedules->each[i];
        for (int retry = 0; retry < schedule->count; retry++) {
            escape_csv(out, text_of(schedules->route));
            buffer_printf(out, ",%s,%d,", jitter_word(schedule->policy.backoff.jitter), retry + 1);
            csv_times(out, schedule->retries[retry].delay);
            csv_times(out, schedule->retries[retry].total);
            format_number(out, UNIT_SHARE, schedule->retries[retry].in_time, "");
            buffer_add(out, TEXT("\n"));
        }
    }
}
