/* Drives calls by hand, on a virtual clock, so that a test reads as a script. */
#ifndef RETRYD_TESTS_POLICY_RIG_H
#define RETRYD_TESTS_POLICY_RIG_H

#include "policy/call.h"

constexpr int RIG_ENDPOINTS = 3;
constexpr int RIG_CALLS = 6000;
constexpr duration MS = MILLISECOND;

struct rig {
    struct policy policy;
    struct budget_rules budget;
    struct breaker_rules breaker;
    struct breaker *endpoints[RIG_ENDPOINTS];
    struct plan plan;
    struct random random;
    instant now;
    bool reachable; /* what probes find */
    int probes, news_count;
    struct breaker_news news; /* the last */
    struct call calls[RIG_CALLS];
    instant woken_at[RIG_CALLS]; /* 0: not yet */
    int call_count, wakes;
};

extern struct rig rig;

void set_status(struct status_set *set, int status);
struct policy default_policy();

/* The product's defaults, but with delays of exactly 100, 200, 400 ms and a max_wait of 5 s. The
 * clock starts at 0. */
void rig_start(int endpoints);
/* Hands rig.budget and rig.breaker to the gate. */
void rig_reload();

struct request_facts facts_of(const char *method);
struct call *begin_with(struct request_facts facts);
struct call *begin(const char *method);

/* Moves the clock and runs the gate, but no call. */
void pass(duration time);
struct step ask(struct call *call);
/* Passes time until the call does something other than wait. */
struct step await(struct call *call);
/* Awaits an attempt, which `send_attempt` also writes. */
struct step start_attempt(struct call *call);
struct step send_attempt(struct call *call);

struct outcome status(int code);
struct outcome failure(enum outcome_kind kind);
void report(struct call *call, struct outcome outcome);
/* Awaits an attempt and ends it so. Returns the call. */
struct call *play(struct call *call, struct outcome outcome);

bool waits(struct call *call);
/* Whether it is answered so at once. */
bool ends(struct call *call, enum answer answer, enum stop_reason reason);
bool ends_at(struct call *call, instant when, enum answer answer, enum stop_reason reason);

/* That many POSTs get this status. */
void serve(int count, int code);
/* Opens the breaker with a refused connection, and has `count` POSTs wait. Returns the first. */
struct call *queue_behind_closed_port(int count);

/* Runs the gate until that endpoint has passed a probe. The others fail theirs. */
void answer_probes_from(int endpoint);

enum breaker_state state_of(int endpoint);
int tokens_left();
int waiting();

#endif
