/* The virtual clock: timers that come out in the order of their time, then of their setting.
 *
 * It is a radix queue, which works because time never runs back. Unlike a heap, it costs the same
 * for each timer however many are set, and it moves through memory in order. */
#ifndef RETRYD_SIM_ENGINE_TIMER_QUEUE_H
#define RETRYD_SIM_ENGINE_TIMER_QUEUE_H

#include <stddef.h>

#include "base/clock.h"
#include "base/vector.h"

constexpr int TIMER_DIGIT_BITS = 6;
constexpr int TIMER_DIGITS = 1 << TIMER_DIGIT_BITS;
constexpr int TIMER_LEVELS = 11;

/* All zeros but `kind` is a timer that is not set. Once set, it must stay in memory until the
 * queue is reset. */
struct sim_timer {
    instant at;
    bool is_set;
    int kind; /* the owner's */
};

/* All zeros is an empty queue, at time 0. */
struct timer_queue {
    instant now;
    size_t count, count_after_drop; /* of entries */
    /* An entry's level is the highest place in which its time differs from `now`, and its
     * slot is its digit there. */
    uint64_t filled[TIMER_LEVELS];
    struct timer_slot {
        VECTOR_MEMBERS(struct timer_entry);
        size_t taken;
    } slots[TIMER_LEVELS][TIMER_DIGITS];
};

/* Sets or moves a timer. NEVER clears it; a time that has passed means now. */
void timer_queue_set(struct timer_queue *queue, struct sim_timer *timer, instant at);

/* Advances the clock to the earliest timer, and clears it. There must be one. */
struct sim_timer *timer_queue_advance(struct timer_queue *queue);

/* Empties it and goes back to time 0. */
void timer_queue_reset(struct timer_queue *queue);
void timer_queue_free(struct timer_queue *queue);

#endif
