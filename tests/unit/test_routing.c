/* Hosts, named upstreams and stripped paths. */
#include "base/memory.h"
#include "config/settings.h"
#include "suites.h"

static struct settings *load()
{
    char *flags[] = {"upstream.a.url=http://a.test",
                     "limits.idle_timeout=7s",
                     "budget.ratio=50%",
                     "route.exact.host=API.example.com.",
                     "route.exact.path=/v1",
                     "route.port.host=api.example.com:8443",
                     "route.tls.host=tls.test:443",
                     "route.wide.host=*.example.com",
                     "route.narrow.host=*.eu.example.com",
                     "route.six.host=[0::1]",
                     "route.deep.path=/v1/deep",
                     "route.deep.idle_timeout=1h",
                     "route.cut.path=/pay/*",
                     "route.cut.strip_path=on",
                     "route.cut.upstream=A",
                     "route.near.path=/near",
                     "route.near.upstream=a",
                     "route.own.path=/own",
                     "route.own.strip_path=on"};
    return must(settings_load(
        &(struct settings_sources){.overrides = flags, .override_count = COUNT_OF(flags)}));
}

START_TEST(the_most_exact_host_wins_and_then_the_path)
{
    static const char *const cases[][3] = {{"api.example.com", "/v1/deep", "exact"},
                                           {"Api.Example.COM.:80", "/v1", "exact"},
                                           {"api.example.com:", "/v1", "exact"},
                                           {"api.example.com:8443", "/v1", "port"},
                                           {"tls.test", "/", "tls"},
                                           {"tls.test:80", "/", "default"},
                                           {"api.example.com", "/v2", "wide"},
                                           {"eu.example.com", "/v1/deep", "wide"},
                                           {"a.b.eu.example.com", "", "narrow"},
                                           {"a.example.com", "*", "wide"},
                                           {"[::0:1]:80", "/", "six"},
                                           {"[::1", "/", "default"},
                                           {"[::1]x", "/", "default"},
                                           {"example.com", "/v1/deep", "deep"},
                                           {".example.com", "/", "default"},
                                           {"badexample.com", "/", "default"},
                                           {"a.example.com:x", "/", "default"},
                                           {"a.example.com.test", "/", "default"},
                                           {"", "/v1/deep", "deep"}};
    struct settings *settings = load();
    ck_assert(settings_have_hosts(settings));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route_match match =
            settings_match(settings, text_of(cases[i][0]), text_of(cases[i][1]));
        const struct route *route = &settings->routes[match.route];
        ck_assert_str_eq(route->name, cases[i][2]);
        ck_assert(match.matches_host == (route->host[0] != '\0'));
        ck_assert_int_eq(route->idle_timeout,
                         strcmp(route->name, "deep") == 0 ? 3600 * SECOND : 7 * SECOND);
    }
    settings_free(settings);
}
END_TEST

START_TEST(a_prefix_is_cut_off_only_where_that_is_sound)
{
    static const char *const cases[][2] = {{"/pay/1", ""},
                                           {"/pay/1/", "/"},
                                           {"//%70ay;v=1//;x/2;y/z", "/z"},
                                           {"/pay/1//a%2Fb", "//a%2Fb"},
                                           {"/pay/1/a/../b", "/a/../b"},
                                           {"/pay/1#/..", "#/.."},
                                           {"/near/x", "/near/x"},
                                           {"/pay/1/../2"},
                                           {"/pay%2F1/x"},
                                           {"/pay/1%2fx"},
                                           {"/pay/./1"},
                                           {"/own/%2e%2e/own"},
                                           {"/own/..;/own"},
                                           {"/own/a%2Fb/../../x"},
                                           {"/x/../own"},
                                           {"/own;a%2Fb"},
                                           {"/near/../x"}};
    struct settings *settings = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text path = text_of(cases[i][0]);
        struct route_match match = settings_match(settings, TEXT(""), path);
        ck_assert_msg(match.splits_upstreams == (cases[i][1] == nullptr), "%s", path.at);
        if (!match.splits_upstreams)
            ck_assert_str_eq(path.at + settings_stripped_length(settings, match.route, path),
                             cases[i][1]);
    }
    struct route_match match = settings_match(settings, TEXT(""), TEXT("/v1/deep/../x"));
    ck_assert(match.is_ambiguous && !match.splits_upstreams);
    settings_free(settings);
}
END_TEST

START_TEST(a_route_knows_its_upstream_by_index)
{
    struct settings *settings = load();
    size_t route = settings_match_route(settings, TEXT("/pay/1")).route;
    const struct upstream_settings *upstream =
        &settings->upstreams[settings->routes[route].upstream];
    ck_assert_str_eq(upstream->name, "a");
    ck_assert(upstream->budget.ratio == 0.5 && settings->upstreams[0].budget.ratio == 0.5);
    ck_assert(settings->upstream_count == 2 && settings->upstreams[0].upstream.url.count == 0);
    settings_free(settings);
}
END_TEST

SUITE("routing", the_most_exact_host_wins_and_then_the_path,
      a_prefix_is_cut_off_only_where_that_is_sound, a_route_knows_its_upstream_by_index)
