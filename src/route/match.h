#ifndef RETRYD_ROUTE_MATCH_H
#define RETRYD_ROUTE_MATCH_H

#include <stddef.h>

struct route_match {
    size_t route;      /* 0 if none matches */
    bool is_ambiguous; /* a server that reads the path another way would be on another route */
};

#endif
