/* A listening socket in an event loop. It pauses while the process has no descriptor for a client.
 */
#ifndef RETRYD_NET_ACCEPTOR_H
#define RETRYD_NET_ACCEPTOR_H

#include "net/loop.h"

struct acceptor {
    struct evconnlistener *listener; /* the owner sets its callback, and frees it */
    struct waker paused;             /* may be all zeros */
    struct timer resume;
    instant complain_at;
    LIST_ENTRY(acceptor) link;
};

/* Takes over `socket`. Both are for the loop's own thread. */
void acceptor_open(struct acceptor *acceptor, struct loop *loop, int socket, struct waker paused);
void acceptor_close(struct acceptor *acceptor);

/* The acceptor of that socket leaves new clients in its queue until then. */
void acceptor_pause(int socket, instant until);

#endif
