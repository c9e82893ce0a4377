#include "policy/breaker.h"

static constexpr duration PROBE_GAP_LEAST = 25 * MILLISECOND;
static constexpr duration PROBE_GAP_MOST = 100 * MILLISECOND;

instant breakers_outage_began(struct breaker *const *breakers, int count)
{
    instant began = 0;
    for (int i = 0; i < count; i++)
        began = greatest(began, breakers[i]->outage_began);
    return began;
}

static void open_as(struct breaker *breaker, enum breaker_state state, instant now)
{
    if (breaker->state == BREAKER_CLOSED && !breaker->has_backlog)
        breaker->outage_began = now;
    breaker->state = state;
}

static void close_breaker(struct breaker *breaker)
{
    breaker->state = BREAKER_CLOSED;
    breaker->failures = 0;
}

void breaker_note_failure(struct breaker *breaker, struct breaker_rules rules, instant now)
{
    breaker->failed_at = now;
    if (rules.failures == 0 || breaker->state != BREAKER_CLOSED)
        return;
    if (atomic_fetch_add(&breaker->failures, 1) + 1 >= rules.failures) {
        open_as(breaker, BREAKER_FAILING, now);
        breaker->attempted_at = now;
    }
}

void breaker_note_unreachable(struct breaker *breaker, instant tried_at, instant now)
{
    /* A connection that began in the outage can time out after the outage has ended. */
    if (tried_at < breaker->recovered_at)
        return;
    breaker->failed_at = now;
    if (breaker->state != BREAKER_UNREACHABLE) {
        open_as(breaker, BREAKER_UNREACHABLE, now);
        breaker->next_probe = greatest(breaker->next_probe, now + PROBE_GAP_LEAST);
    }
}

void breaker_note_connection(struct breaker *breaker, instant now)
{
    if (breaker->state == BREAKER_UNREACHABLE) {
        close_breaker(breaker);
        breaker->recovered_at = now;
    }
}

void breaker_note_success(struct breaker *breaker, instant now)
{
    breaker_note_connection(breaker, now);
    close_breaker(breaker);
}

static instant forgotten_at(const struct breaker *breaker, struct breaker_rules rules)
{
    if (breaker->state == BREAKER_CLOSED)
        return NEVER;
    return rules.failures == 0 ? 0 : instant_after(breaker->failed_at, rules.max_wait);
}

void breaker_forget(struct breaker *breaker, struct breaker_rules rules, instant now)
{
    if (now >= forgotten_at(breaker, rules))
        close_breaker(breaker);
}

/* Only an endpoint that someone wants is probed, so an idle sidecar stays idle. */
static instant probe_due(const struct breaker *breaker)
{
    bool wanted = breaker->state == BREAKER_UNREACHABLE && breaker->missed && !breaker->probing;
    return wanted ? breaker->next_probe : NEVER;
}

bool breaker_start_probe(struct breaker *breaker, struct random *random, instant now)
{
    if (now < probe_due(breaker))
        return false;
    breaker->probing = true;
    breaker->missed = false;
    breaker->next_probe = now + random_between(random, PROBE_GAP_LEAST, PROBE_GAP_MOST);
    return true;
}

void breaker_end_probe(struct breaker *breaker, bool connected, instant now)
{
    breaker->probing = false;
    if (connected)
        breaker_note_connection(breaker, now);
    else if (breaker->state == BREAKER_UNREACHABLE)
        breaker->failed_at = now;
}

instant breaker_due(const struct breaker *breaker, struct breaker_rules rules)
{
    return least(probe_due(breaker), forgotten_at(breaker, rules));
}
