/* A second table of settings with a file of its own, such as a scenario. */
#ifndef RETRYD_CONFIG_SUPPLEMENT_H
#define RETRYD_CONFIG_SUPPLEMENT_H

#include "config/settings.h"
#include "config/table.h"

struct loading;

/* Its keys come from its file and from --set. Ordinary sections in its file win over the user's
 * file and the environment, and lose to flags. */
struct supplement {
    struct table table;
    void *values;     /* filled by settings_load; what they point to goes with settings_free */
    const char *file; /* its path or, if there is `text`, only its name in messages */
    const char *text; /* nullptr: read `file` */
    /* Optional. Compares values with each other, and calls supplement_error. It runs only if every
     * value of the table could be read. */
    void (*check)(struct loading *loading, const void *values);
};

/* Reports an error at the place that set `key`, a key of the supplement's table. */
[[gnu::format(printf, 3, 4)]] void supplement_error(struct loading *loading, const char *key,
                                                    const char *format, ...);

#endif
