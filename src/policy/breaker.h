/* One endpoint's health. The atomic fields may be used without the gate's lock. */
#ifndef RETRYD_POLICY_BREAKER_H
#define RETRYD_POLICY_BREAKER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/heap.h"
#include "base/random.h"
#include "policy/gate.h"
#include "policy/load.h"

/* All of a breaker that a survey depends on: its times change only with its state. */
struct condition {
    enum breaker_state state;
    bool like_restart; /* it cannot be reached, or last answered 502 or 503 */
    bool timed_out;    /* it last failed by taking too long */
};

struct alarm {
    struct heap_node node;
    bool is_set;
};

struct breaker {
    _Atomic enum breaker_state state;
    _Atomic int failures; /* in a row */
    _Atomic bool on_trial;
    struct endpoint_load load; /* kept only while there is another endpoint to choose */

    bool missed; /* a request could not use it since the last probe */
    int awaited; /* by this many backlogs that are not empty */
    bool probing;
    bool forgotten; /* it last closed for want of failures, not on a sign of life */
    struct failure_cause cause;
    instant outage_began, failed_at, closed_at, recovered_at;
    instant next_probe, next_trial;
    int trials; /* since it last worked */

    /* The gate's own records. */
    const char *name;
    int holds;
    struct condition known;
    struct alarm probe_alarm, forget_alarm;
    bool has_news;
    uint64_t untold_changes;
    uint64_t turned_away_before; /* the gate's count, when it opened */
    TAILQ_ENTRY(breaker) link;
};

struct condition breaker_condition(const struct breaker *breaker);

/* The failures in a row of a list of endpoints. All zeros if one of them has just succeeded. */
struct streak {
    int failures;
    instant failed_at; /* the latest */
};

struct streak breakers_streak(struct breaker *const *breakers, int count);

void breaker_note_failure(struct breaker *breaker, struct breaker_rules rules,
                          struct failure_cause cause, instant now);
void breaker_note_unreachable(struct breaker *breaker, instant tried_at, instant now);
void breaker_note_connection(struct breaker *breaker, instant now);
/* A good head closes it, but until a response is whole, one more failure opens it again. */
void breaker_note_head(struct breaker *breaker, instant now);
void breaker_note_success(struct breaker *breaker, instant now); /* it is open */

/* It closes when nothing has failed for long, or if breakers are off. */
instant breaker_forgotten_at(const struct breaker *breaker, struct breaker_rules rules);
void breaker_forget(struct breaker *breaker, instant now);

/* When a failing endpoint may next be tried with a request that has others to go to. */
instant breaker_trial_due(const struct breaker *breaker, bool repeatable);
void breaker_start_trial(struct breaker *breaker, instant now);

instant breaker_probe_due(const struct breaker *breaker);
/* `open_count` is of all the gate's breakers. */
void breaker_start_probe(struct breaker *breaker, int open_count, struct random *random,
                         instant now);
void breaker_end_probe(struct breaker *breaker, bool connected, instant now);

#endif
