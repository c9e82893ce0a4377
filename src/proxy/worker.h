/* One thread's share of the proxy: an event loop, a listener, its sessions and its pools. */
#ifndef RETRYD_PROXY_WORKER_H
#define RETRYD_PROXY_WORKER_H

#include "net/listener.h"
#include "proxy/inbox.h"
#include "proxy/lease.h"

struct worker {
    struct commons *commons;
    int index;
    struct inbox inbox; /* the only part that other threads touch */
    struct loop loop;
    struct random random;
    int socket;
    struct listener *listener;
    struct resolver *resolver;
    struct leases leases;
    struct lease *lease;       /* the newest */
    struct session **sessions; /* by descriptor */
    size_t session_room;
    LIST_HEAD(, probe) probes;
    struct timer gate_timer, tidy_timer;
    bool draining;
};

/* Takes over the listening socket and one hold on the generation. nullptr, with errno, if
 * descriptors have run out. */
struct worker *worker_new(struct commons *commons, int index, int socket,
                          struct generation *generation);

/* Serves until a LETTER_STOP, then cuts what is left. Has the form of a thread's function. */
void *worker_run(void *owner);

/* After every worker has stopped. */
void worker_free(struct worker *worker);

void worker_add_session(struct worker *worker, int fd, struct session *session);
void worker_remove_session(struct worker *worker, int fd);

/* Names a client to the gate. If the descriptor is another client's by the time of the wake, that
 * one is advanced for nothing, which is harmless. */
static inline uint64_t worker_ticket(const struct worker *worker, int client_fd)
{
    return (uint64_t)worker->index << 32 | (uint32_t)client_fd;
}

/* After any work: arranges for what that work has made due. */
void worker_follow_up(struct worker *worker);

#endif
