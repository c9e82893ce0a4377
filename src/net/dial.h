/* Connecting to an endpoint: each of its addresses in turn, and then the TLS handshake. */
#ifndef RETRYD_NET_DIAL_H
#define RETRYD_NET_DIAL_H

#include "base/address.h"
#include "http/protocol.h"
#include "net/connection.h"
#include "net/socket_address.h"

constexpr size_t DIAL_ADDRESSES_MOST = 4;

/* Where an endpoint is. Each loop has its own copy, which outlives its dials. */
struct dial_target {
    struct endpoint url;
    /* The endpoint's own, then fallbacks of the other family. None if its name does not resolve. */
    struct socket_address addresses[DIAL_ADDRESSES_MOST];
    size_t address_count;
    size_t last_good; /* the address that last took a connection is tried first */
};

struct dial_options {
    duration timeout;        /* for each address, and for the handshake */
    struct tls_context *tls; /* nullptr for a plain endpoint */
    enum protocol protocol;  /* offered by ALPN */
    uint64_t trust;          /* differs whenever the certificates may have */
};

enum dial_state : uint8_t { DIAL_PENDING, DIAL_CONNECTED, DIAL_FAILED };

struct dial {
    struct connection connection; /* the owner's to use once it is connected */
    enum dial_state state;
    enum fault fault;
    instant limit; /* while pending: when dial_advance is due, unless `waker` is woken first */
    struct dial_options options;

    /* The rest is private. */
    struct dial_target *target;
    uint8_t first, tried;
};

/* Neither leaves the connection at rest: the owner calls dial_rest when its turn ends. */
void dial_start(struct dial *dial, struct loop *loop, struct dial_target *target,
                const struct dial_options *options, struct waker waker);
void dial_advance(struct dial *dial);

static inline void dial_rest(struct dial *dial)
{
    if (dial->state != DIAL_FAILED)
        connection_rest(&dial->connection);
}

/* In any state. */
void dial_close(struct dial *dial);

#endif
