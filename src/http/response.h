/* A response head, the service's or retryd's own, made ready for the client. */
#ifndef RETRYD_HTTP_RESPONSE_H
#define RETRYD_HTTP_RESPONSE_H

#include "base/clock.h"
#include "http/body.h"

struct response {
    struct buffer head; /* the status line and the end-to-end fields, with no blank line */
    int status;
    bool keep_alive;
    bool says_stop, says_unavailable; /* the service's advice on retrying */
    duration retry_after;
};

bool response_may_begin(struct text bytes);

/* Parses a whole head into `response`, reusing its buffer, and starts `body`. False if the head is
 * malformed or its framing ambiguous. `fields` is working space. */
[[nodiscard]] bool response_read(struct response *response, struct text head, bool to_head_request,
                                 struct fields *fields, struct body *body, size_t max_head);

/* Makes the head true of an empty body. */
void response_drop_body(struct response *response);

/* retryd's own head for a fault, with a body of plain text of that length. */
void response_make(struct response *response, enum fault fault, size_t body_length);

struct response_ending {
    int attempts;
    const char *stop_reason; /* "": none */
    bool chunked;
    enum {
        CONNECTION_STAYS,
        CONNECTION_KEEP_ALIVE,
        CONNECTION_CLOSE,
        CONNECTION_UPGRADE
    } connection;
};

/* Adds this hop's fields and the blank line. */
void response_end_head(struct response *response, struct response_ending ending);

void response_free(struct response *response);

#endif
