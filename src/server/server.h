/* The process's life cycle: start, signals, drain. */
#ifndef RETRYD_SERVER_SERVER_H
#define RETRYD_SERVER_SERVER_H

#include "config/settings.h"

/* Serves until a signal ends it. Returns the exit status: 0, 1 if it cannot listen, 2 for bad
 * settings or certificates. */
int server_run(const struct settings_sources *sources);

#endif
