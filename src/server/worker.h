/* One thread's share of the server: an event loop, a listener, its sessions and their proxy. */
#ifndef RETRYD_SERVER_WORKER_H
#define RETRYD_SERVER_WORKER_H

#include "server/inbox.h"
#include "server/probes.h"
#include "server/session.h"
#include "server/snapshot.h"

struct worker {
    struct shared *shared;
    struct inbox inbox;
    struct loop loop;
    int socket;
    struct listener *listener;
    struct sessions sessions;
    struct sessions latecomers; /* accepted while standing in for the next process */
    struct sessions *arrivals;  /* one of those two */
    struct timer move_off_timer, stand_in_timer;
    instant started;
    struct proxy proxy;
    struct probes probes;
};

/* Takes over the listening socket. nullptr, with errno, if descriptors have run out. */
struct worker *worker_new(struct shared *shared, int index, int socket);

/* Before it runs. Takes over one hold on the snapshot. */
void worker_take_snapshot(struct worker *worker, struct snapshot *snapshot);

/* Serves until a MESSAGE_STOP, then cuts what is left. Has the form of a thread's function. */
void *worker_run(void *owner);

/* After every worker has stopped. */
void worker_free(struct worker *worker);

#endif
