/* Drives the parsers without sockets, for unit tests and fuzzing. */
#ifndef RETRYD_TESTS_HTTP_RIG_H
#define RETRYD_TESTS_HTTP_RIG_H

#include "wire/http1/request_head.h"

constexpr int RIG_MAX_HEAD = 256;

struct parsed_request {
    enum fault fault;
    struct request request;
    struct decoder decoder;
    bool keep_alive;
};

/* As a session does, but the fields are split here instead of by evhttp. */
struct parsed_request rig_parse_request(struct text head);
void rig_free_request(struct parsed_request *parsed);

struct decoding {
    enum fault fault;
    size_t used;
    struct buffer data;
    struct decoder decoder;
};

/* Decodes a chunked body that arrives `step` bytes at a time. */
struct decoding rig_decode_chunks(struct text bytes, size_t step);
void rig_free_decoding(struct decoding *decoded);

#endif
