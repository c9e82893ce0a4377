/* The calls that wait for any one of a list of endpoints, and the pace at which they leave.
 * Everything here needs the gate's lock. */
#ifndef RETRYD_POLICY_BACKLOG_H
#define RETRYD_POLICY_BACKLOG_H

#include "policy/breaker.h"
#include "policy/waiter.h"

struct backlog {
    struct heap by_age, by_attempts;
    int64_t arrivals;

    struct {
        bool running;
        duration gap;
        instant last, limit;
    } release;
    TAILQ_HEAD(, waiter) unanswered; /* in the order of their release */
    size_t unanswered_count;

    struct {
        instant outage; /* when the outage that these belong to began */
        int drawn;
        duration delay;
    } probes;

    struct backlog *next;
    int endpoint_count;
    struct breaker *endpoints[] __attribute__((counted_by(endpoint_count)));
};

struct backlog *backlog_new(struct breaker *const *endpoints, int count);
bool backlog_is_for(const struct backlog *backlog, struct breaker *const *endpoints, int count);
void backlog_free(struct backlog *backlog);

/* The waiter's ticket and backoff are set. `since` is when it first began to wait. */
void backlog_join(struct backlog *backlog, struct waiter *waiter, instant since, int attempts,
                  struct random *random);
void backlog_leave(struct backlog *backlog, struct waiter *waiter);

/* Catches up with the time and the breakers, and tells the breakers that it needs them. */
void backlog_update(struct backlog *backlog, duration max_wait, instant now);

instant backlog_due(const struct backlog *backlog, duration max_wait);

/* A waiter whose wait ends now, or nullptr. */
struct waiter *backlog_wake(struct backlog *backlog, duration max_wait, struct random *random,
                            instant now);

#endif
