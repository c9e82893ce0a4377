/* One endpoint's health. The atomic fields may be used without the gate's lock. */
#ifndef RETRYD_POLICY_BREAKER_H
#define RETRYD_POLICY_BREAKER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/random.h"
#include "policy/gate.h"
#include "policy/load.h"

struct breaker {
    _Atomic enum breaker_state state;
    _Atomic int failures; /* in a row */
    _Atomic bool missed;  /* a request could not use it since the last probe */
    _Atomic bool on_trial;
    _Atomic instant next_trial;
    struct endpoint_load load; /* kept only while there is another endpoint to choose */

    bool probing;
    bool forgotten; /* it last closed for want of failures, not on a sign of life */
    struct failure_cause cause;
    instant outage_began, failed_at, closed_at, recovered_at;
    instant attempted_at; /* while failing */
    instant next_probe;
    int trials; /* since it last worked */

    /* The gate's own records. */
    const char *name;
    int holds;
    bool watched;
    uint64_t untold_changes;
    uint64_t turned_away_before; /* the gate's count, when it opened */
    TAILQ_ENTRY(breaker) link;
};

/* What the breakers of a list of endpoints say together. */
struct outage {
    bool is_total;                   /* none is closed */
    bool like_restart;               /* one cannot be reached, or last answered 502 or 503 */
    bool timed_out;                  /* one last failed by taking too long */
    instant began;                   /* when the last of them went down */
    instant failed_at, recovered_at; /* the latest */
    int failures;                    /* in a row, over all of them; 0 if one has just succeeded */
};

struct outage breakers_outage(struct breaker *const *breakers, int count);

void breaker_note_failure(struct breaker *breaker, struct breaker_rules rules,
                          struct failure_cause cause, instant now);
void breaker_note_unreachable(struct breaker *breaker, instant tried_at, instant now);
void breaker_note_connection(struct breaker *breaker, instant now);
/* A good head closes it, but until a response is whole, one more failure opens it again. */
void breaker_note_head(struct breaker *breaker, instant now);
void breaker_note_success(struct breaker *breaker, instant now);

/* Closes it if nothing has failed for long, or if breakers are off. */
void breaker_forget(struct breaker *breaker, struct breaker_rules rules, instant now);

/* When a failing endpoint may next be tried with a request that has others to go to. No lock. */
instant breaker_trial_due(const struct breaker *breaker, bool repeatable);
void breaker_start_trial(struct breaker *breaker, instant now);

bool breaker_start_probe(struct breaker *breaker, struct random *random, instant now);
void breaker_end_probe(struct breaker *breaker, bool connected, instant now);

/* When it is next to be probed or forgotten. */
instant breaker_due(const struct breaker *breaker, struct breaker_rules rules);

#endif
