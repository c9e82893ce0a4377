/* A request's head in HTTP/2: from a client's block, and to the one that an attempt sends. */
#ifndef RETRYD_WIRE_HTTP2_REQUEST_HEAD_H
#define RETRYD_WIRE_HTTP2_REQUEST_HEAD_H

#include "http/request.h"
#include "wire/http2/block.h"
#include "wire/http2/name_values.h"

/* nghttp2 has checked the block's form. `fields` is working space. Sets `length` if one is
 * declared. */
[[nodiscard]] enum fault http2_request_read(struct request *request, const struct block *block,
                                            struct fields *fields, uint64_t *length);

/* `list` borrows from the request and from `lines`, which is working space. */
void http2_request_write(const struct request *request, const struct forwarding *forwarding,
                         bool is_tls, struct buffer *lines, struct name_values *list);

#endif
