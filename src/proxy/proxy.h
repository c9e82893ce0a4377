/* What the requests of one worker share. */
#ifndef RETRYD_PROXY_PROXY_H
#define RETRYD_PROXY_PROXY_H

#include "proxy/gate_watch.h"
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
    struct gate_watches gates;
};

static inline void proxy_watch_gate(struct proxy *proxy, struct upstream_state *upstream)
{
    instant due = gate_due(upstream->gate);
    if (due != NEVER)
        gate_watches_arm(&proxy->gates, upstream, due);
}

#endif
