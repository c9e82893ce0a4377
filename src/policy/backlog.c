#include "policy/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/backoff.h"

static constexpr int UNANSWERED_MOST = 4;
static constexpr duration UNANSWERED_COUNTS_FOR = SECOND;

/* Timers fire late, so a release may catch up by this much. Any more would be a burst. */
static constexpr duration CATCH_UP = 5 * MILLISECOND;

#define FIRST_WAITER(backlog, order) \
    ((struct waiter *)((char *)(backlog)->order.items[0].node - offsetof(struct waiter, order)))

struct backlog *backlog_new(struct breaker *const *endpoints, int count)
{
    size_t size = count * sizeof(struct breaker *);
    struct backlog *backlog = must_zeroed(sizeof *backlog + size);
    TAILQ_INIT(&backlog->unanswered);
    backlog->probes.outage = NEVER;
    backlog->endpoint_count = count;
    memcpy(backlog->endpoints, endpoints, size);
    return backlog;
}

bool backlog_is_for(const struct backlog *backlog, struct breaker *const *endpoints, int count)
{
    return count == backlog->endpoint_count &&
           memcmp(backlog->endpoints, endpoints, count * sizeof(struct breaker *)) == 0;
}

void backlog_free(struct backlog *backlog)
{
    heap_free(&backlog->by_age);
    heap_free(&backlog->by_attempts);
    free(backlog);
}

static instant outage_began(const struct backlog *backlog)
{
    return breakers_outage_began(backlog->endpoints, backlog->endpoint_count);
}

/* Takes one number whatever the jitter, so that a comparison of jitters meets the same luck in
 * the probes that connect, which draw from `random` too. */
static void draw_probe_delay(struct backlog *backlog, const struct backoff_rules *rules,
                             struct random *random)
{
    struct random copy = *random;
    random_next(random);
    backlog->probes.delay =
        backoff_delay(rules, ++backlog->probes.drawn, backlog->probes.delay, &copy);
}

void backlog_join(struct backlog *backlog, struct waiter *waiter, instant since, int attempts,
                  struct random *random)
{
    waiter->state = WAITER_QUEUED;
    heap_add(&backlog->by_age, (struct heap_entry){since, backlog->arrivals++, &waiter->by_age});
    heap_add(&backlog->by_attempts, (struct heap_entry){attempts, since, &waiter->by_attempts});

    if (backlog->probes.outage != outage_began(backlog)) {
        backlog->probes.outage = outage_began(backlog);
        backlog->probes.drawn = 0;
        backlog->probes.delay = 0;
        draw_probe_delay(backlog, waiter->backoff, random);
    }
}

void backlog_leave(struct backlog *backlog, struct waiter *waiter)
{
    if (waiter->state == WAITER_QUEUED) {
        heap_remove(&backlog->by_age, &waiter->by_age);
        heap_remove(&backlog->by_attempts, &waiter->by_attempts);
    } else if (waiter->state == WAITER_RELEASED) {
        TAILQ_REMOVE(&backlog->unanswered, waiter, unanswered);
        backlog->unanswered_count--;
    }
    waiter->state = WAITER_OUT;
}

static instant next_unanswered_lapses(const struct backlog *backlog)
{
    const struct waiter *first = TAILQ_FIRST(&backlog->unanswered);
    return first != nullptr ? first->released_at + UNANSWERED_COUNTS_FOR : NEVER;
}

static void start_release(struct backlog *backlog, duration max_wait, instant now)
{
    duration span = least((now - outage_began(backlog)) / 2, 2 * max_wait);
    backlog->release.gap = span / (int64_t)backlog->by_age.count;
    backlog->release.last = now - backlog->release.gap;
    backlog->release.limit = now + 2 * max_wait;
}

void backlog_update(struct backlog *backlog, duration max_wait, instant now)
{
    while (now >= next_unanswered_lapses(backlog))
        backlog_leave(backlog, TAILQ_FIRST(&backlog->unanswered));

    bool waiting = backlog->by_age.count > 0;
    bool releasing =
        waiting && breakers_in(backlog->endpoints, backlog->endpoint_count, BREAKER_CLOSED) != 0;
    if (releasing && !backlog->release.running)
        start_release(backlog, max_wait, now);
    backlog->release.running = releasing;

    for (int i = 0; i < backlog->endpoint_count; i++) {
        struct breaker *endpoint = backlog->endpoints[i];
        endpoint->has_backlog |= waiting || backlog->unanswered_count > 0;
        if (waiting && !endpoint->missed)
            endpoint->missed = true;
    }
}

static instant release_due(const struct backlog *backlog)
{
    instant last = backlog->release.last;
    instant forced = last + (backlog->release.limit - last) / (int64_t)backlog->by_age.count;
    bool room = backlog->unanswered_count < UNANSWERED_MOST;
    return room ? least(last + backlog->release.gap, forced) : forced;
}

static instant expiry_due(const struct backlog *backlog, duration max_wait)
{
    return instant_after(backlog->by_age.items[0].key, max_wait);
}

static instant probe_due(const struct backlog *backlog)
{
    instant attempted = -1;
    for (int i = 0; i < backlog->endpoint_count; i++)
        if (backlog->endpoints[i]->state == BREAKER_FAILING)
            attempted = greatest(attempted, backlog->endpoints[i]->attempted_at);
    return attempted < 0 ? NEVER : instant_after(attempted, backlog->probes.delay);
}

instant backlog_due(const struct backlog *backlog, duration max_wait)
{
    if (backlog->by_age.count == 0)
        return NEVER;
    if (backlog->release.running)
        return least(release_due(backlog), next_unanswered_lapses(backlog));
    return least(expiry_due(backlog, max_wait), probe_due(backlog));
}

static struct waiter *take_oldest(struct backlog *backlog)
{
    struct waiter *waiter = FIRST_WAITER(backlog, by_age);
    backlog_leave(backlog, waiter);
    return waiter;
}

static struct waiter *release_oldest(struct backlog *backlog, instant now)
{
    backlog->release.last = greatest(release_due(backlog), now - CATCH_UP);
    struct waiter *waiter = take_oldest(backlog);
    waiter->state = WAITER_RELEASED;
    waiter->released_at = now;
    TAILQ_INSERT_TAIL(&backlog->unanswered, waiter, unanswered);
    backlog->unanswered_count++;
    return waiter;
}

static struct waiter *pick_probe(struct backlog *backlog, struct random *random, instant now)
{
    struct waiter *waiter = FIRST_WAITER(backlog, by_attempts);
    backlog_leave(backlog, waiter);
    waiter->state = WAITER_PROBE;
    draw_probe_delay(backlog, waiter->backoff, random);
    /* Noted now, or a second probe could be picked before this one's thread has sent it. */
    for (int i = 0; i < backlog->endpoint_count; i++)
        backlog->endpoints[i]->attempted_at = now;
    return waiter;
}

struct waiter *backlog_wake(struct backlog *backlog, duration max_wait, struct random *random,
                            instant now)
{
    if (now < backlog_due(backlog, max_wait))
        return nullptr;
    if (backlog->release.running)
        return release_oldest(backlog, now);
    if (now >= expiry_due(backlog, max_wait))
        return take_oldest(backlog);
    return pick_probe(backlog, random, now);
}
