/* evhttp accepts the clients and parses the fields of their requests, and does nothing else. All
 * that exists for its sake is behind these calls, which are for the thread of the listener's loop.
 */
#ifndef RETRYD_WIRE_HTTP1_EVHTTP_ADAPTER_H
#define RETRYD_WIRE_HTTP1_EVHTTP_ADAPTER_H

#include <net/if.h>
#include <netinet/in.h>

#include "net/loop.h"
#include "wire/http1/guard.h"

struct listener;

struct accepted {
    int fd;
    char address[INET6_ADDRSTRLEN + IF_NAMESIZE]; /* empty for a Unix socket */
    /* The rest is private. */
    struct listener *listener;
    struct evhttp_connection *connection; /* or nullptr */
};

struct listener_events {
    void (*accepted)(void *owner, struct accepted accepted);
    void (*paused)(void *owner); /* for a moment, since descriptors have run out */
    void (*stopped)(void *owner);
    void *owner;
};

/* Before any other use of libevent. */
void listener_install_allocator(void);

/* Takes over `socket`. */
struct listener *listener_new(struct loop *loop, int socket, struct listener_events events);
/* Accepts the clients that are already waiting, then closes the socket. */
void listener_stop(struct listener *listener);
/* After every client is closed. */
void listener_free(struct listener *listener);

/* Parses into the loop's `fields`, which are valid until the next call here or the end of the
 * caller's turn. If it returns false, the client can only be closed. */
[[nodiscard]] bool accepted_parse_fields(struct accepted *accepted,
                                         const struct checked_head *head);

void accepted_close(struct accepted *accepted);

#endif
