/* One worker's timers for the gates: one for each upstream that has had something due. */
#ifndef RETRYD_PROXY_GATE_WATCH_H
#define RETRYD_PROXY_GATE_WATCH_H

#include "net/loop.h"
#include "proxy/upstream_state.h"

struct gate_watches {
    struct loop *loop;
    void (*on_due)(void *owner, struct upstream_state *upstream);
    void *owner;
    VECTOR(struct gate_watch *) by_number;
};

void gate_watches_arm(struct gate_watches *watches, struct upstream_state *upstream, instant due);
void gate_watches_close(struct gate_watches *watches);

#endif
