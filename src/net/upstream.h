/* Connections to one endpoint, for one event loop: making them, and keeping idle ones. */
#ifndef RETRYD_NET_UPSTREAM_H
#define RETRYD_NET_UPSTREAM_H

#include <sys/queue.h>

#include "net/resolver.h"
#include "net/stream.h"
#include "policy/call.h"

struct pool {
    struct loop *loop;
    struct endpoint endpoint;
    struct name *name;
    size_t lucky_address;       /* the one that last took a connection is tried first */
    LIST_HEAD(, upstream) idle; /* the most recently used first */
    LIST_HEAD(, upstream) awaiting_name;
    _Atomic size_t *open_count;
};

/* How to connect. It outlives each connection that is still being made. */
struct dialing {
    duration timeout;        /* for the name, for each address, and for the handshake */
    struct tls_context *tls; /* nullptr for a plain endpoint */
    uint64_t trust;          /* differs whenever the certificates may have */
};

struct upstream {
    struct stream stream; /* the owner's to use while the state is UPSTREAM_READY */
    enum { UPSTREAM_CONNECTING, UPSTREAM_READY, UPSTREAM_FAILED } state;
    enum fault fault;
    bool reused;
    bool expects_bulk; /* the owner's note that its last response was large */

    /* The rest is private to net/. */
    struct pool *pool;
    struct dialing dialing;
    struct waker waker;
    struct socket_address address;
    struct socket_address *addresses; /* as they were when connecting began */
    size_t address_count, first_address, tried;
    struct timer timer;
    instant limit; /* of the step of connecting, or of lying idle */
    instant idle_since;
    bool listed;
    LIST_ENTRY(upstream) link;
};

/* Starts a new connection. If its state is still UPSTREAM_CONNECTING, `waker` hears of the change.
 */
struct upstream *upstream_connect(struct pool *pool, const struct dialing *dialing,
                                  struct waker waker);
void upstream_close(struct upstream *upstream);

/* For the pool: goes on with the connections that waited for the endpoint's name. */
void upstream_name_settled(void *pool);

void pool_open(struct pool *pool, struct loop *loop, struct resolver *resolver,
               const struct endpoint *endpoint, _Atomic size_t *open_count);
/* After every connection in use is closed or put back. */
void pool_close(struct pool *pool);

/* An idle connection that `reuse` allows, or else a new one. */
struct upstream *pool_take(struct pool *pool, const struct dialing *dialing, enum reuse reuse,
                           struct waker waker);

/* For a connection whose exchange ended cleanly. One that has more to say is closed instead. */
void pool_put(struct upstream *upstream);
void pool_close_idle(struct pool *pool);

#endif
