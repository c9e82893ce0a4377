/* Turns an address from the settings into socket addresses, without blocking. One for each
 * event loop. */
#ifndef RETRYD_NET_RESOLVER_H
#define RETRYD_NET_RESOLVER_H

#include "base/address.h"
#include "base/clock.h"
#include "net/socket_address.h"

struct event_base;
struct resolver;
struct name;

struct resolver *resolver_new(struct event_base *base);
void resolver_free(struct resolver *resolver); /* after its names, before the event base */

/* Follows one address: a host name, an IP address or a Unix path. `settled` is called from the
 * event loop, never from within a call here, after each look-up, failed ones included. It does not
 * free the name. */
struct name *name_new(struct resolver *resolver, const struct address *address,
                      void (*settled)(void *owner), void *owner);
void name_free(struct name *name);

struct resolution {
    const struct socket_address
        *addresses; /* valid until the loop runs or the name is used again */
    size_t count;
    bool pending; /* none is known yet, and `settled` will be called */
};

/* The last good addresses. They are looked up again in the background when their TTL ends, in use
 * or not. None, and not pending, means that the name does not resolve. */
struct resolution name_resolve(struct name *name, instant now);

/* No address took a connection, so they may be out of date. */
void name_doubt(struct name *name, instant now);

#endif
