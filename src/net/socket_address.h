#ifndef RETRYD_NET_SOCKET_ADDRESS_H
#define RETRYD_NET_SOCKET_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/vector.h"

struct socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

struct socket_addresses {
    VECTOR_MEMBERS(struct socket_address);
};

/* An order for sorting: IP addresses of one family and port go by their numbers. */
int socket_address_compare(const struct socket_address *a, const struct socket_address *b);

static inline bool socket_address_equals(const struct socket_address *a,
                                         const struct socket_address *b)
{
    return socket_address_compare(a, b) == 0;
}

bool socket_address_is_loopback(const struct socket_address *address);

/* Adds "10.0.0.1:80", "[::1]:80" or "unix:/path". */
void socket_address_print(const struct socket_address *address, struct buffer *out);

#endif
