/* A real worker between a scripted client and a scripted service, all on one event loop. They talk
 * over Unix sockets in a temporary folder. */
#ifndef RETRYD_FUZZ_STAGE_H
#define RETRYD_FUZZ_STAGE_H

#include "base/buffer.h"

constexpr int CONNECTIONS_MOST = 32;

struct script {
    struct text requests;
    struct text replies; /* a part for each request that arrives; after those, a plain 200 */
    size_t step;         /* the most that either side writes at a time */
    bool answers_early;  /* after a request's head */
    bool leaves_early;   /* the client shuts down as soon as it has written everything */
    bool streams_bodies, replaces_host;
};

/* Every byte that each side got. */
struct transcript {
    struct buffer client, service[CONNECTIONS_MOST];
};

/* Returns when the client's connection has ended. Requires that the worker then holds nothing. */
void stage_play(const struct script *script, struct transcript *transcript);
void transcript_free(struct transcript *transcript);

#endif
