/* Spaces out the turns of a loop under heavy load, as a network card does its interrupts.
 *
 * Requests that share a connection can share its reads and writes, if they come in one turn. So a
 * loop that is busy with many of them lets their events gather for a small part of the time that
 * they take anyway. With a connection for each request, that would only add delay. */
#ifndef RETRYD_NET_MODERATION_H
#define RETRYD_NET_MODERATION_H

#include "base/clock.h"

/* All zeros at first. */
struct moderation {
    duration gap; /* from the start of one turn to the start of the next, at least */

    /* Of the period that is being watched. */
    instant began;
    duration cpu_before;
    double finished, speed; /* requests; and the sum of one over the time of each */
    double multiplexed;     /* those of them that went to an HTTP/2 service */
    /* A message in a tunnel or a two-way stream. Its round trip is not timed, and may be short. */
    bool has_conversation;
};

static inline void moderation_note_request(struct moderation *moderation, duration took,
                                           bool is_multiplexed)
{
    moderation->multiplexed += is_multiplexed;
    moderation->finished++;
    moderation->speed += 1 / (double)greatest(took, 1);
}

static inline bool moderation_is_due(const struct moderation *moderation, instant now)
{
    return now - moderation->began >= 10 * MILLISECOND;
}

/* Sets `gap` by the period that has passed, and begins the next. `cpu` is the thread's so far. */
void moderation_judge(struct moderation *moderation, instant now, duration cpu);

#endif
