#include "http/grpc.h"

#include <ctype.h>

#include "base/hex.h"
#include "base/memory.h"

static constexpr uint8_t PREFIX_SIZE = 5;
static constexpr int64_t TIMEOUT_DIGITS_LIMIT = 100000000;

#define PUSHBACK "grpc-retry-pushback-ms"

static const struct {
    char letter;
    duration length;
} TIMEOUT_UNITS[] = {
    {'u', 1}, {'m', MILLISECOND}, {'S', SECOND}, {'M', 60 * SECOND}, {'H', 3600 * SECOND}};

const char *grpc_code_name(int code)
{
    static const char *const names[GRPC_LAST_CODE + 1] = {"ok",
                                                          "cancelled",
                                                          "unknown",
                                                          "invalid_argument",
                                                          "deadline_exceeded",
                                                          "not_found",
                                                          "already_exists",
                                                          "permission_denied",
                                                          "resource_exhausted",
                                                          "failed_precondition",
                                                          "aborted",
                                                          "out_of_range",
                                                          "unimplemented",
                                                          "internal",
                                                          "unavailable",
                                                          "data_loss",
                                                          "unauthenticated"};
    return names[code];
}

int grpc_code_for(int status)
{
    switch (status) {
    case 502:
    case 503:
        return GRPC_UNAVAILABLE;
    case 408:
    case 504:
        return GRPC_DEADLINE_EXCEEDED;
    case 431:
        return GRPC_RESOURCE_EXHAUSTED;
    case 404:
    case 501:
        return GRPC_UNIMPLEMENTED;
    default:
        return GRPC_INTERNAL;
    }
}

static bool is_grpc_type(struct text type)
{
    struct text prefix = TEXT("application/grpc");
    return text_equals_any_case(text_first(type, prefix.length), prefix) &&
           (type.length == prefix.length || type.at[prefix.length] == '+' ||
            type.at[prefix.length] == ';');
}

/* NEVER for junk, which is left for the service to judge. */
static duration read_timeout(struct text value)
{
    uint64_t amount = 0;
    if (value.length == 0 || !number_read(text_first(value, value.length - 1), &amount) ||
        amount >= TIMEOUT_DIGITS_LIMIT)
        return NEVER;
    char letter = value.at[value.length - 1];
    for (size_t i = 0; i < COUNT_OF(TIMEOUT_UNITS); i++)
        if (letter == TIMEOUT_UNITS[i].letter)
            return (duration)amount * TIMEOUT_UNITS[i].length;
    return letter == 'n' ? (duration)amount / 1000 : NEVER;
}

struct grpc_request grpc_read_request(struct fields *fields)
{
    struct grpc_request request = {.timeout = NEVER};
    VECTOR_EACH(field, fields)
        request.is_call |=
            text_equals(field->name, TEXT("content-type")) && is_grpc_type(field->value);
    if (!request.is_call)
        return request;
    VECTOR_EACH(field, fields) {
        uint64_t count = 0;
        if (text_equals(field->name, TEXT("grpc-timeout")) && read_timeout(field->value) != NEVER) {
            request.timeout = least(request.timeout, read_timeout(field->value));
            field->kind = FIELD_HOP_BY_HOP;
        } else if (text_equals(field->name, TEXT("grpc-previous-rpc-attempts"))) {
            request.previous_attempts =
                number_read(field->value, &count) && count < INT32_MAX ? (uint32_t)count : 0;
            field->kind = FIELD_HOP_BY_HOP;
        }
    }
    return request;
}

void grpc_write_request(const struct grpc_request *request, int attempt, duration time_left,
                        struct buffer *out)
{
    uint64_t previous = request->previous_attempts + (uint64_t)attempt - 1;
    if (previous > 0)
        field_write_number(out, TEXT("grpc-previous-rpc-attempts"), previous);
    if (request->timeout == NEVER)
        return;
    size_t unit = 0;
    while (time_left / TIMEOUT_UNITS[unit].length >= TIMEOUT_DIGITS_LIMIT &&
           unit + 1 < COUNT_OF(TIMEOUT_UNITS))
        unit++;
    buffer_add(out, TEXT("grpc-timeout: "));
    buffer_add_number(out, (uint64_t)greatest(time_left / TIMEOUT_UNITS[unit].length, 1));
    buffer_add(out, (struct text){&TIMEOUT_UNITS[unit].letter, 1});
    buffer_add(out, TEXT("\r\n"));
}

bool grpc_is_safe(struct text path)
{
    static const char *const services[] = {"grpc.health.v1.Health",
                                           "grpc.reflection.v1.ServerReflection",
                                           "grpc.reflection.v1alpha.ServerReflection"};
    text_split(&path, '/');
    struct text service = text_split(&path, '/');
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (text_equals(service, text_of(services[i])))
            return path.length > 0 && isalpha((unsigned char)path.at[0]) &&
                   token_length(path) == path.length &&
                   memchr(path.at, '%', path.length) == nullptr;
    return false;
}

struct grpc_ending grpc_read_ending(struct text field_lines)
{
    struct grpc_ending ending = {.status = GRPC_NO_STATUS};
    for (struct field field; field_next(&field_lines, &field);) {
        uint64_t number = 0;
        if (text_equals_any_case(field.name, TEXT("grpc-status"))) {
            ending.status = number_read(field.value, &number) && number <= GRPC_LAST_CODE
                                ? (int)number
                                : GRPC_UNKNOWN;
        } else if (text_equals_any_case(field.name, TEXT(PUSHBACK))) {
            ending.forbids_retry = !number_read(field.value, &number);
            ending.pushback = number < NEVER / MILLISECOND ? (duration)number * MILLISECOND : NEVER;
        }
    }
    return ending;
}

void grpc_write_ending(int status, struct text message, struct buffer *out)
{
    field_write_number(out, TEXT("grpc-status"), (uint64_t)status);
    buffer_add(out, TEXT("grpc-message: "));
    for (size_t i = 0; i < message.length; i++) {
        unsigned char byte = (unsigned char)message.at[i];
        char escape[] = {'%', (char)toupper(hex_digit(byte >> 4)), (char)toupper(hex_digit(byte))};
        bool is_plain = byte >= ' ' && byte <= '~' && byte != '%';
        buffer_add(out, is_plain ? (struct text){message.at + i, 1}
                                 : (struct text){escape, sizeof escape});
    }
    buffer_add(out, TEXT("\r\n"));
}

void grpc_forbid_retry(struct buffer *lines, size_t start)
{
    field_remove(lines, start, TEXT(PUSHBACK));
    field_write(lines, TEXT(PUSHBACK), TEXT("-1"));
}

/* A prefix is a flag and four bytes of length. */
void grpc_framing_pass(struct grpc_framing *framing, struct text data)
{
    while (data.length > 0) {
        size_t passed = 1;
        if (framing->prefix == 0 && framing->left > 0) {
            passed = text_first(data, framing->left).length;
            framing->left -= (uint32_t)passed;
        } else {
            if (framing->prefix > 0)
                framing->left = framing->left << 8 | (unsigned char)data.at[0];
            framing->prefix = (framing->prefix + 1) % PREFIX_SIZE;
        }
        data = text_after(data, passed);
    }
}
