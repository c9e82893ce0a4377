#include "http/response.h"

#include <llhttp.h>

#include "http/retry_after.h"

static constexpr int ROOM_FOR_OWN_FIELDS = 128;

/* llhttp is given a whole head, so it reports each part in one piece. */
struct parse {
    struct fields *fields;
    struct text reason, name;
    bool has_value;
};

static int on_status(llhttp_t *parser, const char *at, size_t length)
{
    ((struct parse *)parser->data)->reason = (struct text){at, length};
    return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    struct parse *parse = parser->data;
    parse->name = (struct text){at, length};
    parse->has_value = false;
    return length > 0 && token_length(parse->name) == length ? 0 : -1;
}

/* A second piece is a folded line. */
static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    struct parse *parse = parser->data;
    if (parse->has_value)
        return -1;
    parse->has_value = true;
    fields_add(parse->fields, parse->name, (struct text){at, length});
    return 0;
}

static int on_head_end(llhttp_t *)
{
    return HPE_PAUSED;
}

static bool parse_head(llhttp_t *parser, struct parse *parse, struct text head)
{
    static const llhttp_settings_t callbacks = {.on_status = on_status,
                                                .on_header_field = on_name,
                                                .on_header_value = on_value,
                                                .on_headers_complete = on_head_end};
    parse->fields->count = 0;
    llhttp_init(parser, HTTP_RESPONSE, &callbacks);
    parser->data = parse;
    return llhttp_execute(parser, head.at, head.length) == HPE_PAUSED &&
           llhttp_get_error_pos(parser) == head.at + head.length && parser->http_major == 1 &&
           parser->status_code >= 100 && parser->status_code <= 999 &&
           memchr(head.at, '\0', head.length) == nullptr;
}

bool response_may_begin(struct text bytes)
{
    return text_equals(text_first(bytes, 5), text_first(TEXT("HTTP/"), bytes.length));
}

static void write_status_line(struct response *response, struct text reason)
{
    response->head.length = 0;
    buffer_add(&response->head, TEXT("HTTP/1.1 "));
    buffer_add_number(&response->head, (uint64_t)response->status);
    buffer_add(&response->head, TEXT(" "));
    buffer_add(&response->head, reason);
    buffer_add(&response->head, TEXT("\r\n"));
}

/* Returns whether the field goes on to the client. */
static bool read_field(struct response *response, const struct field *field)
{
    switch (field->kind) {
    case FIELD_CONNECTION:
    case FIELD_HOP_BY_HOP:
    case FIELD_TRANSFER_ENCODING:
    case FIELD_RETRYD_ATTEMPTS:
        return false;
    case FIELD_UPGRADE:
        return response->status == 101 || response->status == 426;
    case FIELD_RETRYD_STOP:
        response->says_unavailable = text_equals(field->value, TEXT("unavailable"));
        response->says_stop |= !response->says_unavailable;
        return false;
    case FIELD_SHOULD_RETRY:
        response->says_stop |= text_equals_any_case(field->value, TEXT("false"));
        return true;
    case FIELD_RETRY_AFTER:
        response->retry_after =
            greatest(response->retry_after, retry_after_read(field->value, time(nullptr)));
        return true;
    default:
        return true;
    }
}

static void settle_framing(struct response *response, struct body *body, bool to_head_request)
{
    /* A service that announces a body where none can be may well send it. */
    if (response->status == 204 && !body_is_done(body))
        response->keep_alive = false;
    if (to_head_request || response->status < 200 || response->status == 204 ||
        response->status == 304) {
        body_begin_empty(body);
    } else if (body->framing == FRAMING_NONE) {
        body_begin_until_close(body);
        response->keep_alive = false;
    }
}

static bool read_strictly(struct response *response, struct text head, bool to_head_request,
                          struct fields *fields, struct body *body, size_t max_head)
{
    llhttp_t parser;
    struct parse parse = {.fields = fields};
    if (!parse_head(&parser, &parse, head))
        return false;
    bool is_1_0 = parser.http_minor == 0;
    struct connection_options options = fields_read_connection(fields);
    *response = (struct response){.head = response->head,
                                  .status = parser.status_code,
                                  .keep_alive = !options.close && (options.keep_alive || !is_1_0)};
    if (body_begin(body, fields, is_1_0, max_head) != FAULT_NONE)
        return false;
    settle_framing(response, body, to_head_request);
    buffer_reserve(&response->head, head.length + ROOM_FOR_OWN_FIELDS);
    write_status_line(response, parse.reason);
    for (size_t i = 0; i < fields->count; i++)
        if (read_field(response, &fields->items[i]))
            field_write(&response->head, fields->items[i].name, fields->items[i].value);
    return true;
}

static struct buffer with_crlf_line_ends(struct text head)
{
    struct buffer mended = {};
    while (head.length > 0) {
        struct text line = text_split(&head, '\n');
        buffer_add(&mended, line);
        bool has_cr = line.length > 0 && line.at[line.length - 1] == '\r';
        buffer_add(&mended, has_cr ? TEXT("\n") : TEXT("\r\n"));
    }
    return mended;
}

/* CGI scripts and small devices end lines in a bare LF, which clients accept (RFC 9112, 2.2). The
 * service may have meant that LF as data, and the message to end elsewhere, so none follows it. */
bool response_read(struct response *response, struct text head, bool to_head_request,
                   struct fields *fields, struct body *body, size_t max_head)
{
    if (read_strictly(response, head, to_head_request, fields, body, max_head))
        return true;
    struct buffer mended = with_crlf_line_ends(head);
    bool is_read =
        mended.length > head.length &&
        read_strictly(response, buffer_text(&mended), to_head_request, fields, body, max_head);
    response->keep_alive = false;
    buffer_free(&mended);
    return is_read;
}

void response_drop_body(struct response *response)
{
    struct buffer whole = response->head;
    response->head = (struct buffer){};
    struct text rest = buffer_text(&whole);
    for (struct text line; line_next(&rest, &line);) {
        struct field field;
        if (!field_line_split(line, &field) || !field_describes_body(field.name))
            buffer_add(&response->head, (struct text){line.at, line.length + 2});
    }
    buffer_add(&response->head, TEXT("Content-Length: 0\r\n"));
    buffer_free(&whole);
}

static const char *own_reason_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {408, "Request Timeout"},
        {431, "Request Header Fields Too Large"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
    };
    for (size_t i = 0; i < sizeof phrases / sizeof phrases[0]; i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Bad Request";
}

void response_make(struct response *response, enum fault fault, size_t body_length)
{
    const struct fault_facts *facts = fault_facts(fault);
    *response = (struct response){.status = facts->status};
    write_status_line(response, text_of(own_reason_phrase(facts->status)));
    buffer_printf(&response->head,
                  "Content-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
                  "Proxy-Status: retryd; error=%s\r\n",
                  body_length, facts->error_type);
}

void response_end_head(struct response *response, struct response_ending ending)
{
    static const char *const options[] = {[CONNECTION_KEEP_ALIVE] = "keep-alive",
                                          [CONNECTION_CLOSE] = "close",
                                          [CONNECTION_UPGRADE] = "Upgrade"};
    struct buffer *head = &response->head;
    if (ending.chunked)
        buffer_add(head, TEXT("Transfer-Encoding: chunked\r\n"));
    if (ending.connection != CONNECTION_STAYS)
        field_write(head, TEXT("Connection"), text_of(options[ending.connection]));
    if (ending.stop_reason[0] != '\0')
        field_write(head, TEXT("Retryd-Stop"), text_of(ending.stop_reason));
    buffer_add(head, TEXT("Retryd-Attempts: "));
    buffer_add_number(head, (uint64_t)ending.attempts);
    buffer_add(head, TEXT("\r\n\r\n"));
}

void response_free(struct response *response)
{
    buffer_free(&response->head);
}
