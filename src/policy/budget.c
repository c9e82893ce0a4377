#include "policy/budget.h"

#include <math.h>

/* 29% of 100 comes out just under 29 in binary. */
static constexpr double ROUNDING_ERROR = 1e-9;

void budget_init(struct budget *budget, struct budget_rules rules)
{
    budget->rules = rules;
    budget->held = 0;
    tally_init(&budget->successes, rules.window, TALLY_NEVER_OVER);
    tally_init(&budget->spent, rules.window, TALLY_NEVER_UNDER);
}

void budget_configure(struct budget *budget, struct budget_rules rules, instant now)
{
    budget->rules = rules;
    tally_set_window(&budget->successes, rules.window, now);
    tally_set_window(&budget->spent, rules.window, now);
}

void budget_earn(struct budget *budget, instant now)
{
    tally_add(&budget->successes, 1, now);
}

double budget_left(const struct budget *budget, instant now)
{
    const struct budget_rules *rules = &budget->rules;
    if (rules->ratio < 0)
        return INFINITY;
    double earned = rules->ratio * (double)tally_sum(&budget->successes, now);
    double reserve = rules->min_per_second * (double)rules->window / SECOND;
    double used = (double)(budget->held + tally_sum(&budget->spent, now));
    return fmax(0, floor(earned + reserve + ROUNDING_ERROR) - used);
}

bool budget_take(struct budget *budget, instant now)
{
    if (budget_left(budget, now) < 1)
        return false;
    budget->held++;
    return true;
}

void budget_spend(struct budget *budget, instant now)
{
    budget->held--;
    tally_add(&budget->spent, 1, now);
}

void budget_return(struct budget *budget)
{
    budget->held--;
}
