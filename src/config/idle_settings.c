/* Warnings of settings that cannot take effect. One that several routes share is idle only if it is
 * so in all of them. A default is never idle. */
#include <stdlib.h>

#include "base/memory.h"
#include "config/loading.h"

/* What a route's requests go by. */
struct use {
    const struct settings *settings;
    const struct upstream_settings *upstream;
    const struct policy *policy;
    const struct retry_rules *retry;
    duration hedge;
};

/* The deadline cuts no gRPC call that has been sent, so there a longer timeout is of use. */
static bool timeout_is_late(struct use use)
{
    return use.retry->attempt_timeout >= use.retry->deadline &&
           use.upstream->upstream.protocol != UPSTREAM_HTTP2;
}

static bool hedge_is_late(struct use use)
{
    return use.hedge != NEVER &&
           use.hedge >= least(use.retry->deadline, use.retry->attempt_timeout);
}

static bool has_one_attempt(struct use use)
{
    return use.retry->max_attempts == 1;
}

static bool delay_is_late(struct use use)
{
    return use.retry->max_attempts > 1 && use.hedge >= use.retry->deadline &&
           use.policy->hedge.after.percentile == 0 &&
           use.policy->backoff.min >= use.retry->deadline;
}

/* It still ends a probe, but that is not what it is set for. */
static bool connect_timeout_is_late(struct use use)
{
    return use.upstream->upstream.connect_timeout > use.retry->deadline;
}

static bool wait_is_late(struct use use)
{
    return use.upstream->breaker.max_wait > use.retry->deadline;
}

static bool has_no_breaker(struct use use)
{
    return use.upstream->breaker.failures == 0;
}

static bool has_no_budget(struct use use)
{
    return use.upstream->budget.ratio < 0;
}

static bool has_no_http2(struct use use)
{
    return !use.settings->listen.http2;
}

static bool has_fewer_connections(struct use use)
{
    return use.settings->limits.max_streams > use.settings->limits.max_connections;
}

static const struct rule {
    enum setting_id id;
    bool (*is_idle)(struct use use);
    const char *why;
} RULES[] = {
    {ID_retry_attempt_timeout, timeout_is_late,
     "retry.deadline ends the attempt first, unless it is a gRPC call"},
    {ID_hedge_after, hedge_is_late,
     "retry.deadline or retry.attempt_timeout ends the attempt first"},
    {ID_hedge_after, has_one_attempt, "a hedge is an attempt, and retry.max_attempts is 1"},
    {ID_retry_idempotency_key, has_one_attempt, "retry.max_attempts is 1"},
    {ID_retry_max_attempts, delay_is_late,
     "backoff.min leaves no time for a retry within retry.deadline"},
    {ID_upstream_connect_timeout, connect_timeout_is_late, "retry.deadline ends the wait first"},
    {ID_breaker_max_wait, wait_is_late, "retry.deadline ends the wait first"},
    {ID_breaker_max_wait, has_no_breaker, "breaker.failures is off"},
    {ID_budget_min_per_second, has_no_budget, "budget.ratio is off"},
    {ID_budget_window, has_no_budget, "budget.ratio is off"},
    {ID_limits_max_streams, has_no_http2, "listen.http2 is off"},
    {ID_limits_max_streams, has_fewer_connections,
     "each stream counts towards limits.max_connections, which is lower"},
};

/* Whose value a route goes by. One that equals the general value counts as that, so that what
 * `retryd check` prints draws no more warnings than its source. */
static size_t owner_for(const struct settings *settings, size_t route, enum setting_id id)
{
    const struct setting *setting = &SETTINGS[id];
    size_t upstream = setting->flag == PER_UPSTREAM ? settings->routes[route].upstream : 0;
    size_t owner = setting->flag == PER_ROUTE ? route : upstream;
    const void *own = slot_of(settings, owner, id).value, *general = slot_of(settings, 0, id).value;
    return memcmp(own, general, setting->type->size) != 0 ? owner : 0;
}

static void warn(struct loading *loading, struct slot slot, const char *why)
{
    struct buffer value = {};
    slot_print(slot, &value);
    if (!text_equals(buffer_text(&value), text_of(slot.setting->preset)))
        slot_warning(loading, slot, "= %.*s has no effect: %s", (int)value.length, value.data, why);
    buffer_free(&value);
}

static void apply(struct loading *loading, const struct rule *rule)
{
    const struct settings *settings = loading->settings;
    size_t count = settings->route_count + settings->upstream_count;
    enum : uint8_t { UNUSED, IDLE, NEEDED } *verdicts = must_zeroed(count * sizeof *verdicts);
    bool default_leads_nowhere =
        settings->upstreams[0].upstream.url.count == 0 && settings->upstream_count > 1;
    for (size_t route = default_leads_nowhere ? 1 : 0; route < settings->route_count; route++) {
        const struct policy *policy = &settings->routes[route].policy;
        struct use use = {settings, &settings->upstreams[settings->routes[route].upstream], policy,
                          &policy->retry, policy->hedge.after.fixed};
        size_t owner = owner_for(settings, route, rule->id);
        if (verdicts[owner] != NEEDED)
            verdicts[owner] = rule->is_idle(use) ? IDLE : NEEDED;
    }
    for (size_t owner = 0; owner < count; owner++)
        if (verdicts[owner] == IDLE)
            warn(loading, slot_of(settings, owner, rule->id), rule->why);
    free(verdicts);
}

void loading_warn_of_idle_settings(struct loading *loading)
{
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        apply(loading, &RULES[i]);
}
