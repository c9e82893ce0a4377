/* The admin port: /metrics, /healthz and /readyz. */
#ifndef RETRYD_SERVER_ADMIN_H
#define RETRYD_SERVER_ADMIN_H

#include "net/loop.h"

struct admin;

struct admin_source {
    void (*write_metrics)(void *owner, struct buffer *page);
    bool (*is_ready)(void *owner);
    void *owner;
};

/* Takes over `socket`, which is listening and does not block. */
struct admin *admin_new(struct loop *loop, int socket, struct admin_source source);
void admin_free(struct admin *admin); /* takes nullptr */

#endif
