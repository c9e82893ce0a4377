/* Unix sockets by name: a path or, after "@", an abstract name. None of them blocks. */
#ifndef RETRYD_NET_LOCAL_SOCKET_H
#define RETRYD_NET_LOCAL_SOCKET_H

#include <sys/socket.h>

/* Both give -1, with errno, if they fail. */
int local_socket_listen(const char *name, int type);
int local_socket_connect(const char *name, int type);

/* The user at the other end; -1 if that cannot be known. */
uid_t local_socket_user(int fd);

#endif
