/* Whether a service on this host has accepted a connection of ours. One that it has not accepted is
 * reset if the service stops, with whatever was written to it. */
#ifndef RETRYD_NET_ACCEPT_QUEUE_H
#define RETRYD_NET_ACCEPT_QUEUE_H

#include <stdint.h>

/* One for each event loop. */
struct accept_probe {
    int fd; /* -1 without sock_diag: every answer is then unknown */
};

enum acceptance : uint8_t { ACCEPTANCE_UNKNOWN, ACCEPTANCE_QUEUED, ACCEPTANCE_ACCEPTED };

void accept_probe_open(struct accept_probe *probe);
void accept_probe_close(struct accept_probe *probe);

/* Never blocks. Unknown for a TCP peer on another host or in another network namespace, for one
 * whose handshake is unfinished (deferred accept, a full queue), and for a connection that is gone.
 */
enum acceptance accept_probe_ask(struct accept_probe *probe, int connected_fd);

#endif
