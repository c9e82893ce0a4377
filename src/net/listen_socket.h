#ifndef RETRYD_NET_LISTEN_SOCKET_H
#define RETRYD_NET_LISTEN_SOCKET_H

#include "base/address.h"
#include "base/buffer.h"

/* Opens `count` listening sockets that share the address's clients. If it cannot, it says why,
 * naming `setting`, and leaves none open. */
[[nodiscard]] bool listen_sockets_open(const struct address *address, const char *setting,
                                       int *sockets, int count);

/* The same from the one socket that systemd has passed, whose address it adds to `name`. */
[[nodiscard]] bool listen_sockets_inherit(int *sockets, int count, struct buffer *name);

/* Removes the file of a Unix socket. */
void listen_address_release(const struct address *address);

#endif
