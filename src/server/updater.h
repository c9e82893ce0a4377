/* Keeps the workers' snapshot current: after a reload, and when a certificate or a name's addresses
 * change. It runs on the first worker's loop. */
#ifndef RETRYD_SERVER_UPDATER_H
#define RETRYD_SERVER_UPDATER_H

#include "server/inbox.h"
#include "server/snapshot.h"

struct updater {
    const struct settings_sources *sources;
    struct shared *shared;
    struct dns_resolver *resolver;
    struct inbox inbox;
    struct task task;
    struct timer timer, renewal_timer;
    struct waker reloaded;         /* the owner sets it */
    struct configuration *first;   /* its addresses and workers hold until a restart */
    struct configuration *pending; /* loaded, and waiting for its names */
    instant pending_since;
    struct snapshot *current;
    uint64_t serial, reloads, failed_reloads;
    bool has_stopped, has_ended_waiting;
};

/* Takes over the configuration, and waits for its names. False, with errno, if
 * descriptors have run out. */
[[nodiscard]] bool updater_open(struct updater *updater, const struct settings_sources *sources,
                                struct configuration *first, struct shared *shared,
                                struct loop *loop);

/* False if the settings are bad. Good ones take effect once `pending` is nullptr. */
bool updater_reload(struct updater *updater);

/* From now on no request waits for the service to come back, whatever is reloaded. */
void updater_end_waiting(struct updater *updater);

/* It posts nothing more to the workers. */
void updater_stop(struct updater *updater);

/* After every worker has released its snapshots, and before the loop is closed. */
void updater_close(struct updater *updater);

#endif
