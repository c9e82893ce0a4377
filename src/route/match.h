#ifndef RETRYD_ROUTE_MATCH_H
#define RETRYD_ROUTE_MATCH_H

#include <stddef.h>

struct route_match {
    size_t route;      /* 0 if none matches */
    bool is_ambiguous; /* a server that reads the path another way would be on another route */
    bool matches_host; /* the route has a host */
    /* It cannot be sent: another reading picks another upstream, or the route strips a prefix that
     * cannot be cut off soundly. */
    bool splits_upstreams;
};

#endif
