/* Settings. Input: a file and, in a second part, lines for --set. */
#include "ini.h"
#include "route/host.h"
#include "target.h"

void fuzz(struct text input)
{
    struct settings *settings = ini_load(input, nullptr);
    for (size_t i = 0; settings != nullptr && i < settings->route_count; i++) {
        const struct route *route = &settings->routes[i];
        REQUIRE(route->policy.retry.max_attempts >= 1 && route->policy.retry.deadline > 0);
        REQUIRE(route->idle_timeout > 0 && route->upstream < settings->upstream_count);
        REQUIRE(strcmp(route->upstream_name, settings->upstreams[route->upstream].name) == 0);
        /* A host without a port may lose to the same one with :80, so a port is added. */
        struct buffer host = {};
        const char *last = strrchr(route->host, ':');
        bool has_port = last != nullptr && strchr(last, ']') == nullptr;
        buffer_printf(&host, "%s%s", route->host, has_port ? "" : ":64999");
        struct route_match match =
            settings_match(settings, buffer_text(&host), text_of(route->path));
        REQUIRE(i == 0 || match.route == i ||
                strstr(settings->routes[match.route].host, ":64999") != nullptr ||
                host.length > HOST_LENGTH_MAX);
        buffer_free(&host);
    }
    settings_free(settings);
}
