/* A route's shared pause: the service has asked for silence with a 429. When the time is up, one
 * request, the scout, finds out whether the others may follow. All but `holds` needs the gate's
 * lock. */
#ifndef RETRYD_POLICY_PAUSE_H
#define RETRYD_POLICY_PAUSE_H

#include <stdatomic.h>

#include "base/clock.h"

/* A rate limiter refuses at once, so a scout that is unanswered for this long has been let in. */
constexpr duration SCOUT_PATIENCE = SECOND;

/* All zeros is no pause. */
struct pause {
    _Atomic bool holds;
    bool is_scouted;
    instant asked_at; /* the latest 429 */
    instant until;    /* when the scout may go or, once it has, when the others may */
};

static inline void pause_extend(struct pause *pause, duration wanted, instant now)
{
    instant until = instant_after(now, wanted);
    pause->asked_at = now;
    pause->until = pause->holds && !pause->is_scouted ? greatest(pause->until, until) : until;
    pause->is_scouted = false;
    pause->holds = true;
}

static inline void pause_send_scout(struct pause *pause, instant now)
{
    pause->is_scouted = true;
    pause->until = now + SCOUT_PATIENCE;
}

/* The service has given some other answer than 429 to an attempt that began then. One that
 * could not wait counts like a scout, so that a wild Retry-After does not outlast the limit. */
static inline void pause_note_answer(struct pause *pause, instant began)
{
    if (began > pause->asked_at)
        pause->holds = false;
}

static inline bool pause_holds_at(struct pause *pause, instant now)
{
    if (pause->holds && pause->is_scouted && now >= pause->until)
        pause->holds = false;
    return pause->holds;
}

#endif
