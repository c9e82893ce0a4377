/* Keeps the workers' snapshot current: after a reload, and when a certificate or a name's addresses
 * change. It runs on the first worker's loop. */
#ifndef RETRYD_SERVER_UPDATER_H
#define RETRYD_SERVER_UPDATER_H

#include "server/loader.h"
#include "server/snapshot.h"

struct reload_handler {
    /* `lines` are those that it has put on stderr. */
    void (*ended)(void *owner, bool took_effect, struct text lines);
    void *owner;
};

struct updater {
    struct shared *shared;
    struct dns_resolver *resolver;
    struct loader loader;
    struct inbox inbox;
    struct timer timer, address_timer, renewal_timer;
    struct reload_handler handler; /* the owner sets it */
    struct configuration *first;   /* its addresses and workers hold until a restart */
    struct configuration *pending; /* loaded, and waiting for its names */
    instant pending_since;
    instant next_addresses; /* no sooner do new ones make a snapshot */
    struct snapshot *current;
    uint64_t serial, reloads, failed_reloads;
    bool must_load_again, has_stopped, has_ended_waiting;
};

/* Takes over the configuration, and waits for its names or a stop. False, with errno, if
 * descriptors have run out. */
[[nodiscard]] bool updater_open(struct updater *updater, const struct settings_sources *sources,
                                struct configuration *first, struct shared *shared,
                                struct loop *loop);

/* The handler hears later how it ended. It replaces a reload that has not. */
void updater_reload(struct updater *updater);

/* From now on no request waits for the service to come back, whatever is reloaded. */
void updater_end_waiting(struct updater *updater);

/* It posts nothing more to the workers. */
void updater_stop(struct updater *updater);

/* After every worker has released its snapshots, and before the loop is closed. */
void updater_close(struct updater *updater);

#endif
