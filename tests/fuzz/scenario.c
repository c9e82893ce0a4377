/* Scenarios. Input: a file and, in a second part, lines for --set. Small ones are played too. */
#include <stdlib.h>

#include "base/memory.h"
#include "ini.h"
#include "sim/report/export.h"
#include "sim/report/page.h"
#include "sim/report/terminal.h"
#include "target.h"

static bool is_small(const struct setup *setup)
{
    const struct scenario *scenario = setup->scenario;
    int64_t parts = scenario_requests(scenario) + scenario->sidecars;
    return parts * scenario->trials <= 64 && scenario->endpoints <= 8 &&
           setup->policy.retry.max_attempts <= 8 && setup->policy.retry.deadline <= 60 * SECOND;
}

static void check_figures(const struct study *study)
{
    const double *figures = study->runs[0].figures;
    const struct retry_rules *retry = &study->setup.policy.retry;
    REQUIRE(figures[FIGURE_REQUESTS] == (double)scenario_requests(study->setup.scenario));
    REQUIRE(figures[FIGURE_FAILED_POSTS] <= figures[FIGURE_FAILED]);
    REQUIRE(figures[FIGURE_FAILED] + figures[FIGURE_SAVED] < figures[FIGURE_REQUESTS] + 0.001);
    REQUIRE(figures[FIGURE_LOAD] < retry->max_attempts + 0.001);
    REQUIRE(figures[FIGURE_P50] <= figures[FIGURE_P99]);
}

static void check_reports(const struct study *study)
{
    struct buffer out = {};
    terminal_study(&out, study);
    REQUIRE(!contains(buffer_text(&out), TEXT("\033")));
    export_json(&out, study);
    export_csv(&out, study);
    out.length = 0;
    page_write(&out, study);
    REQUIRE(!contains(buffer_text(&out), TEXT("<script")));
    REQUIRE(!contains(buffer_text(&out), TEXT("=\"nan\"")));
    REQUIRE(!contains(buffer_text(&out), TEXT("=\"-nan\"")));
    buffer_free(&out);
}

static void play(struct setup setup)
{
    struct study *study = must_zeroed(sizeof *study);
    study->name = "fuzzed";
    study->setup = setup;
    REQUIRE(study_play(study, false, nullptr, nullptr));
    check_figures(study);
    check_reports(study);
    free(study);
}

void fuzz(struct text input)
{
    struct scenario scenario = {};
    struct settings *settings = ini_load(input, &scenario);
    if (settings == nullptr)
        return;
    size_t route = settings_match_route(settings, text_of(scenario.path)).route;
    struct setup setup = {.scenario = &scenario,
                          .settings = settings,
                          .policy = settings->routes[route].policy,
                          .open_max = OPEN_REQUESTS_MAX};
    if (is_small(&setup))
        play(setup);
    settings_free(settings);
}
