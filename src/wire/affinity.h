/* What ties one client connection to the service: the idle connections that only it may use. */
#ifndef RETRYD_WIRE_AFFINITY_H
#define RETRYD_WIRE_AFFINITY_H

#include <sys/queue.h>

struct pinned {
    void (*close)(struct pinned *pinned); /* also takes it off the list */
    LIST_ENTRY(pinned) link;
};

/* All zeros at first. */
struct affinity {
    LIST_HEAD(, pinned) idle; /* the most recently used first */
    const void *login;        /* the endpoint that it last sent a login to; only to compare with */
};

/* When the client has gone. */
static inline void affinity_close(struct affinity *affinity)
{
    while (!LIST_EMPTY(&affinity->idle))
        LIST_FIRST(&affinity->idle)->close(LIST_FIRST(&affinity->idle));
}

#endif
