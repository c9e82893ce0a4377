/* What the end of an attempt means for its call, its breaker and the budget, and whether a retry
 * follows. */
#ifndef RETRYD_POLICY_VERDICT_H
#define RETRYD_POLICY_VERDICT_H

#include "policy/call.h"

bool verdict_is_success(const struct retry_rules *rules, struct outcome outcome);
/* The service says that it did nothing. */
bool verdict_is_rejection(const struct retry_rules *rules, struct outcome outcome);

/* Each takes a flight that has just stopped being active. */
void verdict_on_outcome(struct call *call, struct flight *flight, struct outcome outcome,
                        instant now);
void verdict_on_timeout(struct call *call, struct flight *flight, instant now);

/* The response that was unfinished has ended. */
void verdict_on_finish(struct call *call, bool was_cut, instant now);

void verdict_on_deadline(struct call *call, instant now);

/* Ends the call as a failure. */
void verdict_stop(struct call *call, enum stop_reason reason);

#endif
