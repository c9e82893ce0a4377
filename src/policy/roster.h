/* The breakers of a gate that need something done, in the order in which they need it. It needs the
 * gate's lock, but for `open_count`. */
#ifndef RETRYD_POLICY_ROSTER_H
#define RETRYD_POLICY_ROSTER_H

#include "policy/breaker.h"

struct roster {
    _Atomic int open_count;
    uint64_t changes; /* after which a survey is out of date */
    struct heap to_probe, to_forget;
    TAILQ_HEAD(, breaker) with_news; /* the one that has waited longest first */
};

/* To be called after anything that may have changed the breaker. */
void roster_update(struct roster *roster, struct breaker *breaker, struct breaker_rules rules);
void roster_remove(struct roster *roster, struct breaker *breaker);
void roster_free(struct roster *roster);

/* When the next probe is due, or the next breaker is to be forgotten. */
instant roster_due(const struct roster *roster);
/* A breaker for which that time has come, or nullptr. */
struct breaker *roster_to_probe(const struct roster *roster, instant now);
struct breaker *roster_to_forget(const struct roster *roster, instant now);

#endif
