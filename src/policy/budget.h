/* The tokens that retries and hedges cost. All but budget_earn need the gate's lock. */
#ifndef RETRYD_POLICY_BUDGET_H
#define RETRYD_POLICY_BUDGET_H

#include "policy/policy.h"
#include "policy/sliding_counter.h"

constexpr duration BUDGET_LONG_WINDOW = 60 * SECOND;

enum token : uint8_t {
    TOKEN_NONE,
    TOKEN_ORDINARY, /* counts in both accounts */
    TOKEN_WAITING   /* for a retry that waits for a breaker: counts in the long account alone */
};

struct budget_account {
    uint64_t held; /* taken for attempts that have not been sent yet */
    struct sliding_counter successes, spent;
};

struct budget {
    /* Successes that both accounts have yet to enter, all within one slice of each. So most cost
     * one addition. A race can only date them too early, or as late as a thread is. */
    struct {
        _Atomic uint32_t count;
        _Atomic instant since, until;
    } tally;
    struct budget_rules rules;
    struct budget_account recent; /* over the rules' window */
    struct budget_account total;  /* over BUDGET_LONG_WINDOW, or the rules' if that is longer */
};

void budget_init(struct budget *budget, struct budget_rules rules);
void budget_configure(struct budget *budget, struct budget_rules rules, instant now);

void budget_earn(struct budget *budget, instant now);
/* How many ordinary tokens could be taken. */
double budget_left(struct budget *budget, instant now);
bool budget_is_half_used(struct budget *budget, instant now);

/* Gives `wanted` or TOKEN_NONE. A token is held until it is spent or returned. */
[[nodiscard]] enum token budget_take(struct budget *budget, enum token wanted, instant now);
/* Exchanges a waiting token for an ordinary one. False if it is still a waiting one. */
[[nodiscard]] bool budget_make_ordinary(struct budget *budget, enum token *token, instant now);
/* These two accept TOKEN_NONE, and leave it in `token`. */
void budget_spend(struct budget *budget, enum token *token, instant now);
void budget_return(struct budget *budget, enum token *token);

#endif
