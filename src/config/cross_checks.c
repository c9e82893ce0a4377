/* What follows from several settings together: values that contradict. */
#include "config/loading.h"

/* Of two settings that contradict, the one that was set last is the one to point at. */
static bool is_later(const struct origin *a, const struct origin *b)
{
    if (a->inherited != b->inherited)
        return b->inherited;
    return a->source != b->source ? a->source > b->source : a->line > b->line;
}

/* False too if a value is unreadable, or if the two were compared outside the route. */
static bool is_above(struct slot low, struct slot high)
{
    return !low.origin->wrong && !high.origin->wrong &&
           !(low.origin->inherited && high.origin->inherited) &&
           *(const duration *)low.value > *(const duration *)high.value;
}

/* An error, unless it has a harmless `effect` to warn of. */
static void report_above(struct loading *loading, struct slot low, struct slot high,
                         const char *effect)
{
    bool blames_low = is_later(low.origin, high.origin);
    struct slot blamed = blames_low ? low : high, other = blames_low ? high : low;
    struct buffer cause = {};
    slot_print(blamed, &cause);
    buffer_printf(&cause, " is %s %s.%s = ", blames_low ? "above" : "below", other.setting->section,
                  other.setting->key);
    slot_print(other, &cause);
    buffer_add(&cause, TEXT(" ("));
    origin_print(loading->settings, *other.origin, other.setting, &cause);
    if (effect == nullptr)
        slot_error(loading, blamed, "= %.*s)", (int)cause.length, cause.data);
    else
        slot_warning(loading, blamed, "= %.*s), so %s", (int)cause.length, cause.data, effect);
    buffer_free(&cause);
}

static void check_backoff(struct loading *loading, size_t route)
{
    struct slot min = slot_of(loading->settings, route, ID_backoff_min);
    struct slot base = slot_of(loading->settings, route, ID_backoff_base);
    struct slot max = slot_of(loading->settings, route, ID_backoff_max);
    if (slot_is_set(min) && is_above(min, max))
        report_above(loading, min, max, nullptr);
    else if (is_above(min, base))
        report_above(loading, min, base, "early retries have no jitter");
    if (is_above(base, max))
        report_above(loading, base, max, nullptr);
}

static void check_supplement(struct loading *loading)
{
    const struct settings_store *store = loading->settings->store;
    for (size_t i = 0; i < store->supplement.table.count; i++)
        if (store->supplement_origins[i].wrong)
            return;
    if (store->supplement.check != nullptr)
        store->supplement.check(loading, store->supplement.values);
}

void loading_finish(struct loading *loading, bool needs_upstream)
{
    loading_inherit(loading->settings);
    for (size_t route = 0; route < loading->settings->route_count; route++)
        check_backoff(loading, route);
    loading_link_routes(loading);
    loading_check_connections(loading, needs_upstream);
    check_supplement(loading);
    if (loading->errors == 0)
        loading_warn_of_idle_settings(loading);
}
