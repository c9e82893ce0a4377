/* The tokens that retries and hedges cost. All but budget_earn need the gate's lock. */
#ifndef RETRYD_POLICY_BUDGET_H
#define RETRYD_POLICY_BUDGET_H

#include "policy/policy.h"
#include "policy/tally.h"

struct budget {
    struct budget_rules rules;
    uint64_t held; /* taken for attempts that have not been sent yet */
    struct tally successes, spent;
};

void budget_init(struct budget *budget, struct budget_rules rules);
void budget_configure(struct budget *budget, struct budget_rules rules, instant now);

void budget_earn(struct budget *budget, instant now);
double budget_left(const struct budget *budget, instant now);

/* A token that was taken is held until it is spent or returned. */
[[nodiscard]] bool budget_take(struct budget *budget, instant now);
void budget_spend(struct budget *budget, instant now);
void budget_return(struct budget *budget);

#endif
