/* The socket under a connection. Private to net/. */
#ifndef RETRYD_NET_CONNECTION_SOCKET_H
#define RETRYD_NET_CONNECTION_SOCKET_H

#include "net/connection.h"

void socket_fail(struct connection *connection, int error);
void socket_drop_output(struct connection *connection);

size_t socket_read(struct connection *connection, char *into, size_t room);
size_t socket_splice(struct connection *from, struct connection *to, size_t most);

/* Sends what the kernel takes now, and queues the rest. */
void socket_write(struct connection *connection, const struct text *parts, size_t count);
void socket_queue(struct connection *connection, struct text bytes);
void socket_flush(struct connection *connection);

#endif
