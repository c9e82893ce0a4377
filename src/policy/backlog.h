/* The calls that wait for any one of a list of endpoints, or for the end of a pause, and the pace
 * at which they leave. Everything here needs the gate's lock. */
#ifndef RETRYD_POLICY_BACKLOG_H
#define RETRYD_POLICY_BACKLOG_H

#include "policy/pause.h"
#include "policy/survey.h"
#include "policy/waiter.h"

struct backlog {
    struct heap by_age, by_attempts;
    int64_t arrivals;
    size_t members; /* calls that point to it, whether they still wait or not */

    struct {
        bool running; /* backlog_update ends it once none waits */
        bool is_wary; /* the service was timing out */
        instant began, last;
        int64_t count;              /* of all that it has had to let go */
        duration shortest, longest; /* that it may take */
        size_t unanswered, window;
        duration best_answer;
    } release;

    struct {
        instant outage; /* when the outage that these belong to began */
        int drawn;
        duration delay;
    } probes;

    struct survey survey; /* of its endpoints; the gate keeps it fresh */
    bool is_awaiting;     /* it is counted in their `awaited` */

    struct backlog *next;
    struct pause *pause; /* if it waits for that, it has no endpoints */
    int endpoint_count;
    struct breaker *endpoints[] __attribute__((counted_by(endpoint_count)));
};

struct backlog *backlog_new(struct breaker *const *endpoints, int count);
struct backlog *backlog_for_pause(struct pause *pause);
bool backlog_is_for(const struct backlog *backlog, struct breaker *const *endpoints, int count);
void backlog_free(struct backlog *backlog);

/* Whether it has members or remembers an outage, and does not use `gone`, which may be nullptr. */
bool backlog_is_needed(const struct backlog *backlog, const struct breaker *gone);

/* The waiter's own fields are set. `since` is when it first began to wait. */
void backlog_join(struct backlog *backlog, struct waiter *waiter, instant since, int attempts,
                  struct random *random);
void backlog_leave(struct backlog *backlog, struct waiter *waiter);
/* Its attempt was a success. */
void backlog_note_success(struct backlog *backlog, const struct waiter *waiter, instant now);

/* Catches up with the time and its survey. */
void backlog_update(struct backlog *backlog, instant now);

/* Whether its release is against the clock, and the service has yet to answer some of it. A new
 * request that went ahead could then cost an old one its deadline. */
bool backlog_is_pressed(const struct backlog *backlog);
/* How long it takes at most for all that wait now to be released. */
duration backlog_time_to_clear(const struct backlog *backlog);

/* `attempted_at` is when a failing endpoint was last tried. Picking a probe moves it. */
instant backlog_due(const struct backlog *backlog, instant attempted_at);

/* A waiter whose turn has come, or nullptr. */
struct waiter *backlog_wake(struct backlog *backlog, instant *attempted_at, struct random *random,
                            instant now);

/* The oldest waiter of a backlog that is stuck. */
struct waiter *backlog_dismiss(struct backlog *backlog);

static inline bool backlog_is_stuck(const struct backlog *backlog)
{
    return backlog->by_age.count > 0 && !backlog->release.running;
}

#endif
