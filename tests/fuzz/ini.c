#include "ini.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "target.h"

static constexpr int FLAGS_MOST = 8;

static struct settings *load(struct text file, struct text flag_lines, struct scenario *scenario)
{
    int fd = memfd_create("settings", 0);
    REQUIRE(fd >= 0 && write(fd, file.at, file.length) == (ssize_t)file.length);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    char *flags[FLAGS_MOST];
    size_t count = 0;
    while (count < FLAGS_MOST && flag_lines.length > 0) {
        struct text line = text_split(&flag_lines, '\n');
        flags[count++] = must(strndup(line.at, line.length));
    }
    struct supplement supplement = scenario_supplement(scenario, path);
    struct settings *settings =
        settings_load(&(struct settings_sources){.file = scenario == nullptr ? path : nullptr,
                                                 .supplement = scenario ? &supplement : nullptr,
                                                 .overrides = flags,
                                                 .override_count = count});
    while (count > 0)
        free(flags[--count]);
    close(fd);
    return settings;
}

/* A printed line ends with a comment that gives the value's origin. */
static struct text take_line_without_origin(struct text *rest)
{
    struct text line = text_split(rest, '\n');
    const char *comment = memrchr(line.at, ';', line.length);
    return comment != nullptr ? text_first(line, (size_t)(comment - line.at)) : line;
}

static void check_same_print(struct text printed, const struct settings *again)
{
    struct buffer reprinted = {};
    settings_print(again, &reprinted);
    struct text rest = buffer_text(&reprinted);
    while (printed.length > 0)
        REQUIRE(text_equals(take_line_without_origin(&printed), take_line_without_origin(&rest)));
    REQUIRE(rest.length == 0);
    buffer_free(&reprinted);
}

#define SAME(member) REQUIRE(first->member == again->member)

static void check_same_upstream(const struct upstream_settings *first,
                                const struct upstream_settings *again)
{
    SAME(budget.ratio);
    SAME(budget.min_per_second);
    SAME(upstream.url.count);
    REQUIRE(strcmp(first->upstream.ca_file, again->upstream.ca_file) == 0);
    for (size_t i = 0; i < first->upstream.url.count; i++) {
        SAME(upstream.url.items[i].tls);
        SAME(upstream.url.items[i].address.port);
    }
}

/* Equal prints would hide a printer that rounds, so a value of each type is compared too. */
static void check_same_values(const struct settings *first, const struct settings *again)
{
    SAME(limits.max_replay);
    SAME(listen.address.port);
    SAME(route_count);
    SAME(upstream_count);
    REQUIRE(strcmp(first->listen.address.host, again->listen.address.host) == 0);
    for (size_t i = 0; i < first->upstream_count; i++)
        check_same_upstream(&first->upstreams[i], &again->upstreams[i]);
    for (size_t i = 0; i < first->route_count; i++) {
        SAME(routes[i].upstream);
        SAME(routes[i].idle_timeout);
        SAME(routes[i].policy.retry.deadline);
        SAME(routes[i].policy.backoff.min);
        SAME(routes[i].policy.hedge.after.fixed);
        SAME(routes[i].policy.hedge.after.percentile);
    }
}

static void check_same_scenario(const struct scenario *first, const struct scenario *again)
{
    SAME(rate);
    SAME(posts);
    SAME(faults.count);
    for (size_t i = 0; i < first->faults.count; i++) {
        SAME(faults.items[i].kind);
        SAME(faults.items[i].at);
        SAME(faults.items[i].lasts);
        SAME(faults.items[i].share);
        SAME(faults.items[i].status);
        SAME(faults.items[i].retry_after);
        SAME(faults.items[i].latency);
    }
}

struct settings *ini_load(struct text input, struct scenario *scenario)
{
    struct text file = take_part(&input);
    struct settings *settings = load(file, input, scenario);
    if (settings == nullptr)
        return nullptr;
    struct buffer printed = {};
    settings_print(settings, &printed);
    struct scenario scenario_again = {};
    struct settings *again =
        load(buffer_text(&printed), TEXT(""), scenario != nullptr ? &scenario_again : nullptr);
    REQUIRE(again != nullptr);
    check_same_print(buffer_text(&printed), again);
    check_same_values(settings, again);
    if (scenario != nullptr)
        check_same_scenario(scenario, &scenario_again);
    settings_free(again);
    buffer_free(&printed);
    return settings;
}
