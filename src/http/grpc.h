/* What gRPC means by its fields and its framing. */
#ifndef RETRYD_HTTP_GRPC_H
#define RETRYD_HTTP_GRPC_H

#include "base/clock.h"
#include "http/fields.h"

constexpr int GRPC_NO_STATUS = -1;

/* The codes that retryd itself tells apart. */
enum : uint8_t {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_LAST_CODE = 16,
};

/* In lower case, for a code from 0 to GRPC_LAST_CODE. */
const char *grpc_code_name(int code);

/* For a response that retryd makes with this HTTP status. */
int grpc_code_for(int status);

struct grpc_request {
    bool is_call;
    uint32_t previous_attempts;
    duration timeout; /* NEVER: none */
};

/* For an HTTP/2 POST. The fields that each attempt writes afresh are marked as hop-by-hop. */
struct grpc_request grpc_read_request(struct fields *fields);
void grpc_write_request(const struct grpc_request *request, int attempt, duration time_left,
                        struct buffer *out);

/* Health checks and reflection change nothing. */
bool grpc_is_safe(struct text path);

struct grpc_ending {
    int status; /* or GRPC_NO_STATUS */
    bool forbids_retry;
    duration pushback;
};

/* From trailers, or from a head that stands for them. */
struct grpc_ending grpc_read_ending(struct text field_lines);
void grpc_write_ending(int status, struct text message, struct buffer *out);

/* Replaces any pushback among the field lines from `start` on. */
void grpc_forbid_retry(struct buffer *lines, size_t start);

/* Where a body stands among its messages. All zeros at first. */
struct grpc_framing {
    uint32_t left;  /* of the message */
    uint8_t prefix; /* bytes of its prefix that have come, while that is unfinished */
};

void grpc_framing_pass(struct grpc_framing *framing, struct text data);

static inline bool grpc_is_between_messages(const struct grpc_framing *framing)
{
    return framing->left == 0 && framing->prefix == 0;
}

#endif
