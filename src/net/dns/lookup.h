/* One look-up of an address from the settings. */
#ifndef RETRYD_NET_DNS_LOOKUP_H
#define RETRYD_NET_DNS_LOOKUP_H

#include "base/address.h"
#include "net/socket_address.h"

struct dns_answer {
    struct socket_addresses addresses; /* the caller's to free */
    const char *trouble;               /* why there are none; nullptr if there are some */
    bool is_temporary;                 /* the trouble says nothing of whether the name exists */
};

/* For an IP address or a Unix path. A host name gets no addresses. Never blocks. */
struct socket_addresses dns_read_literal(const struct address *address);

/* Blocks for as long as the system's resolver does. `last_family` is that of the first address
 * known so far, or AF_UNSPEC. */
struct dns_answer dns_look_up(const struct address *address, int last_family);

#endif
