/* Which endpoint an attempt goes to. */
#ifndef RETRYD_POLICY_BALANCE_H
#define RETRYD_POLICY_BALANCE_H

#include "policy/call.h"

/* These two need the gate's lock. */

/* Whether the call may use some endpoint that is in this state. */
bool balance_has(const struct call *call, enum breaker_state state);
/* One of those, or NO_ENDPOINT. */
int balance_choose(struct call *call, enum breaker_state state);

/* The same choice while no breaker is open, for which no lock is needed. */
int balance_choose_any(struct call *call);

#endif
