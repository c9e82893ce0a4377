/* A real worker between a scripted client and a scripted service, all on one event loop. They talk
 * over Unix sockets in a temporary folder. */
#ifndef RETRYD_FUZZ_STAGE_H
#define RETRYD_FUZZ_STAGE_H

#include "base/buffer.h"
#include "base/vector.h"

constexpr int CONNECTIONS_MOST = 32;

/* HTTP/2 is scripted as frames with a '|' between them. Each starts with three characters, which
 * count from '0': its type, its flags and its stream. In a reply, stream 1 is the one that is
 * answered. Type 1 has a line "name value" for each field. Type ':' is HEADERS with a raw block,
 * ';' is raw bytes, and '<' hangs up.
 *
 * An HTTP/1 reply that starts with '~' leaves its connection open, even if it is unfinished. */
struct script {
    struct text requests;
    struct text replies; /* a part for each request that arrives; after those, a plain 200 */
    size_t step;         /* the most that either side writes at a time */
    bool answers_early;  /* after a request's head */
    bool leaves_early;   /* the client shuts down as soon as it has written everything */
    bool streams_bodies, replaces_host, has_breaker, hedges;
    bool has_frames;      /* in `requests`, after a preface that is added */
    bool is_patient;      /* enough for a gRPC response's head, which is held for 10 ms */
    const char *protocol; /* the upstream's setting */
};

/* Every byte that one end of a connection got, and meant to send. */
struct tape {
    struct buffer received, sent;
    VECTOR(struct text) replies; /* in HTTP/1 */
};

struct transcript {
    struct tape client, service[CONNECTIONS_MOST];
};

bool speaks_http2(const struct buffer *requests);

/* Returns when the client's connection has ended. Requires that the worker then holds nothing. */
void stage_play(const struct script *script, struct transcript *transcript);
void transcript_free(struct transcript *transcript);

#endif
