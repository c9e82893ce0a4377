/* What the requests of one worker share. */
#ifndef RETRYD_PROXY_PROXY_H
#define RETRYD_PROXY_PROXY_H

#include "proxy/tickets.h"
#include "proxy/view.h"
#include "report/access_log.h"

struct proxy {
    struct loop *loop;
    struct random random;
    struct access_log *log;
    struct view *view; /* the newest */
    struct views views;
    struct tickets tickets;
    struct timer gate_timer; /* armed for whenever a gate is due */
};

static inline void proxy_watch_gate(struct proxy *proxy, const struct gate *gate)
{
    timer_wake_by(&proxy->gate_timer, gate_due(gate));
}

#endif
