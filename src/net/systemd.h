/* Socket activation and notifications, as sd_listen_fds(3) and sd_notify(3) describe them. */
#ifndef RETRYD_NET_SYSTEMD_H
#define RETRYD_NET_SYSTEMD_H

constexpr int SYSTEMD_FIRST_SOCKET = 3;

/* How many sockets this process was started with. */
long systemd_socket_count();

/* Such as "READY=1". Does nothing unless a service manager has asked to be told. */
void systemd_notify(const char *state);

#endif
