/* A new connection until the service has taken it up.
 *
 * A server that stops resets the connections that it has not accepted. So a request that cannot be
 * repeated waits for the accept, where that can be seen. And a server that serves one connection at
 * a time accepts none while an idle one is open, so a connection that is left waiting says so. */
#ifndef RETRYD_WIRE_HTTP1_ACCEPT_WAIT_H
#define RETRYD_WIRE_HTTP1_ACCEPT_WAIT_H

#include "net/dial.h"

/* Of one endpoint and loop. Servers accept in order, so only the first in it is polled. */
TAILQ_HEAD(accept_line, accept_wait);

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

/* Each arms the timer for when to ask again. */
bool accept_wait_is_over(struct accept_wait *wait);
bool accept_wait_is_starved(struct accept_wait *wait);

/* False if the service has taken it up, as far as can be seen now. */
bool accept_wait_may_go_on(struct accept_wait *wait);

#endif
