#ifndef RETRYD_HTTP_PROTOCOL_H
#define RETRYD_HTTP_PROTOCOL_H

#include <stdint.h>

enum protocol : uint8_t { PROTOCOL_HTTP1, PROTOCOL_HTTP2, PROTOCOL_COUNT };

static inline const char *protocol_name(enum protocol protocol)
{
    return protocol == PROTOCOL_HTTP2 ? "http2" : "http1";
}

#endif
