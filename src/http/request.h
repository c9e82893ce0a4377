/* A client's request head: what retryd needs to know of it, and the fields that each attempt sends.
 */
#ifndef RETRYD_HTTP_REQUEST_H
#define RETRYD_HTTP_REQUEST_H

#include "base/clock.h"
#include "http/faults.h"
#include "http/grpc.h"

struct request {
    struct buffer head; /* the method, the target, and then the end-to-end fields as lines */
    struct span method, target;
    struct span authority; /* of an absolute-form target; else empty */
    struct span path_and_query;
    struct span host, forwarded_for, request_id, traceparent; /* values; at 0 if there is none */
    duration deadline;                                        /* Retryd-Deadline-Ms, or NEVER */
    struct grpc_request grpc;
    bool is_head, expects_continue, upgrade, accepts_trailers;
    bool has_host, has_length; /* the client sent that field */
    bool conditional, idempotency_key, forwarded_proto;
    bool has_checked_values; /* its parser has refused control bytes */
    bool is_last_hop;        /* by its Max-Forwards, retryd must answer it */
    bool logs_in_connection; /* its credentials may hold for later requests on the connection */
};

[[nodiscard]] enum fault request_check_line(struct text method, struct text target);

/* `request` starts as zeros, but for an empty `head`. The method and the target have been checked.
 */
[[nodiscard]] enum fault request_read(struct request *request, struct text method,
                                      struct text target, const struct fields *fields,
                                      bool may_upgrade);

static inline struct text request_part(const struct request *request, struct span part)
{
    return span_text(&request->head, part);
}

static inline bool request_is(const struct request *request, struct text method)
{
    return text_equals(request_part(request, request->method), method);
}

static inline struct text request_path(const struct request *request)
{
    struct text rest = request_part(request, request->path_and_query);
    return text_split(&rest, '?');
}

/* The limit that the client itself has set, or NEVER. */
static inline duration request_time_limit(const struct request *request)
{
    return request->grpc.is_call ? least(request->deadline, request->grpc.timeout)
                                 : request->deadline;
}

static inline struct text request_field_lines(const struct request *request)
{
    return text_after(buffer_text(&request->head), request->target.start + request->target.length);
}

/* What differs from one attempt to the next. */
struct forwarding {
    struct text host;  /* the endpoint's; used if the client sent none */
    bool replace_host; /* and also if it did */
    size_t stripped;   /* off the front of the path */
    struct text range; /* field lines in place of Range and If-Range; or empty */
    bool x_forwarded, client_tls, own_fields;
    bool expects_continue;      /* the service is to invite the body */
    struct text client_address; /* empty for a Unix socket */
    int attempt;
    duration time_left;
    bool has_body;        /* as the client framed it, even if it is empty */
    uint64_t body_length; /* or LENGTH_UNKNOWN */
};

/* The target as a path with its query, or as the * of OPTIONS. */
void request_write_path(const struct request *request, const struct forwarding *forwarding,
                        struct buffer *out);

/* The client's fields, with a Host among them; and then those that retryd adds. */
void request_write_fields(const struct request *request, const struct forwarding *forwarding,
                          struct buffer *out);
void request_write_own_fields(const struct request *request, const struct forwarding *forwarding,
                              struct buffer *out);

#endif
