/* Follows the addresses of host names, with getaddrinfo on threads of its own. One for the whole
 * process. Every call is safe from any thread, and none waits for a look-up. */
#ifndef RETRYD_NET_DNS_RESOLVER_H
#define RETRYD_NET_DNS_RESOLVER_H

#include "base/address.h"
#include "net/socket_address.h"

struct dns_resolver;
struct dns_name;

/* `changed` is called when a name's first look-up has ended, and when its addresses differ from
 * before: on the resolver's threads, perhaps on several at once, with no lock held. */
struct dns_resolver *dns_resolver_new(void (*changed)(void *owner), void *owner);

/* After its names are released. Waits for calls of `changed`, and none follows. */
void dns_resolver_free(struct dns_resolver *resolver);

/* Counted: the same host and port give the same name. An IP address or a Unix path is settled at
 * once, with no call of `changed`. */
struct dns_name *dns_name_hold(struct dns_resolver *resolver, const struct address *address);
void dns_name_release(struct dns_name *name);

/* Whether its first look-up has ended, well or not. */
bool dns_name_is_settled(struct dns_name *name);

/* Replaces what `into` holds with the last good answer; none if the name does not exist. The family
 * that getaddrinfo prefers comes first, and each family is sorted. */
void dns_name_addresses(struct dns_name *name, struct socket_addresses *into);

/* For every request. The name is looked up again once its answer is 5 s old, or 0.5 s if it has no
 * addresses. Without this call or the next, it never is. */
void dns_name_use(struct dns_name *name);

/* A connection failed. The name is looked up again once its answer is 0.5 s old. */
void dns_name_doubt(struct dns_name *name);

#endif
