/* The inside of the gate, for policy/ alone. */
#ifndef RETRYD_POLICY_GATE_STATE_H
#define RETRYD_POLICY_GATE_STATE_H

#include <pthread.h>

#include "base/memory.h"
#include "policy/answer_times.h"
#include "policy/backlog.h"
#include "policy/budget.h"
#include "policy/kinds.h"
#include "policy/roster.h"

/* What gate_route hands out a part of. */
struct route_state {
    struct answer_times times;
    struct pause pause;
};

static inline struct pause *pause_beside(struct answer_times *times)
{
    return &CONTAINER_OF(times, struct route_state, times)->pause;
}

struct gate {
    /* While all is well, requests only read these, */
    _Atomic instant due;
    _Atomic bool is_pressed; /* some backlog is */
    struct roster roster;
    struct kinds kinds;
    /* and write only these, which lie side by side so that one line of the cache moves. */
    _Atomic uint64_t rotation;
    struct budget budget;

    _Atomic uint64_t turned_away; /* calls that could wait no longer */
    pthread_mutex_t lock;
    instant now; /* the latest that any thread has told, so that it never runs backwards */
    struct breaker_rules rules;
    struct random random;
    void *endpoint_names, *route_names; /* tsearch trees */
    struct survey survey;               /* of the list that was asked about last */
    instant attempted_at;               /* when a failing endpoint was last tried */
    instant next_visit;                 /* until then, requests do not look at the open breakers */
    struct backlog *backlogs; /* one for each list of endpoints in trouble, and each pause */
    size_t waiting_most;
    instant next_news; /* NEVER: none is wanted */
};

/* Locking brings the gate up to the time; unlocking works out when it is next due. */
void gate_lock(struct gate *gate, instant now);
void gate_unlock(struct gate *gate);

/* These need the lock. */

/* To be called after anything that may have changed a breaker. */
void gate_watch(struct gate *gate, struct breaker *breaker);
const struct survey *gate_survey(struct gate *gate, struct breaker *const *endpoints, int count);
size_t gate_count_waiting(const struct gate *gate);
struct backlog *gate_backlog(struct gate *gate, struct breaker *const *endpoints, int count);
struct backlog *gate_pause_backlog(struct gate *gate, struct pause *pause);

#endif
