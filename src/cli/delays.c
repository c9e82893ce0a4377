#include "cli/delays.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/planning.h"
#include "sim/delays/schedule_report.h"
#include "sim/report/terminal.h"

static const char DESCRIPTION[] =
    "Prints the delay before each retry, the running total, and where the deadline cuts in,\n"
    "for the default policy and for each route.\n";

static struct route_schedules calculate(const struct route *route, bool compare)
{
    struct route_schedules schedules = {.route = route->name,
                                        .upstream = route->upstream_name,
                                        .count = compare ? JITTER_COUNT : 1};
    struct policy policy = route->policy;
    for (int i = 0; i < schedules.count; i++) {
        if (compare)
            policy.backoff.jitter = (enum jitter)i;
        schedules.each[i] = schedule_new(&policy);
    }
    return schedules;
}

static void report_route(struct buffer *out, const struct settings *settings, size_t index,
                         const struct planning_flags *flags)
{
    struct route_schedules schedules =
        calculate(&settings->routes[index], flags->compare != nullptr);
    if (flags->json != nullptr) {
        buffer_add(out, text_of(index > 0 ? "," : ""));
        schedule_report_json(out, &schedules);
    } else if (flags->csv != nullptr) {
        schedule_report_csv(out, &schedules);
    } else {
        if (index > 0) {
            buffer_add(out, TEXT("\n[route "));
            terminal_text(out, schedules.route);
            buffer_add(out, TEXT("]"));
            if (settings->routes[index].upstream > 0)
                buffer_printf(out, " to [upstream %s]", schedules.upstream);
            buffer_add(out, TEXT("\n"));
        }
        schedule_report_text(out, &schedules);
    }
    for (int i = 0; i < schedules.count; i++)
        schedule_free(schedules.each[i]);
}

static void report(const struct settings *settings, const struct planning_flags *flags)
{
    struct buffer out = {};
    if (flags->json != nullptr)
        buffer_add(&out, TEXT("{\"runs\": ["));
    if (flags->csv != nullptr)
        schedule_report_csv_head(&out);
    for (size_t i = 0; i < settings->route_count; i++)
        report_route(&out, settings, i, flags);
    if (flags->json != nullptr)
        buffer_add(&out, TEXT("]}\n"));
    (void)fwrite(out.data, 1, out.length, stdout);
    buffer_free(&out);
}

int delays_main(int argc, char **argv)
{
    struct planning_flags flags = {};
    const struct extra_option extras[] = {PLANNING_OPTIONS(flags)};
    const struct command_line line = {"delays", nullptr, DESCRIPTION, extras, COUNT_OF(extras)};
    struct options options;
    if (!options_parse(&options, &line, argc, argv))
        return options.exit_status;
    struct settings *settings = planning_settings(&line, &flags, &options.sources);
    int status = EXIT_USAGE;
    if (settings != nullptr) {
        report(settings, &flags);
        settings_free(settings);
        status = EXIT_SUCCESS;
    }
    options_free(&options);
    return status;
}
