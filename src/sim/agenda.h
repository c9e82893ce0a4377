/* The virtual clock: timers that come out in the order of their time, then of their setting.
 *
 * It is a radix queue, which works because time never runs back. Unlike a heap, it costs the same
 * for each timer however many are set, and it moves through memory in order. */
#ifndef RETRYD_SIM_AGENDA_H
#define RETRYD_SIM_AGENDA_H

#include <stddef.h>

#include "base/clock.h"

constexpr int AGENDA_DIGIT_BITS = 6;
constexpr int AGENDA_DIGITS = 1 << AGENDA_DIGIT_BITS;
constexpr int AGENDA_LEVELS = 11;

/* All zeros but `kind` is a timer that is not set. Once set, it must stay in memory until the
 * agenda is reset. */
struct timer {
    instant at;
    bool is_set;
    int kind; /* the owner's */
};

/* All zeros is an empty agenda, at time 0. */
struct agenda {
    instant now;
    size_t count, count_after_drop; /* of appointments */
    /* An appointment's level is the highest place in which its time differs from `now`, and its
     * slot is its digit there. */
    uint64_t filled[AGENDA_LEVELS];
    struct agenda_slot {
        struct appointment *items;
        size_t taken, count, capacity;
    } slots[AGENDA_LEVELS][AGENDA_DIGITS];
};

/* Sets or moves a timer. NEVER clears it; a time that has passed means now. */
void agenda_set(struct agenda *agenda, struct timer *timer, instant at);

/* Advances the clock to the earliest timer, and clears it. There must be one. */
struct timer *agenda_advance(struct agenda *agenda);

/* Empties it and goes back to time 0. */
void agenda_reset(struct agenda *agenda);
void agenda_free(struct agenda *agenda);

#endif
