/* How busy and how slow an endpoint is. Nothing here takes a lock: a time that is lost in a race is
 * replaced by the next. */
#ifndef RETRYD_POLICY_LOAD_H
#define RETRYD_POLICY_LOAD_H

#include <stdatomic.h>

#include "base/clock.h"

struct endpoint_load {
    _Atomic int in_flight;
    _Atomic duration expected; /* the least of the last three times, so that pauses are ignored */
    _Atomic duration last, before_last;
    _Atomic duration usual; /* a moving mean of real answers */
};

void load_note_answer(struct endpoint_load *load, duration taken);
void load_note_abandoned(struct endpoint_load *load, duration taken);

/* How long a further request may expect to take. Only ratios of these mean anything. */
int64_t load_cost(const struct endpoint_load *load);

/* It lost its turn. An idle endpoint's slowness fades with each, so that it is tried again. */
void load_note_passed_over(struct endpoint_load *load);

#endif
