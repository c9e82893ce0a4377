/* A client's connection from its accept to its close: admission, the TLS handshake, the protocol
 * that serves it, and a close that loses no response. */
#ifndef RETRYD_SERVER_SESSION_H
#define RETRYD_SERVER_SESSION_H

#include "server/shared.h"
#include "wire/client.h"
#include "wire/http1/evhttp_adapter.h"

/* Of one worker. */
struct sessions {
    struct loop *loop;
    struct shared *shared;
    struct client_context context;
    struct tls_context *tls; /* nullptr: clients speak plain text */
    LIST_HEAD(, session) all;
};

void session_start(struct sessions *sessions, struct accepted accepted);

/* Has each look at the context again. */
void sessions_wake(struct sessions *sessions);

/* Closes them at once. Returns how many requests that cut. */
size_t sessions_cut(struct sessions *sessions);

#endif
