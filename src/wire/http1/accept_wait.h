/* A new connection until the service has taken it up.
 *
 * A server that stops resets the connections that it has not accepted. So a request that cannot be
 * repeated waits for the accept, where that can be seen. And a server that serves one connection at
 * a time accepts none while an idle one is open, so a connection that is left waiting says so. */
#ifndef RETRYD_WIRE_HTTP1_ACCEPT_WAIT_H
#define RETRYD_WIRE_HTTP1_ACCEPT_WAIT_H

#include "net/dial.h"

/* Of one endpoint and loop. */
struct accept_line {
    TAILQ_HEAD(, accept_wait) polled; /* servers accept in order, so only the first is asked */
    instant moved_at;                 /* when one was last seen to be taken up */
    instant starved_until; /* till then, it is believed to move only because others are closed */
};

struct accept_wait {
    struct dial *dial;
    struct timer *timer; /* the connection's owner's */
    struct accept_line *line;
    instant began, first_since;
    duration next_check; /* the age at which it next asks whether it is starved; NEVER: not */
    bool is_in_line, is_unknowable;
    TAILQ_ENTRY(accept_wait) link;
};

void accept_wait_begin(struct accept_wait *wait, struct dial *dial, struct timer *timer,
                       struct accept_line *line);
void accept_wait_end(struct accept_wait *wait);
/* The same, because the service has taken it up. */
void accept_wait_note_taken(struct accept_wait *wait);

/* Each arms the timer for when to ask again. */
bool accept_wait_is_over(struct accept_wait *wait);
bool accept_wait_is_starved(struct accept_wait *wait);

/* False if the service has taken it up, as far as can be seen now. */
bool accept_wait_may_go_on(struct accept_wait *wait);

#endif
