/* Settings. Input: a file and, in a second part, lines for --set. */
#include "ini.h"
#include "target.h"

void fuzz(struct text input)
{
    struct settings *settings = ini_load(input, nullptr);
    for (size_t i = 0; settings != nullptr && i < settings->route_count; i++) {
        const struct route *route = &settings->routes[i];
        REQUIRE(route->policy.retry.max_attempts >= 1 && route->policy.retry.deadline > 0);
        REQUIRE(i == 0 || settings_match_route(settings, text_of(route->path)).route == i);
    }
    settings_free(settings);
}
