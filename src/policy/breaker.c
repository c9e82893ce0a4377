#include "policy/breaker.h"

static constexpr duration PROBE_GAP_LEAST = 25 * MILLISECOND;
static constexpr duration PROBE_GAP_MOST = 100 * MILLISECOND;
/* While no request waits, the gaps stretch with the number of open breakers, or a name with many
 * dead addresses would cost thousands of connections a second. They stay under a second. */
static constexpr int OPEN_PER_STRETCH = 8;
static constexpr int STRETCH_MOST = 8;

static constexpr duration FORGOTTEN_AFTER = 20 * SECOND; /* unless max_wait is a duration */

/* Timeouts that return this soon are the same overload, not a second outage. */
static constexpr duration RELAPSE_WITHIN = 5 * SECOND;

static constexpr duration TRIAL_GAP_FIRST = 250 * MILLISECOND;
static constexpr int TRIAL_GAP_DOUBLINGS = 4;
/* How long a trial waits for a request that could be retried, before it takes any. */
static constexpr duration TRIAL_PREFERENCE = 500 * MILLISECOND;

static constexpr int BAD_GATEWAY = 502;
static constexpr int SERVICE_UNAVAILABLE = 503;

struct condition breaker_condition(const struct breaker *breaker)
{
    enum breaker_state state = breaker->state;
    int status = breaker->cause.status;
    return (struct condition){.state = state,
                              .like_restart = state == BREAKER_UNREACHABLE ||
                                              status == BAD_GATEWAY ||
                                              status == SERVICE_UNAVAILABLE,
                              .timed_out = breaker->cause.kind == CAUSE_TIMEOUT};
}

struct streak breakers_streak(struct breaker *const *breakers, int count)
{
    struct streak streak = {};
    for (int i = 0; i < count; i++) {
        int failures = breakers[i]->failures;
        if (failures == 0 && breakers[i]->state == BREAKER_CLOSED)
            return (struct streak){};
        streak.failures += failures;
        streak.failed_at = greatest(streak.failed_at, breakers[i]->failed_at);
    }
    return streak;
}

static bool is_relapse(const struct breaker *breaker, instant now)
{
    return breaker->cause.kind == CAUSE_TIMEOUT && breaker->recovered_at > 0 &&
           now < breaker->recovered_at + RELAPSE_WITHIN;
}

static void open_as(struct breaker *breaker, enum breaker_state state, instant now)
{
    if (breaker->state == BREAKER_CLOSED) {
        if (!is_relapse(breaker, now))
            breaker->outage_began = now;
        breaker->untold_changes++;
    }
    breaker->state = state;
}

static void close_breaker(struct breaker *breaker, bool forgotten, instant now)
{
    breaker->state = BREAKER_CLOSED;
    breaker->untold_changes++;
    breaker->forgotten = forgotten;
    breaker->closed_at = now;
    if (!forgotten)
        breaker->recovered_at = now;
}

static void schedule_trial(struct breaker *breaker, instant now)
{
    breaker->next_trial = now + (TRIAL_GAP_FIRST << least(breaker->trials, TRIAL_GAP_DOUBLINGS));
}

void breaker_note_failure(struct breaker *breaker, struct breaker_rules rules,
                          struct failure_cause cause, instant now)
{
    breaker->failed_at = now;
    if (breaker->state != BREAKER_UNREACHABLE)
        breaker->cause = cause;
    if (rules.failures == 0 || breaker->state != BREAKER_CLOSED)
        return;
    int before = atomic_fetch_add(&breaker->failures, 1);
    if (before == 0)
        breaker->trials = 0;
    if (before + 1 >= rules.failures) {
        breaker->failures = rules.failures;
        schedule_trial(breaker, now);
        open_as(breaker, BREAKER_FAILING, now);
    }
}

void breaker_note_unreachable(struct breaker *breaker, instant tried_at, instant now)
{
    /* A connection that began in the outage can time out after the outage has ended. */
    if (tried_at < breaker->recovered_at)
        return;
    breaker->failed_at = now;
    if (breaker->state != BREAKER_UNREACHABLE) {
        breaker->cause = (struct failure_cause){.kind = CAUSE_UNREACHABLE};
        open_as(breaker, BREAKER_UNREACHABLE, now);
        breaker->next_probe = greatest(breaker->next_probe, now + PROBE_GAP_LEAST);
    }
}

void breaker_note_connection(struct breaker *breaker, instant now)
{
    if (breaker->state == BREAKER_UNREACHABLE)
        breaker_note_success(breaker, now);
}

void breaker_note_head(struct breaker *breaker, instant now)
{
    if (breaker->state == BREAKER_FAILING)
        close_breaker(breaker, false, now);
}

void breaker_note_success(struct breaker *breaker, instant now)
{
    close_breaker(breaker, false, now);
    breaker->failures = 0;
}

instant breaker_forgotten_at(const struct breaker *breaker, struct breaker_rules rules)
{
    if (breaker->state == BREAKER_CLOSED)
        return NEVER;
    duration after = rules.max_wait == MAX_WAIT_AUTO ? FORGOTTEN_AFTER : rules.max_wait;
    return rules.failures == 0 ? 0 : instant_after(breaker->failed_at, after);
}

void breaker_forget(struct breaker *breaker, instant now)
{
    close_breaker(breaker, true, now);
    breaker->failures = 0;
}

instant breaker_trial_due(const struct breaker *breaker, bool repeatable)
{
    if (breaker->state != BREAKER_FAILING || breaker->on_trial)
        return NEVER;
    return breaker->next_trial + (repeatable ? 0 : TRIAL_PREFERENCE);
}

void breaker_start_trial(struct breaker *breaker, instant now)
{
    breaker->on_trial = true;
    breaker->trials = (int)least(breaker->trials + 1, TRIAL_GAP_DOUBLINGS);
    schedule_trial(breaker, now);
}

/* Only an endpoint that someone wants is probed, so an idle sidecar stays idle. */
instant breaker_probe_due(const struct breaker *breaker)
{
    bool is_wanted = breaker->missed || breaker->awaited > 0;
    return breaker->state == BREAKER_UNREACHABLE && is_wanted && !breaker->probing
               ? breaker->next_probe
               : NEVER;
}

void breaker_start_probe(struct breaker *breaker, int open_count, struct random *random,
                         instant now)
{
    breaker->probing = true;
    breaker->missed = false;
    int64_t stretch =
        breaker->awaited > 0 ? 1 : least(1 + open_count / OPEN_PER_STRETCH, STRETCH_MOST);
    breaker->next_probe = now + stretch * random_between(random, PROBE_GAP_LEAST, PROBE_GAP_MOST);
}

void breaker_end_probe(struct breaker *breaker, bool connected, instant now)
{
    breaker->probing = false;
    if (connected)
        breaker_note_connection(breaker, now);
    else if (breaker->state == BREAKER_UNREACHABLE)
        breaker->failed_at = now;
}
