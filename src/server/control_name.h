/* How a command finds the running process. Its control socket is abstract, so it needs no writable
 * folder. The name holds two keys to look for, and a random end that nobody can take beforehand. */
#ifndef RETRYD_SERVER_CONTROL_NAME_H
#define RETRYD_SERVER_CONTROL_NAME_H

#include "config/settings.h"

struct control_keys {
    uint64_t address; /* listen.address */
    uint64_t origin;  /* where that is set, which holds when the file is edited or broken */
};

/* `settings` is nullptr if they could not be loaded. */
struct control_keys control_keys_of(const struct settings_sources *sources,
                                    const struct settings *settings);

/* Both return a socket, or -1 after a message. The second connects only to a process of this user,
 * unless that is root. */
int control_listen(struct control_keys keys);
int control_connect(struct control_keys keys);

#endif
