/* A request's head in HTTP/1: from a client's, and to the one that an attempt sends. */
#ifndef RETRYD_WIRE_HTTP1_REQUEST_HEAD_H
#define RETRYD_WIRE_HTTP1_REQUEST_HEAD_H

#include "http/request.h"
#include "wire/http1/framing.h"
#include "wire/http1/guard.h"

/* Starts `decoder` too, and says whether the client means to send another request. */
[[nodiscard]] enum fault request_head_read(struct request *request, const struct checked_head *head,
                                           struct fields *fields, struct decoder *decoder,
                                           bool *keep_alive);

/* Returns whether the body goes in chunks. */
bool request_head_write(const struct request *request, const struct forwarding *forwarding,
                        struct buffer *out);

#endif
