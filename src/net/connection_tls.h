/* The TLS layer of a connection. Private to net/. */
#ifndef RETRYD_NET_CONNECTION_TLS_H
#define RETRYD_NET_CONNECTION_TLS_H

#include "net/connection.h"

/* Reads at most `most` bytes off the socket. `room` is at least CONNECTION_READ_ROOM. */
size_t connection_tls_read(struct connection *connection, char *into, size_t room, size_t most);
void connection_tls_write(struct connection *connection, const struct text *parts, size_t count);
void connection_tls_shut_down(struct connection *connection);
bool connection_tls_is_ready(const struct connection *connection);
void connection_tls_free(struct connection *connection);

#endif
