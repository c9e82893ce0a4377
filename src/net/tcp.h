/* What retryd asks of TCP beyond the defaults. On a Unix socket these do nothing. */
#ifndef RETRYD_NET_TCP_H
#define RETRYD_NET_TCP_H

#include "base/clock.h"

/* For every socket that carries requests. Accepted sockets inherit it from their listener. */
void tcp_prepare(int fd);

/* For a socket that listens on, or will connect to, an address of loopback. Nothing is congested
 * there, and a default such as BBR would pace its packets at a tenth more CPU. */
void tcp_skip_pacing(int fd);

/* Its close will not keep the local port in TIME_WAIT. The peer still gets a FIN first. */
void tcp_skip_time_wait(int fd);

/* While set, any close is a reset, even the one that follows the death of the process. */
void tcp_reset_on_close(int fd, bool resets);

/* How much the kernel may queue in one direction: about half a MiB if narrow, and 4 MiB if wide.
 * Output starts narrow. Input starts as the kernel tunes it, and stays so for a distant peer, which
 * needs a window that grows with the distance. */
void tcp_size_input(int fd, bool is_wide);
void tcp_size_output(int fd, bool is_wide);

/* Sends what MSG_MORE has held back. */
void tcp_push(int fd);

/* Sends the acknowledgement that is being delayed, if there is one. */
void tcp_acknowledge(int fd);

/* From the peer's last data to its last packet of any kind; negative if it cannot be known. */
duration tcp_silence_after_data(int fd);

#endif
