#include "http/request.h"

#include "http/uri.h"

static bool is_visible(struct text target)
{
    for (size_t i = 0; i < target.length; i++)
        if ((unsigned char)target.at[i] <= ' ' || target.at[i] == 0x7f)
            return false;
    return target.length > 0;
}

enum fault request_check_line(struct text method, struct text target)
{
    if (method.length == 0 || token_length(method) != method.length || !is_visible(target))
        return FAULT_BAD_REQUEST_LINE;
    if (text_equals(method, TEXT("CONNECT")))
        return FAULT_CONNECT;
    bool is_valid = text_equals(target, TEXT("*"))
                        ? text_equals(method, TEXT("OPTIONS"))
                        : target.at[0] == '/' || uri_authority(target).length > 0;
    return is_valid ? FAULT_NONE : FAULT_BAD_REQUEST_LINE;
}

static struct span span_at(size_t start, size_t length)
{
    return (struct span){(uint32_t)start, (uint32_t)length};
}

static void read_request_line(struct request *request, struct text method, struct text target)
{
    request->is_head = text_equals(method, TEXT("HEAD"));
    request->method = span_at(0, method.length);
    request->target = request->path_and_query = span_at(method.length, target.length);
    buffer_add(&request->head, method);
    buffer_add(&request->head, target);
    struct text authority = target.at[0] != '/' ? uri_authority(target) : TEXT("");
    if (authority.length == 0)
        return;
    size_t start = (size_t)(authority.at - target.at), end = start + authority.length;
    request->authority = span_at(method.length + start, authority.length);
    request->path_and_query = span_at(method.length + end, target.length - end);
}

/* Returns where its value stands. */
static struct span pass_field(struct request *request, struct text name, struct text value)
{
    field_write(&request->head, name, value);
    return span_at(request->head.length - value.length - 2, value.length);
}

/* HTTP/2 is not offered on: its requests would pass through a tunnel with no retries or checks. */
static void pass_upgrade(struct request *request, const struct field *field)
{
    bool first = true;
    struct text protocol;
    for (struct text rest = field->value; list_next(&rest, &protocol);) {
        struct text versioned = protocol;
        struct text name = text_split(&versioned, '/');
        if (text_equals_any_case(name, TEXT("h2c")) || text_equals_any_case(name, TEXT("h2")))
            continue;
        if (first)
            buffer_add(&request->head, field->name);
        buffer_add(&request->head, first ? TEXT(": ") : TEXT(", "));
        buffer_add(&request->head, protocol);
        first = false;
    }
    if (!first) {
        buffer_add(&request->head, TEXT("\r\n"));
        request->upgrade = true;
    }
}

static void read_deadline(struct request *request, struct text value)
{
    uint64_t milliseconds = 0;
    if (number_read(value, &milliseconds) && milliseconds < (uint64_t)(NEVER / MILLISECOND))
        request->deadline = least(request->deadline, (duration)milliseconds * MILLISECOND);
}

static bool is_connection_scheme(struct text credentials)
{
    struct text scheme = text_first(credentials, token_length(credentials));
    return text_equals_any_case(scheme, TEXT("ntlm")) ||
           text_equals_any_case(scheme, TEXT("negotiate"));
}

static void note_passed_field(struct request *request, enum field_kind kind, struct span value)
{
    if (kind == FIELD_CONTENT_LENGTH)
        request->has_length = true;
    else if (kind == FIELD_FORWARDED_FOR)
        request->forwarded_for = value;
    else if (kind == FIELD_FORWARDED_PROTO)
        request->forwarded_proto = true;
    else if (kind == FIELD_CONDITION)
        request->conditional = true;
    else if (kind == FIELD_IDEMPOTENCY_KEY)
        request->idempotency_key |= value.length > 0;
    else if (kind == FIELD_REQUEST_ID)
        request->request_id = value;
    else if (kind == FIELD_TRACEPARENT)
        request->traceparent = value;
    else if (kind == FIELD_AUTHORIZATION)
        request->logs_in_connection |= is_connection_scheme(request_part(request, value));
}

/* Only TRACE and OPTIONS count their hops (RFC 9110, 7.6.2). */
static void pass_max_forwards(struct request *request, const struct field *field)
{
    uint64_t hops = 0;
    bool counts = request_is(request, TEXT("TRACE")) || request_is(request, TEXT("OPTIONS"));
    if (!counts || !number_read(field->value, &hops)) {
        pass_field(request, field->name, field->value);
        return;
    }
    request->is_last_hop |= hops == 0;
    field_write_number(&request->head, field->name,
                       hops == UINT64_MAX ? INT64_MAX : hops - (hops > 0));
}

/* The authority of an absolute-form target overrules the field (RFC 9112, 3.2.2). */
static void pass_host(struct request *request, struct text name, struct text value,
                      struct text target)
{
    request->host =
        pass_field(request, name, request->authority.length > 0 ? uri_authority(target) : value);
}

static void read_field(struct request *request, const struct field *field, bool may_upgrade)
{
    switch (field->kind) {
    case FIELD_CONNECTION:
    case FIELD_HOP_BY_HOP:
    case FIELD_TRANSFER_ENCODING:
    case FIELD_RETRYD_ATTEMPT:
        break;
    case FIELD_UPGRADE:
        if (may_upgrade)
            pass_upgrade(request, field);
        break;
    case FIELD_RETRYD_DEADLINE:
        read_deadline(request, field->value);
        break;
    case FIELD_TE:
        request->accepts_trailers |= list_has(field->value, TEXT("trailers"));
        break;
    case FIELD_MAX_FORWARDS:
        pass_max_forwards(request, field);
        break;
    default:
        if (field->kind == FIELD_EXPECT && text_equals_any_case(field->value, TEXT("100-continue")))
            request->expects_continue = true;
        else
            note_passed_field(request, field->kind, pass_field(request, field->name, field->value));
    }
}

enum fault request_read(struct request *request, struct text method, struct text target,
                        const struct fields *fields, bool may_upgrade)
{
    request->deadline = NEVER;
    read_request_line(request, method, target);
    bool is_host_sound = true;
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        if (field->kind == FIELD_OTHER) {
            field_write(&request->head, field->name, field->value);
        } else if (field->kind != FIELD_HOST) {
            read_field(request, field, may_upgrade);
        } else if (request->has_host) {
            is_host_sound = false;
        } else {
            is_host_sound = uri_is_authority(field->value);
            request->has_host = true;
            pass_host(request, field->name, field->value, target);
        }
    }
    if (!request->has_host && request->authority.length > 0)
        pass_host(request, TEXT("Host"), TEXT(""), target);
    return is_host_sound ? FAULT_NONE : FAULT_BAD_HOST;
}

void request_write_path(const struct request *request, const struct forwarding *forwarding,
                        struct buffer *out)
{
    struct text rest =
        text_after(request_part(request, request->path_and_query), forwarding->stripped);
    if (rest.length == 0 || rest.at[0] == '?' || rest.at[0] == '#')
        buffer_add(out, TEXT("/"));
    buffer_add(out, rest);
}

/* Copies the client's head from where the last copy stopped. */
struct rewrite {
    struct text source;
    size_t copied;
    struct buffer *head;
};

static void copy_until(struct rewrite *rewrite, size_t end)
{
    buffer_add(rewrite->head, text_after(text_first(rewrite->source, end), rewrite->copied));
    rewrite->copied = end;
}

static void replace(struct rewrite *rewrite, struct span part, struct text replacement)
{
    copy_until(rewrite, part.start);
    buffer_add(rewrite->head, replacement);
    rewrite->copied += part.length;
}

static void extend_list(struct rewrite *rewrite, struct span list, struct text member)
{
    copy_until(rewrite, list.start + list.length);
    if (list.length > 0)
        buffer_add(rewrite->head, TEXT(", "));
    buffer_add(rewrite->head, member);
}

void request_write_fields(const struct request *request, const struct forwarding *forwarding,
                          struct buffer *out)
{
    struct rewrite rewrite = {buffer_text(&request->head),
                              request->target.start + request->target.length, out};
    size_t start = out->length;
    bool replaces = forwarding->replace_host && request->host.start > 0;
    bool extends = forwarding->x_forwarded && forwarding->client_address.length > 0 &&
                   request->forwarded_for.start > 0;
    bool host_first = request->host.start < request->forwarded_for.start;
    if (replaces && host_first)
        replace(&rewrite, request->host, forwarding->host);
    if (extends)
        extend_list(&rewrite, request->forwarded_for, forwarding->client_address);
    if (replaces && !host_first)
        replace(&rewrite, request->host, forwarding->host);
    copy_until(&rewrite, rewrite.source.length);
    if (request->host.start == 0)
        field_write(out, TEXT("Host"), forwarding->host);
    if (forwarding->range.length > 0) {
        field_remove(out, start, TEXT("range"));
        field_remove(out, start, TEXT("if-range"));
        buffer_add(out, forwarding->range);
    }
}

static void write_x_forwarded(const struct request *request, const struct forwarding *forwarding,
                              struct buffer *head)
{
    if (request->forwarded_for.start == 0 && forwarding->client_address.length > 0)
        field_write(head, TEXT("X-Forwarded-For"), forwarding->client_address);
    if (!request->forwarded_proto)
        field_write(head, TEXT("X-Forwarded-Proto"),
                    forwarding->client_tls ? TEXT("https") : TEXT("http"));
}

void request_write_own_fields(const struct request *request, const struct forwarding *forwarding,
                              struct buffer *out)
{
    if (forwarding->expects_continue)
        field_write(out, TEXT("Expect"), TEXT("100-continue"));
    if (forwarding->x_forwarded)
        write_x_forwarded(request, forwarding, out);
    if (forwarding->own_fields)
        field_write_number(out, TEXT("Retryd-Attempt"), (uint64_t)forwarding->attempt);
    if (request->grpc.is_call)
        grpc_write_request(&request->grpc, forwarding->attempt, forwarding->time_left, out);
    /* A gRPC call may outlast the deadline, and the next retryd would cut it at this. */
    if (forwarding->own_fields && (!request->grpc.is_call || request->deadline != NEVER))
        field_write_number(out, TEXT("Retryd-Deadline-Ms"),
                           (uint64_t)greatest(forwarding->time_left / MILLISECOND, 1));
}
