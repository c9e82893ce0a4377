/* Gathers what a scrape shows from the server's parts. */
#ifndef RETRYD_SERVER_READINGS_H
#define RETRYD_SERVER_READINGS_H

#include "server/updater.h"
#include "server/worker.h"

void readings_write(const struct updater *updater, struct worker *const *workers, bool is_draining,
                    struct buffer *page);

#endif
