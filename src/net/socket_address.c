#include "net/socket_address.h"

#include <arpa/inet.h>

int socket_address_compare(const struct socket_address *a, const struct socket_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return a->any.sa_family - b->any.sa_family;
    switch (a->any.sa_family) {
    case AF_INET:
        return memcmp(&a->any, &b->any, offsetof(struct sockaddr_in, sin_zero));
    case AF_INET6:
        return memcmp(&a->any, &b->any, sizeof a->v6);
    default:
        return strncmp(a->local.sun_path, b->local.sun_path, sizeof a->local.sun_path);
    }
}

bool socket_address_is_loopback(const struct socket_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return address->any.sa_family == AF_INET &&
           ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

void socket_address_print(const struct socket_address *address, struct buffer *out)
{
    char ip[INET6_ADDRSTRLEN];
    switch (address->any.sa_family) {
    case AF_INET:
        inet_ntop(AF_INET, &address->v4.sin_addr, ip, sizeof ip);
        buffer_printf(out, "%s:%d", ip, ntohs(address->v4.sin_port));
        break;
    case AF_INET6:
        inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof ip);
        buffer_printf(out, "[%s", ip);
        if (address->v6.sin6_scope_id != 0)
            buffer_printf(out, "%%%u", address->v6.sin6_scope_id);
        buffer_printf(out, "]:%d", ntohs(address->v6.sin6_port));
        break;
    default:
        buffer_printf(out, "unix:%.*s", (int)sizeof address->local.sun_path,
                      address->local.sun_path);
    }
}
