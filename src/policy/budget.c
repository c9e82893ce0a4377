#include "policy/budget.h"

#include <math.h>

/* 29% of 100 comes out just under 29 in binary. */
static constexpr double ROUNDING_ERROR = 1e-9;

static void open_account(struct budget_account *account, duration window)
{
    account->held = 0;
    sliding_counter_init(&account->successes, window, COUNTER_NEVER_OVER);
    sliding_counter_init(&account->spent, window, COUNTER_NEVER_UNDER);
}

static void set_window(struct budget_account *account, duration window, instant now)
{
    sliding_counter_set_window(&account->successes, window, now);
    sliding_counter_set_window(&account->spent, window, now);
}

static void enter_successes(struct budget *budget, uint32_t count, instant when)
{
    sliding_counter_add(&budget->recent.successes, count, when);
    sliding_counter_add(&budget->total.successes, count, when);
}

static void enter_tally(struct budget *budget)
{
    instant since = budget->tally.since;
    uint32_t count = atomic_exchange(&budget->tally.count, 0);
    if (count > 0)
        enter_successes(budget, count, since);
}

void budget_init(struct budget *budget, struct budget_rules rules)
{
    budget->tally = (typeof(budget->tally)){};
    budget->rules = rules;
    open_account(&budget->recent, rules.window);
    open_account(&budget->total, greatest(rules.window, BUDGET_LONG_WINDOW));
}

void budget_configure(struct budget *budget, struct budget_rules rules, instant now)
{
    budget->tally.until = 0;
    enter_tally(budget);
    budget->rules = rules;
    set_window(&budget->recent, rules.window, now);
    set_window(&budget->total, greatest(rules.window, BUDGET_LONG_WINDOW), now);
}

void budget_earn(struct budget *budget, instant now)
{
    if (now < budget->tally.since) {
        enter_successes(budget, 1, now);
        return;
    }
    if (now >= budget->tally.until) {
        enter_tally(budget);
        budget->tally.since = now;
        budget->tally.until = least(sliding_counter_slice_end(&budget->recent.successes, now),
                                    sliding_counter_slice_end(&budget->total.successes, now));
    }
    budget->tally.count++;
}

/* What is left of that share of the account's allowance. */
static double left_in(struct budget *budget, const struct budget_account *account, double share,
                      instant now)
{
    const struct budget_rules *rules = &budget->rules;
    if (rules->ratio < 0)
        return INFINITY;
    enter_tally(budget);
    double earned = rules->ratio * (double)sliding_counter_sum(&account->successes, now);
    double reserve = rules->min_per_second * (double)account->spent.window / SECOND;
    double used = (double)(account->held + sliding_counter_sum(&account->spent, now));
    return fmax(0, floor(share * (earned + reserve) + ROUNDING_ERROR) - used);
}

double budget_left(struct budget *budget, instant now)
{
    double recent = left_in(budget, &budget->recent, 1, now);
    return recent < 1 ? 0 : fmin(recent, left_in(budget, &budget->total, 1, now));
}

bool budget_is_half_used(struct budget *budget, instant now)
{
    return left_in(budget, &budget->recent, 0.5, now) < 1;
}

enum token budget_take(struct budget *budget, enum token wanted, instant now)
{
    bool ordinary = wanted == TOKEN_ORDINARY;
    if ((ordinary ? budget_left(budget, now) : left_in(budget, &budget->total, 1, now)) < 1)
        return TOKEN_NONE;
    budget->recent.held += ordinary;
    budget->total.held++;
    return wanted;
}

bool budget_make_ordinary(struct budget *budget, enum token *token, instant now)
{
    if (*token == TOKEN_WAITING && left_in(budget, &budget->recent, 1, now) >= 1) {
        budget->recent.held++;
        *token = TOKEN_ORDINARY;
    }
    return *token != TOKEN_WAITING;
}

void budget_spend(struct budget *budget, enum token *token, instant now)
{
    if (*token == TOKEN_ORDINARY)
        sliding_counter_add(&budget->recent.spent, 1, now);
    if (*token != TOKEN_NONE)
        sliding_counter_add(&budget->total.spent, 1, now);
    budget_return(budget, token);
}

void budget_return(struct budget *budget, enum token *token)
{
    budget->recent.held -= *token == TOKEN_ORDINARY;
    budget->total.held -= *token != TOKEN_NONE;
    *token = TOKEN_NONE;
}
