/* A client's request head: what retryd needs to know of it, and the head that each attempt sends.
 */
#ifndef RETRYD_HTTP_REQUEST_H
#define RETRYD_HTTP_REQUEST_H

#include "base/clock.h"
#include "http/body.h"
#include "http/guard.h"

/* A part of `head`, by position, since the buffer moves as it grows. */
struct span {
    size_t start, length;
};

struct request {
    struct buffer head; /* the request line and the end-to-end fields, with no blank line */
    struct span method, origin, path, host, forwarded_for, request_id, traceparent;
    duration deadline; /* Retryd-Deadline-Ms, or NEVER */
    bool is_1_0, is_head, keep_alive, expects_continue, upgrade;
    bool conditional, idempotency_key, forwarded_proto;
    bool logs_in_connection; /* its credentials may hold for later requests on the connection */
};

/* `request` starts as zeros, but for an empty `head`. Starts `body` too. */
[[nodiscard]] enum fault request_read(struct request *request, const struct request_line *line,
                                      struct fields *fields, struct body *body, size_t max_head);

static inline struct text request_part(const struct request *request, struct span part)
{
    return text_first(text_after(buffer_text(&request->head), part.start), part.length);
}

/* What differs from one attempt to the next. */
struct forwarding {
    struct text host;  /* the endpoint's; used if the client sent none */
    bool replace_host; /* and also if it did */
    bool x_forwarded, client_tls;
    struct text client_address; /* empty for a Unix socket */
    int attempt;
    duration time_left;
    enum framing added_framing; /* for a body that came in chunks */
    uint64_t added_length;
};

void request_write(const struct request *request, const struct forwarding *forwarding,
                   struct buffer *head);

#endif
