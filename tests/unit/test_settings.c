#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/random.h"
#include "config/supplement.h"
#include "suites.h"

#define LOAD(...) load((char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})))

static struct settings *load(char **overrides, size_t count)
{
    struct settings *settings =
        settings_load(&(struct settings_sources){.overrides = overrides, .override_count = count});
    ck_assert_ptr_nonnull(settings);
    return settings;
}

/* Sends stderr to a file for the rest of the test, which has a process of its own. */
static FILE *capture_stderr()
{
    FILE *file = must(tmpfile());
    ck_assert_int_ge(dup2(fileno(file), STDERR_FILENO), 0);
    return file;
}

static void assert_captured(FILE *file, const char *expected)
{
    char text[1024] = "";
    ck_assert_int_ge(pread(fileno(file), text, sizeof text - 1, 0), 0);
    ck_assert_str_eq(text, expected);
    fclose(file);
}

START_TEST(words_become_the_values_that_the_policy_expects)
{
    struct settings *settings =
        LOAD("budget.ratio=off", "breaker.failures=off", "listen.workers=auto", "hedge.after=p99.9",
             "backoff.jitter=none", "log.access=all", "upstream.x_forwarded=no",
             "upstream.host_header=upstream");
    const struct policy *policy = &settings->routes[0].policy;
    ck_assert(settings->upstreams[0].budget.ratio < 0);
    ck_assert(settings->upstreams[0].breaker.failures == 0 && settings->listen.workers == 0);
    ck_assert(policy->retry.attempt_timeout == NEVER && policy->hedge.after.fixed == NEVER);
    ck_assert_double_eq(policy->hedge.after.percentile, 99.9);
    ck_assert(policy->backoff.jitter == JITTER_NONE && settings->log.access == ACCESS_ALL);
    ck_assert(settings->upstreams[0].upstream.x_forwarded == X_FORWARDED_OFF);
    ck_assert(settings->upstreams[0].upstream.host_header == HOST_HEADER_UPSTREAM);
    ck_assert(settings->admin.address.kind == ADDRESS_OFF);
    settings_free(settings);
}
END_TEST

START_TEST(a_url_is_taken_apart)
{
    static const struct {
        const char *host, *authority;
        int port;
        bool tls;
    } expected[] = {{"a.test", "a.test", 80, false},
                    {"::1", "[::1]", 443, true},
                    {"b", "b:80", 80, true},
                    {"/run/App.sock", "localhost", 0, false}};
    struct settings *settings =
        LOAD("upstream.url=HTTP://A.test/, https://[0::1]:443,https://b:80, unix:/run/App.sock");
    ck_assert_uint_eq(settings->upstreams[0].upstream.url.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct endpoint *endpoint = &settings->upstreams[0].upstream.url.items[i];
        ck_assert_str_eq(endpoint->address.host, expected[i].host);
        ck_assert_str_eq(endpoint->authority, expected[i].authority);
        ck_assert(endpoint->address.port == expected[i].port && endpoint->tls == expected[i].tls);
    }
    settings_free(settings);
}
END_TEST

START_TEST(the_longest_path_wins_and_then_the_earliest_literal)
{
    static const char *const cases[][2] = {
        {"/pay", "pay"},           {"/pay/", "pay"},
        {"/pay/1", "pay"},         {"/payroll", "default"},
        {"/Pay", "default"},       {"/pay/refund/7", "refund"},
        {"/%70ay", "pay"},         {"/pay%2frefund", "refund"},
        {"/%2570ay", "default"},   {"/pay%00", "default"},
        {"/pay%", "default"},      {"//pay/./refund", "refund"},
        {"/x/../pay", "pay"},      {"/pay/%2E%2e/x", "default"},
        {"/../../pay", "pay"},     {"/pay/...", "pay"},
        {"/logs/_search", "find"}, {"/_search", "default"},
        {"/pay/_search", "find"},  {"/shop/_search", "shop"},
        {"/shop", "default"},      {"", "default"},
        {"*", "default"},          {"/caf%c3%a9", "cafe"},
    };
    struct settings *settings =
        LOAD("route.find.path=/*/_search", "route.refund.path=/pay/refund", "route.pay.path=/pay/",
             "route.shop.path=/shop/*", "route.cafe.path=/caf\u00e9");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *name =
            settings->routes[settings_match_route(settings, text_of(cases[i][0])).route].name;
        ck_assert_msg(strcmp(name, cases[i][1]) == 0, "%s went to %s", cases[i][0], name);
    }
    settings_free(settings);
}
END_TEST

START_TEST(a_path_is_ambiguous_if_its_readings_pick_different_routes)
{
    static const struct {
        const char *path, *route;
        bool is_ambiguous;
    } cases[] = {
        {"/once;v=1", "once", false},
        {"/once#x", "once", false},
        {"/once#/../x", "once", false},
        {"/;a/once;b/c", "once", false},
        {"/once%3Bv", "default", false},
        {"/once%23", "default", false},
        {"/once/a%2Fb", "once", false},
        {"/once/a/../b", "once", false},
        {"/x/../y%2Fz", "default", false},
        {"/a%3bb;c", "semicolon", false},
        {"/a;b", "default", false},
        {"/once/..%2Fx", "default", true},
        {"/once%2Fx", "once", true},
        {"/once/../x", "default", true},
        {"/x/../once", "once", true},
        {"/./once", "once", true},
        {"/once/%2e%2E/x", "default", true},
        {"/once/..;/x", "default", true},
        /* Each of these is on the route under just one kind of reading. */
        {"/x/../once/%2e%2e", "default", true},
        {"/x/../once/..;v", "default", true},
        {"/x/../once//..", "default", true},
        {"/x/../once/..%2F", "default", true},
    };
    struct settings *settings = LOAD("route.once.path=/once", "route.semicolon.path=/a%3Bb");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route_match match = settings_match_route(settings, text_of(cases[i].path));
        ck_assert_msg(strcmp(settings->routes[match.route].name, cases[i].route) == 0 &&
                          match.is_ambiguous == cases[i].is_ambiguous,
                      "%s: route %zu, ambiguous %d", cases[i].path, match.route,
                      match.is_ambiguous);
    }
    settings_free(settings);
}
END_TEST

START_TEST(a_request_path_may_be_longer_and_deeper_than_any_route)
{
    struct settings *settings = LOAD("route.pay.path=/*/pay", "route.all.path=/");
    struct buffer path = {};
    buffer_printf(&path, "/%01000d", 0);
    for (int i = 0; i < 200; i++)
        buffer_add(&path, i < 100 ? TEXT("/down") : TEXT("/.."));
    ck_assert_uint_eq(settings_match_route(settings, buffer_text(&path)).route, 2);
    for (int i = 0; i < 100; i++)
        buffer_add(&path, TEXT("/pay"));
    ck_assert_uint_eq(settings_match_route(settings, buffer_text(&path)).route, 1);
    buffer_free(&path);
    settings_free(settings);
}
END_TEST

/* One-letter segments, so that a path of n segments has 2n bytes. */
static void random_path(struct random *random, const char *letters, char path[16])
{
    int64_t depth = random_between(random, 1, 5);
    memset(path, 0, 16);
    for (int64_t i = 0; i < depth; i++) {
        path[2 * i] = '/';
        path[2 * i + 1] = letters[random_between(random, 0, 2)];
    }
}

/* Since * sorts before letters, the greater of two equally long paths has the earlier literal. */
static size_t route_by_trying_each(const struct settings *settings, const char *path)
{
    size_t best = 0;
    for (size_t route = 1; route < settings->route_count; route++) {
        const char *own = settings->routes[route].path, *rival = settings->routes[best].path;
        size_t i = 0;
        while (own[i] != '\0' && path[i] != '\0' && (own[i] == '*' || own[i] == path[i]))
            i++;
        if (own[i] == '\0' && (i != strlen(rival) ? i > strlen(rival) : strcmp(own, rival) > 0))
            best = route;
    }
    return best;
}

static struct settings *random_routes(struct random *random)
{
    char paths[40][16], flags[40][48], *overrides[40];
    size_t count = 0;
    while (count < COUNT_OF(paths)) {
        random_path(random, "ab*", paths[count]);
        if (memmem(paths, count * sizeof *paths, paths[count], sizeof *paths) != nullptr)
            continue;
        snprintf(flags[count], sizeof *flags, "route.r%d.path=%.15s", (int)count, paths[count]);
        overrides[count] = flags[count];
        count++;
    }
    return load(overrides, count);
}

START_TEST(matching_agrees_with_trying_each_route)
{
    struct random random = {3};
    for (int round = 0; round < 30; round++) {
        struct settings *settings = random_routes(&random);
        for (int i = 0; i < 100; i++) {
            char path[16];
            random_path(&random, "abc", path);
            ck_assert_uint_eq(settings_match_route(settings, text_of(path)).route,
                              route_by_trying_each(settings, path));
        }
        settings_free(settings);
    }
}
END_TEST

START_TEST(only_changes_that_need_a_restart_are_named)
{
    struct settings *running = LOAD("listen.address=[::1]:80");
    struct settings *loaded =
        LOAD("listen.address=[0::1]:80", "listen.workers=auto", "admin.address=:9901",
             "listen.cert_file=a", "listen.key_file=b", "retry.deadline=1s");
    FILE *errors = capture_stderr();
    settings_name_restarts(running, loaded);
    assert_captured(errors, "retryd: listen.workers = auto needs a restart; it stays 1\n"
                            "retryd: admin.address = :9901 needs a restart; it stays off\n");
    settings_free(running);
    settings_free(loaded);
}
END_TEST

static void refuse_odd(struct loading *loading, const void *values)
{
    if (*(const int *)values % 2 != 0)
        supplement_error(loading, "pairs", "%d is odd", *(const int *)values);
}

static struct settings *load_supplemented(const char *text, char *override, void *pairs)
{
    static const struct setting row = {"extra", "pairs", &TYPE_COUNT, .preset = "2",
                                       RANGE("1", "9")};
    struct supplement supplement = {{&row, 1}, pairs, "extra.ini", text, refuse_odd};
    return settings_load(&(struct settings_sources){
        .overrides = &override, .override_count = 1, .supplement = &supplement});
}

START_TEST(a_supplement_beats_the_environment_and_loses_to_flags)
{
    int pairs = 0;
    setenv("RETRYD_BACKOFF_BASE", "3s", 1);
    struct settings *settings =
        load_supplemented("[extra]\npairs=4\n[backoff]\nbase=1s\nmax=5s", "backoff.max=7s", &pairs);
    unsetenv("RETRYD_BACKOFF_BASE");
    ck_assert_int_eq(pairs, 4);
    ck_assert_int_eq(settings->routes[0].policy.backoff.base, SECOND);
    ck_assert_int_eq(settings->routes[0].policy.backoff.max, 7 * SECOND);
    settings_free(settings);
}
END_TEST

START_TEST(mistakes_in_a_supplement_are_reported_like_any_other)
{
    int pairs = 0;
    FILE *errors = capture_stderr();
    ck_assert_ptr_null(load_supplemented("[extra]\npairs=3\n", "extra.piars=4", &pairs));
    assert_captured(errors,
                    "retryd: command line: unknown key \"piars\" in [extra]; did you mean pairs?\n"
                    "extra.ini:2: 3 is odd\n");
}
END_TEST

SUITE("settings", words_become_the_values_that_the_policy_expects, a_url_is_taken_apart,
      the_longest_path_wins_and_then_the_earliest_literal,
      a_path_is_ambiguous_if_its_readings_pick_different_routes,
      a_request_path_may_be_longer_and_deeper_than_any_route,
      matching_agrees_with_trying_each_route, only_changes_that_need_a_restart_are_named,
      a_supplement_beats_the_environment_and_loses_to_flags,
      mistakes_in_a_supplement_are_reported_like_any_other)
