/* What retryd asks of TCP beyond the defaults. On a Unix socket these do nothing. */
#ifndef RETRYD_NET_TCP_H
#define RETRYD_NET_TCP_H

#include "base/clock.h"

/* For every socket that carries requests. Accepted sockets inherit it from their listener. */
void tcp_prepare(int fd);

/* Its close will not keep the local port in TIME_WAIT. The peer still gets a FIN first. */
void tcp_skip_time_wait(int fd);

/* While set, any close is a reset, even the one that follows the death of the process. */
void tcp_reset_on_close(int fd, bool resets);

/* Before a large body comes in: bounds what the kernel queues of it while retryd is not reading. */
void tcp_bound_input(int fd);

/* Sends what MSG_MORE has held back. */
void tcp_push(int fd);

/* From the peer's last data to its last packet of any kind; negative if it cannot be known. */
duration tcp_silence_after_data(int fd);

#endif
