#include "wire/http1/request_head.h"

enum fault request_head_read(struct request *request, const struct checked_head *head,
                             struct fields *fields, struct decoder *decoder, bool *keep_alive)
{
    struct connection_options options = fields_read_connection(fields);
    *keep_alive = !options.close && (options.keep_alive || !head->is_1_0);
    enum fault fault =
        request_read(request, head->method, head->target, fields, options.upgrade && !head->is_1_0);
    request->expects_continue &= !head->is_1_0;
    request->accepts_trailers &= !head->is_1_0;
    if (fault != FAULT_NONE)
        return fault;
    if (!request->has_host && !head->is_1_0)
        return FAULT_BAD_HOST;
    return decoder_begin(decoder, fields, head->is_1_0);
}

bool request_head_write(const struct request *request, const struct forwarding *forwarding,
                        struct buffer *out)
{
    buffer_add(out, request_part(request, request->method));
    buffer_add(out, TEXT(" "));
    /* The authority of an absolute-form target would overrule the Host that replaces the client's.
     */
    if (forwarding->replace_host || forwarding->stripped > 0)
        request_write_path(request, forwarding, out);
    else
        buffer_add(out, request_part(request, request->target));
    buffer_add(out, TEXT(" HTTP/1.1\r\n"));
    size_t fields_start = out->length;
    request_write_fields(request, forwarding, out);
    bool is_chunked = forwarding->has_body && forwarding->body_length == LENGTH_UNKNOWN;
    if (is_chunked && request->has_length) /* HTTP/2 can have both a length and trailers */
        field_remove(out, fields_start, TEXT("content-length"));
    if (request->upgrade)
        buffer_add(out, TEXT("Connection: Upgrade\r\n"));
    else if (request->accepts_trailers)
        buffer_add(out, TEXT("TE: trailers\r\nConnection: TE\r\n"));
    if (is_chunked)
        buffer_add(out, TEXT("Transfer-Encoding: chunked\r\n"));
    else if (forwarding->has_body && !request->has_length)
        field_write_number(out, TEXT("Content-Length"), forwarding->body_length);
    request_write_own_fields(request, forwarding, out);
    buffer_add(out, TEXT("\r\n"));
    return is_chunked;
}
