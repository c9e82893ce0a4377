/* Loads a configuration on a thread that lasts only as long. Reading the system's roots alone takes
 * tens of milliseconds, for which traffic must not stop. */
#ifndef RETRYD_SERVER_LOADER_H
#define RETRYD_SERVER_LOADER_H

#include "server/configuration.h"
#include "server/inbox.h"

struct loader {
    const struct settings_sources *sources;
    const struct settings *running; /* to name the changes that need a restart */
    struct inbox *inbox;            /* gets a MESSAGE_LOADED for each start */
    struct buffer lines;            /* what the last loading said; read it only when not busy */
    bool is_busy;                   /* from a start to its finish */

    /* The rest is private. */
    pthread_t thread;
    bool has_thread;
    uint64_t serial;
    struct configuration *loaded;
};

void loader_start(struct loader *loader, uint64_t serial);

/* Waits for the loading, if it has not ended. nullptr if the settings are bad. */
[[nodiscard]] struct configuration *loader_finish(struct loader *loader);

/* In place of a finish, for a process that is about to _exit. */
void loader_abandon(struct loader *loader);

/* It is not busy. */
void loader_close(struct loader *loader);

#endif
