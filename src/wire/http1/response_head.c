#include "wire/http1/response_head.h"

#include <llhttp.h>

#include "wire/http1/mend.h"

/* llhttp is given a whole head, so it reports each part in one piece. */
struct parse {
    struct fields *fields;
    struct text reason, name;
    bool has_value;
};

static int on_status(llhttp_t *parser, const char *at, size_t length)
{
    ((struct parse *)parser->data)->reason = (struct text){at, length};
    for (size_t i = 0; i < length; i++)
        if (is_control_byte(at[i]))
            return -1;
    return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    struct parse *parse = parser->data;
    parse->name = (struct text){at, length};
    parse->has_value = false;
    return length > 0 && token_length(parse->name) == length ? 0 : -1;
}

/* A second piece, or one that starts on the next line, is folded. */
static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    struct parse *parse = parser->data;
    const char *colon = parse->name.at + parse->name.length;
    if (parse->has_value ||
        (length > 0 && at > colon + 2 && memchr(colon, '\n', (size_t)(at - colon)) != nullptr))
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

bool response_head_may_begin(struct text bytes)
{
    return text_equals(text_first(bytes, 5), text_first(TEXT("HTTP/"), bytes.length));
}

static enum head_quality read_strictly(struct response *response, struct text head,
                                       bool to_head_request, struct fields *fields,
                                       struct decoder *decoder)
{
    llhttp_t parser;
    struct parse parse = {.fields = fields};
    if (!parse_head(&parser, &parse, head))
        return HEAD_MALFORMED;
    int status = parser.status_code;
    bool is_1_0 = parser.http_minor == 0;
    struct connection_options options = fields_read_connection(fields);
    bool keep_alive = !options.close && (options.keep_alive || !is_1_0);
    if (decoder_begin(decoder, fields, is_1_0) != FAULT_NONE)
        return HEAD_MALFORMED;
    /* A service that announces a body where none can be may well send it. */
    if ((status < 200 || status == 204) && !decoder_is_done(decoder))
        keep_alive = false;
    if (!status_has_body(status, to_head_request)) {
        decoder_begin_empty(decoder);
    } else if (decoder->framing == FRAMING_NONE) {
        decoder_begin_until_close(decoder);
        keep_alive = false;
    }
    if (head.length > response->head.capacity)
        buffer_reserve(&response->head, head.length);
    response_read(response, status, parse.reason, fields);
    return keep_alive ? HEAD_KEEP_ALIVE : HEAD_LAST;
}

/* The service may have meant a mended message to end elsewhere, so none may follow it. */
enum head_quality response_head_read(struct response *response, struct text head,
                                     bool to_head_request, struct fields *fields,
                                     struct decoder *decoder)
{
    enum head_quality quality = read_strictly(response, head, to_head_request, fields, decoder);
    if (quality != HEAD_MALFORMED)
        return quality;
    struct buffer mended = {};
    mend_response_head(head, &mended);
    quality = read_strictly(response, buffer_text(&mended), to_head_request, fields, decoder);
    buffer_free(&mended);
    return quality == HEAD_MALFORMED ? HEAD_MALFORMED : HEAD_LAST;
}

static void write_ending(const struct response *response, const struct response_ending *ending,
                         struct buffer *out)
{
    static const char *const options[][2] = {
        [CONNECTION_STAYS] = {"", "Upgrade"},
        [CONNECTION_KEEP_ALIVE] = {"keep-alive", "keep-alive, Upgrade"},
        [CONNECTION_CLOSE] = {"close", "close, Upgrade"}};
    if (ending->is_chunked)
        buffer_add(out, TEXT("Transfer-Encoding: chunked\r\n"));
    bool names_upgrade = response->offers_upgrade || response->status == 101;
    if (ending->connection != CONNECTION_STAYS || names_upgrade)
        field_write(out, TEXT("Connection"), text_of(options[ending->connection][names_upgrade]));
    response_write_own_fields(ending->verdict, out);
}

void response_head_write(const struct response *response, const struct response_ending *ending,
                         struct buffer *out)
{
    buffer_add(out, TEXT("HTTP/1.1 "));
    buffer_add_number(out, (uint64_t)response->status);
    buffer_add(out, TEXT(" "));
    buffer_add(out, response_reason(response));
    buffer_add(out, TEXT("\r\n"));
    buffer_add(out, response_field_lines(response));
    if (ending != nullptr)
        write_ending(response, ending, out);
    buffer_add(out, TEXT("\r\n"));
}
