/* Where a call's next attempt goes, or whether it waits: the call's side of the breakers. */
#ifndef RETRYD_POLICY_ADMISSION_H
#define RETRYD_POLICY_ADMISSION_H

#include "policy/call.h"
#include "policy/gate_state.h"

struct admission {
    enum { ADMIT_GO, ADMIT_WAIT, ADMIT_REFUSE } verdict;
    int endpoint;            /* GO */
    bool is_trial;           /* GO: of an endpoint that traffic has been going round */
    instant until;           /* WAIT: when to ask again, unless the gate wakes the call first */
    enum stop_reason reason; /* REFUSE */
};

/* Takes the lock only if there is trouble. */
struct admission admission_ask(struct call *call, instant now);

static inline bool admission_is_paused(const struct call *call)
{
    return call->policy->retry.shared_pause && pause_beside(call->answer_times)->holds;
}

/* The call has a new plan. If it waits, it moves to that plan's backlog. */
void admission_move(struct call *call, instant now);

/* These need the gate's lock. */

/* Puts off the next attempt if only endpoints that sent Retry-After are left for it. False if that
 * would pass the deadline. */
[[nodiscard]] bool admission_heed_retry_after(struct call *call, instant now);
/* Why the breakers will not let it make another attempt, or STOP_NONE. */
enum stop_reason admission_refusal(const struct call *call);
/* For its next attempt. False if the budget has none. */
[[nodiscard]] bool admission_take_token(struct call *call);
void admission_leave(struct call *call);

#endif
