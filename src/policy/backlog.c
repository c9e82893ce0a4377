#include "policy/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/backoff.h"

/* The release is never slower than the backlog came. It goes up to this many times as fast while
 * fewer than a window of its requests are unanswered, and prompt answers widen the window. */
static constexpr double TOP_SPEED = 2.5;
static constexpr size_t FIRST_WINDOW = 4;
static constexpr int PROMPT_WITHIN = 2; /* times the best answer */

/* Requests that go closer together than this arrive in a bunch whenever the service or its machine
 * pauses. Only a deadline sends them faster than the busy speed. */
static constexpr duration BUNCHING_GAP = 10 * MILLISECOND;
static constexpr double BUSY_SPEED = 2;

/* The share of the oldest request's remaining time within which the release tries to end. */
static constexpr double TIME_LEFT_USED = 0.7;

/* A service that was timing out still works through its own queue, and a backlog that left as fast
 * as it came would keep it from catching up. */
static constexpr duration SPAN_AFTER_TIMEOUTS = 10 * SECOND;

/* Timers fire late, so a release may catch up by this much. Any more would be a burst. */
static constexpr duration CATCH_UP = 5 * MILLISECOND;

#define FIRST_WAITER(backlog, order) \
    ((struct waiter *)((char *)(backlog)->order.items[0].node - offsetof(struct waiter, order)))

static struct backlog *empty_backlog(int count)
{
    struct backlog *backlog = must_zeroed(sizeof *backlog + count * sizeof(struct breaker *));
    backlog->release.last = -NEVER;
    backlog->probes.outage = NEVER;
    backlog->endpoint_count = count;
    return backlog;
}

struct backlog *backlog_new(struct breaker *const *endpoints, int count)
{
    struct backlog *backlog = empty_backlog(count);
    memcpy(backlog->endpoints, endpoints, count * sizeof(struct breaker *));
    return backlog;
}

struct backlog *backlog_for_pause(struct pause *pause)
{
    struct backlog *backlog = empty_backlog(0);
    backlog->pause = pause;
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

bool backlog_is_needed(const struct backlog *backlog, const struct breaker *gone)
{
    if (backlog->members > 0)
        return true;
    for (int i = 0; gone != nullptr && i < backlog->endpoint_count; i++)
        if (backlog->endpoints[i] == gone)
            return false;
    return backlog->pause == nullptr && backlog->survey.outage.is_total;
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

static void set_pace(struct backlog *backlog)
{
    instant began = backlog->release.began;
    duration held = greatest(began - backlog->by_age.items[0].key, 0);
    duration left = FIRST_WAITER(backlog, by_age)->deadline - began;
    backlog->release.shortest = (duration)((double)held / TOP_SPEED);
    duration wanted = backlog->release.is_wary ? greatest(held, SPAN_AFTER_TIMEOUTS) : held;
    backlog->release.longest = greatest(least(wanted, (duration)((double)left * TIME_LEFT_USED)),
                                        backlog->release.shortest);
}

void backlog_join(struct backlog *backlog, struct waiter *waiter, instant since, int attempts,
                  struct random *random)
{
    waiter->state = WAITER_QUEUED;
    backlog->members++;
    heap_add(&backlog->by_age, (struct heap_entry){since, backlog->arrivals++, &waiter->by_age});
    heap_add(&backlog->by_attempts, (struct heap_entry){attempts, since, &waiter->by_attempts});
    if (backlog->release.running && !waiter->is_latecomer) { /* it follows a reload */
        backlog->release.count++;
        if (FIRST_WAITER(backlog, by_age) == waiter)
            set_pace(backlog);
    }

    instant outage = backlog->survey.outage.began;
    if (backlog->probes.outage != outage) {
        backlog->probes.outage = outage;
        backlog->probes.drawn = 0;
        backlog->probes.delay = 0;
        draw_probe_delay(backlog, waiter->backoff, random);
    }
}

static void dequeue(struct backlog *backlog, struct waiter *waiter, enum waiter_state state)
{
    heap_remove(&backlog->by_age, &waiter->by_age);
    heap_remove(&backlog->by_attempts, &waiter->by_attempts);
    waiter->state = state;
}

void backlog_leave(struct backlog *backlog, struct waiter *waiter)
{
    if (waiter->state == WAITER_QUEUED)
        dequeue(backlog, waiter, WAITER_OUT);
    else if (waiter->state == WAITER_RELEASED)
        backlog->release.unanswered--;
    waiter->state = WAITER_OUT;
    backlog->members--;
}

void backlog_note_success(struct backlog *backlog, const struct waiter *waiter, instant now)
{
    auto release = &backlog->release;
    if (waiter->state != WAITER_RELEASED || release->is_wary)
        return;
    duration taken = now - waiter->released_at;
    release->best_answer = least(release->best_answer, taken);
    /* A window that grew while it was not full would be too wide to notice a pause. */
    if (taken <= PROMPT_WITHIN * release->best_answer + CATCH_UP &&
        release->unanswered >= release->window)
        release->window++;
}

static void start_release(struct backlog *backlog, instant now)
{
    backlog->release.began = now;
    backlog->release.is_wary = backlog->survey.outage.timed_out;
    backlog->release.count = (int64_t)backlog->by_age.count;
    backlog->release.window = FIRST_WINDOW;
    backlog->release.best_answer = NEVER;
    set_pace(backlog);
}

void backlog_update(struct backlog *backlog, instant now)
{
    bool releasing = backlog->by_age.count > 0 &&
                     (backlog->pause != nullptr ? !pause_holds_at(backlog->pause, now)
                                                : !backlog->survey.outage.is_total);
    if (releasing && !backlog->release.running)
        start_release(backlog, now);
    backlog->release.running = releasing;
}

bool backlog_is_pressed(const struct backlog *backlog)
{
    auto release = &backlog->release;
    return release->running && backlog->pause == nullptr && release->longest == release->shortest &&
           release->unanswered > 0 && !FIRST_WAITER(backlog, by_age)->is_latecomer;
}

duration backlog_time_to_clear(const struct backlog *backlog)
{
    return backlog->release.longest / backlog->release.count * (int64_t)backlog->by_age.count;
}

static instant release_due(const struct backlog *backlog)
{
    auto release = &backlog->release;
    duration span = release->longest;
    if (release->unanswered < release->window) {
        duration when_busy = (duration)((double)release->shortest * (TOP_SPEED / BUSY_SPEED));
        duration unbunched = least(when_busy, release->count * BUNCHING_GAP);
        span = least(span, greatest(release->shortest, unbunched));
    }
    return greatest(release->began, release->last + span / release->count);
}

static instant probe_due(const struct backlog *backlog, instant attempted_at)
{
    if (backlog->pause != nullptr)
        return backlog->pause->until;
    if (!survey_has(&backlog->survey, BREAKER_FAILING))
        return NEVER;
    const struct waiter *waiter = FIRST_WAITER(backlog, by_attempts);
    duration delay = backoff_longest_silence(waiter->backoff);
    if (!waiter->has_one_attempt_left)
        delay = least(delay, backlog->probes.delay);
    return instant_after(attempted_at, delay);
}

instant backlog_due(const struct backlog *backlog, instant attempted_at)
{
    if (backlog->by_age.count == 0)
        return NEVER;
    return backlog->release.running ? release_due(backlog) : probe_due(backlog, attempted_at);
}

static struct waiter *release_oldest(struct backlog *backlog, instant now)
{
    backlog->release.last = greatest(release_due(backlog), now - CATCH_UP);
    struct waiter *waiter = FIRST_WAITER(backlog, by_age);
    dequeue(backlog, waiter, WAITER_RELEASED);
    waiter->released_at = now;
    backlog->release.unanswered++;
    return waiter;
}

static struct waiter *pick_probe(struct backlog *backlog, instant *attempted_at,
                                 struct random *random, instant now)
{
    struct waiter *waiter = FIRST_WAITER(backlog, by_attempts);
    dequeue(backlog, waiter, WAITER_PROBE);
    if (backlog->pause != nullptr)
        pause_send_scout(backlog->pause, now);
    else /* now, or a second probe could be picked before this one's thread has sent it */
        *attempted_at = now;
    draw_probe_delay(backlog, waiter->backoff, random);
    return waiter;
}

struct waiter *backlog_wake(struct backlog *backlog, instant *attempted_at, struct random *random,
                            instant now)
{
    if (now < backlog_due(backlog, *attempted_at))
        return nullptr;
    return backlog->release.running ? release_oldest(backlog, now)
                                    : pick_probe(backlog, attempted_at, random, now);
}

struct waiter *backlog_dismiss(struct backlog *backlog)
{
    struct waiter *waiter = FIRST_WAITER(backlog, by_age);
    dequeue(backlog, waiter, WAITER_DISMISSED);
    return waiter;
}
