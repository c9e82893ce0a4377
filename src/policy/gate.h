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

/* The state kept under a name, made on first use. It lives as long as the gate. */
struct breaker *gate_endpoint(struct gate *gate, const char *name);
struct answer_times *gate_route(struct gate *gate, const char *name);

struct gate_step {
    enum { GATE_WAKE, GATE_PROBE, GATE_SLEEP } action;
    uint64_t ticket;          /* GATE_WAKE: call_next is due for the call that has this ticket */
    struct breaker *endpoint; /* GATE_PROBE: connect to it, then call gate_probed exactly once */
    instant at;               /* GATE_SLEEP: the same as gate_due */
};

/* When gate_next has something to say; NEVER while all is well. One atomic load. A driver looks
 * again after its calls into call.h or gate_probed, since those can bring it forward. */
instant gate_due(const struct gate *gate);

/* The driver asks until it is told to sleep. */
[[nodiscard]] struct gate_step gate_next(struct gate *gate, instant now);
void gate_probed(struct gate *gate, struct breaker *endpoint, bool connected, instant now);

enum breaker_state : uint8_t { BREAKER_CLOSED, BREAKER_FAILING, BREAKER_UNREACHABLE };

enum breaker_state gate_breaker_state(struct gate *gate, struct breaker *endpoint, instant now);
double gate_tokens_left(struct gate *gate, instant now); /* INFINITY with no budget */
size_t gate_waiting(struct gate *gate);                  /* calls that a breaker holds back */

#endif
