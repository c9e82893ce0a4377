/* What requests share: the budget, a breaker and a queue for each endpoint, and each route's
 * recent answer times. It outlives a reload. Any thread may call any function here; a request
 * that succeeds at a healthy service takes no lock. */
#ifndef RETRYD_POLICY_GATE_H
#define RETRYD_POLICY_GATE_H

#include "policy/policy.h"

struct gate;
struct breaker;
struct answer_times;

/* `seed` drives the jitter of probes. */
struct gate *gate_new(struct budget_rules budget, struct breaker_rules breaker, uint64_t seed,
                      instant now);
void gate_configure(struct gate *gate, struct budget_rules budget, struct breaker_rules breaker,
                    instant now);
void gate_free(struct gate *gate);

/* Calls that would make more than `most` wait for a breaker do not wait. At first, any number may.
 * 0 also ends the wait of those that do, as max_wait would: the driver looks at gate_due again. */
void gate_limit_waiting(struct gate *gate, size_t most);
/* From now on gate_next gives GATE_NEWS. */
void gate_want_news(struct gate *gate);

/* The breaker of that name, made on first use, with a hold on it. A driver holds each breaker of a
 * plan for as long as any call uses that plan, whose list does not change meanwhile. The last
 * release frees it. */
struct breaker *gate_endpoint(struct gate *gate, const char *name);
void gate_endpoint_release(struct gate *gate, struct breaker *endpoint);
/* Made on first use, together with the route's shared pause. It lives as long as the gate. */
struct answer_times *gate_route(struct gate *gate, const char *name);

struct failure_cause {
    enum : uint8_t { CAUSE_STATUS, CAUSE_UNREACHABLE, CAUSE_BROKEN, CAUSE_TIMEOUT } kind;
    int status; /* 0 but for CAUSE_STATUS */
};

constexpr size_t NEWS_NAME_SIZE = 128;

/* A breaker has opened or closed. After a burst of ten, there is one of these a second at most. A
 * change that has to wait is merged with later ones, so the last news of a breaker is true. */
struct breaker_news {
    char endpoint[NEWS_NAME_SIZE]; /* its name, cut to fit */
    enum : uint8_t { NEWS_OPENED, NEWS_RECOVERED, NEWS_FORGOTTEN } event;
    struct failure_cause cause;
    int failures;         /* opened: in a row */
    duration lasted;      /* closed: since it opened */
    size_t waiting;       /* calls that wait now, at any breaker */
    uint64_t turned_away; /* closed: calls that could wait no longer while it was open */
    uint64_t merged;      /* earlier changes that had no news of their own */
};

struct gate_step {
    enum { GATE_WAKE, GATE_PROBE, GATE_NEWS, GATE_SLEEP } action;
    uint64_t ticket; /* GATE_WAKE: call_next is due for the call that has this ticket */
    /* GATE_PROBE: connect to it, then call gate_probed exactly once. It stays alive until then. */
    struct breaker *endpoint;
    instant at;               /* GATE_SLEEP: the same as gate_due */
    struct breaker_news news; /* GATE_NEWS */
};

/* When gate_next has something to say; NEVER while all is well. One atomic load. A driver looks
 * again after its calls into call.h or gate_probed, since those can bring it forward. */
instant gate_due(const struct gate *gate);

/* The driver asks until it is told to sleep. */
[[nodiscard]] struct gate_step gate_next(struct gate *gate, instant now);
void gate_probed(struct gate *gate, struct breaker *endpoint, bool connected, instant now);

enum breaker_state : uint8_t { BREAKER_CLOSED, BREAKER_FAILING, BREAKER_UNREACHABLE };
constexpr int BREAKER_STATE_COUNT = BREAKER_UNREACHABLE + 1;

enum breaker_state gate_breaker_state(struct gate *gate, struct breaker *endpoint, instant now);
double gate_tokens_left(struct gate *gate, instant now); /* INFINITY with no budget */
size_t gate_waiting(struct gate *gate); /* calls that a breaker or a pause holds back */

#endif
