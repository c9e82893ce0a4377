/* The response of a gRPC call on its way to the client. If the service is lost between two
 * messages, it ends in trailers that say so; within a message, only a reset can. */
#ifndef RETRYD_PROXY_GRPC_RELAY_H
#define RETRYD_PROXY_GRPC_RELAY_H

#include "http/grpc.h"
#include "wire/body.h"

struct grpc_relay {
    struct source source;
    struct source *inner;
    const struct loop *loop;
    instant expires; /* by its grpc-timeout */
    struct grpc_framing framing;
    struct buffer own_trailers;
    enum fault cause; /* for which it made those */
    int status;       /* or GRPC_NO_STATUS */
};

/* `first` has been read from the source already. */
void grpc_relay_open(struct grpc_relay *relay, struct source *inner, struct piece first,
                     const struct loop *loop, instant expires);
void grpc_relay_close(struct grpc_relay *relay);

/* The service is told the same time, and may act on it a moment before retryd does. */
static inline bool grpc_has_expired(instant expires, instant now)
{
    return now + 5 * MILLISECOND >= expires;
}

#endif
