/* Winding down: moving clients off for `retryd drain`, and ending the process after a signal. It
 * runs on the first worker's loop. */
#ifndef RETRYD_SERVER_DRAIN_H
#define RETRYD_SERVER_DRAIN_H

#include "server/inbox.h"
#include "server/shared.h"

struct drain {
    struct shared *shared;
    struct timer timer;
    struct waker moved_off; /* the idle clients have been */
    struct waker ended;     /* the workers may stop */
    bool is_moving_off;
    enum : uint8_t { STAGE_RUNNING, STAGE_STANDING_IN, STAGE_FINISHING } stage;
    duration timeout;
    instant until;
};

void drain_open(struct drain *drain, struct loop *loop, struct shared *shared,
                struct waker moved_off, struct waker ended);
void drain_close(struct drain *drain);

/* Clients are still accepted and served, but no connection is kept alive. */
void drain_move_off(struct drain *drain);

/* Finishes what is in flight, and gives each request at least `timeout` for that. */
void drain_to_stop(struct drain *drain, duration timeout);

#endif
