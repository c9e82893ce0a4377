/* Which endpoint an attempt goes to. Nothing here takes a lock. */
#ifndef RETRYD_POLICY_BALANCE_H
#define RETRYD_POLICY_BALANCE_H

#include "policy/call.h"

/* Whether the call may use some endpoint that is in this state. */
bool balance_has(const struct call *call, enum breaker_state state);

/* One of those, or NO_ENDPOINT. */
int balance_choose(struct call *call, enum breaker_state state);

#endif
