#include "cli/simulate.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "cli/planning.h"
#include "sim/engine/built_in.h"
#include "sim/report/export.h"
#include "sim/report/page.h"
#include "sim/report/terminal.h"

static constexpr duration PROGRESS_AFTER = SECOND;
static constexpr duration PROGRESS_EVERY = 100 * MILLISECOND;

struct flags {
    struct planning_flags planning;
    const char *seed, *html;
};

struct progress {
    instant next;
    bool shown;
};

static void show_progress(void *context, double done)
{
    struct progress *progress = context;
    instant now = clock_now();
    if (now < progress->next)
        return;
    *progress = (struct progress){.next = now + PROGRESS_EVERY, .shown = true};
    /* The cursor goes back, so that a message would overwrite this. */
    (void)fprintf(stderr, "simulating: %2d%%\r", (int)(100 * done));
}

static bool play(struct study *study, bool compare)
{
    struct progress progress = {.next = clock_now() + PROGRESS_AFTER};
    bool played =
        study_play(study, compare, isatty(STDERR_FILENO) ? show_progress : nullptr, &progress);
    if (progress.shown)
        (void)fputs("\033[K", stderr);
    return played;
}

static void print_study(const struct study *study, const struct planning_flags *flags)
{
    struct buffer out = {};
    if (flags->json != nullptr)
        export_json(&out, study);
    else if (flags->csv != nullptr)
        export_csv(&out, study);
    else
        terminal_study(&out, study);
    (void)fwrite(out.data, 1, out.length, stdout);
    buffer_free(&out);
}

static bool save_page(const struct study *study, const char *path)
{
    struct buffer page = {};
    page_write(&page, study);
    FILE *file = fopen(path, "we");
    bool saved = file != nullptr && fwrite(page.data, 1, page.length, file) == page.length;
    if (file != nullptr && fclose(file) != 0)
        saved = false;
    if (!saved)
        message("cannot write %s: %s", path, strerror(errno));
    buffer_free(&page);
    return saved;
}

static struct route_match match_of(const struct setup *setup)
{
    struct text host = text_of(setup->scenario->host), target = text_of(setup->scenario->path);
    if (host.length == 0 && target.length == 0)
        return (struct route_match){};
    return settings_match(setup->settings, host, text_split(&target, '?'));
}

static int run_study(const char *name, struct setup setup, const struct flags *flags)
{
    struct route_match match = match_of(&setup);
    if (match.splits_upstreams) {
        message(
            "scenario.path would get 400: its dot segments or %%2F leave its upstream in doubt");
        return EXIT_USAGE;
    }
    const struct route *route = &setup.settings->routes[match.route];
    struct study *study = must_zeroed(sizeof *study);
    study->name = name;
    study->setup = setup;
    study->setup.policy = route->policy;
    study->setup.upstream = route->upstream;
    int status = EXIT_USAGE;
    if (play(study, flags->planning.compare != nullptr)) {
        status =
            flags->html == nullptr || save_page(study, flags->html) ? EXIT_SUCCESS : EXIT_FAILURE;
        print_study(study, &flags->planning);
    }
    free(study);
    return status;
}

static bool read_seed(const char *text, uint64_t *seed)
{
    char *end = nullptr;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

static int simulate(const struct command_line *line, const struct options *options,
                    const struct flags *flags)
{
    struct scenario scenario = {};
    struct setup setup = {.scenario = &scenario, .open_max = OPEN_REQUESTS_MAX};
    if (!read_seed(flags->seed, &setup.seed))
        return options_error(line, "--seed takes a whole number from 0 to %" PRIu64, UINT64_MAX);
    struct supplement supplement = scenario_supplement(&scenario, options->operand);
    if (supplement.text == nullptr && access(supplement.file, F_OK) != 0 && errno == ENOENT)
        return options_error(line, "'%s' is neither a file nor a built-in scenario (%s)",
                             options->operand, BUILT_IN_NAMES);
    struct settings_sources sources = options->sources;
    sources.supplement = &supplement;
    struct settings *settings = planning_settings(line, &flags->planning, &sources);
    if (settings == nullptr)
        return EXIT_USAGE;
    setup.settings = settings;
    int status = run_study(options->operand, setup, flags);
    settings_free(settings);
    return status;
}

int simulate_main(int argc, char **argv)
{
    struct flags flags = {.seed = "1"};
    const struct extra_option extras[] = {
        PLANNING_OPTIONS(flags.planning),
        {"seed", "N", "the same seed gives the same output (default: 1)", &flags.seed},
        {"html", "FILE", "also write a page with charts", &flags.html},
    };
    const struct command_line line = {
        "simulate", "SCENARIO",
        "Plays a failure against your policy, on a virtual clock. SCENARIO is an INI file with\n"
        "a [scenario] section, or a built-in:\n  " BUILT_IN_NAMES ".\n"
        "Change one of its keys with --set scenario.KEY=VALUE.\n",
        extras, COUNT_OF(extras)};
    struct options options;
    if (!options_parse(&options, &line, argc, argv))
        return options.exit_status;
    int status = simulate(&line, &options, &flags);
    options_free(&options);
    return status;
}
