/* A response's head in HTTP/1: from the service's, and to the one that the client gets. */
#ifndef RETRYD_WIRE_HTTP1_RESPONSE_HEAD_H
#define RETRYD_WIRE_HTTP1_RESPONSE_HEAD_H

#include "http/response.h"
#include "wire/http1/framing.h"

bool response_head_may_begin(struct text bytes);

enum head_quality : uint8_t {
    HEAD_MALFORMED, /* beyond mending, or its framing is ambiguous */
    HEAD_LAST,      /* nothing may follow its message on the connection */
    HEAD_KEEP_ALIVE,
};

/* Parses a whole head and starts `decoder`. `fields` is working space. */
[[nodiscard]] enum head_quality response_head_read(struct response *response, struct text head,
                                                   bool to_head_request, struct fields *fields,
                                                   struct decoder *decoder);

/* This hop's part of a final head. */
struct response_ending {
    struct verdict verdict;
    bool is_chunked;
    enum : uint8_t { CONNECTION_STAYS, CONNECTION_KEEP_ALIVE, CONNECTION_CLOSE } connection;
};

/* `ending` is nullptr for an interim response. */
void response_head_write(const struct response *response, const struct response_ending *ending,
                         struct buffer *out);

#endif
