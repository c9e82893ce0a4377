#include "http/response.h"

#include "base/memory.h"
#include "http/retry_after.h"

static void begin(struct response *response, int status, struct text reason)
{
    *response =
        (struct response){.head = response->head, .reason_length = reason.length, .status = status};
    response->head.length = 0;
    buffer_add(&response->head, reason);
}

/* Returns whether the field goes on to the client. */
static bool read_field(struct response *response, const struct field *field)
{
    switch (field->kind) {
    case FIELD_CONNECTION:
    case FIELD_TE:
    case FIELD_HOP_BY_HOP:
    case FIELD_TRANSFER_ENCODING:
    case FIELD_RETRYD_ATTEMPTS:
        return false;
    case FIELD_CONTENT_LENGTH:
        response->has_length = response->status >= 200 && response->status != 204;
        return response->has_length;
    case FIELD_UPGRADE:
        return response->status == 101 || response->status == 426;
    case FIELD_RETRYD_STOP:
        response->says_unavailable = text_equals(field->value, TEXT("unavailable"));
        response->says_stop |= !response->says_unavailable;
        return false;
    case FIELD_SHOULD_RETRY:
        response->says_stop |= text_equals_any_case(field->value, TEXT("false"));
        response->says_retry |= text_equals_any_case(field->value, TEXT("true"));
        return true;
    case FIELD_RETRY_AFTER:
        response->retry_after =
            greatest(response->retry_after, retry_after_read(field->value, time(nullptr)));
        return true;
    default:
        return true;
    }
}

void response_read(struct response *response, int status, struct text reason,
                   const struct fields *fields)
{
    begin(response, status, reason);
    duration exact_wait = 0;
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        if (!read_field(response, field))
            continue;
        response->offers_upgrade |= field->kind == FIELD_UPGRADE;
        response->has_location |= field->kind == FIELD_LOCATION;
        if (field->kind == FIELD_RETRY_AFTER_MS)
            exact_wait = greatest(exact_wait, retry_after_read_ms(field->value));
        field_write(&response->head, field->name, field->value);
    }
    /* An API that sends both has rounded Retry-After. */
    if (exact_wait > 0)
        response->retry_after = exact_wait;
}

struct text status_reason(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {206, "Partial Content"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {408, "Request Timeout"},
        {421, "Misdirected Request"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return text_of(phrases[i].phrase);
    return TEXT("");
}

void response_make(struct response *response, int status, struct text type, size_t length)
{
    begin(response, status, status_reason(status));
    char date[sizeof "Thu, 01 Jan 1970 00:00:00 GMT"];
    size_t date_length = strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT",
                                  gmtime_r(&(time_t){time(nullptr)}, &(struct tm){}));
    field_write(&response->head, TEXT("Date"), (struct text){date, date_length});
    field_write(&response->head, TEXT("Content-Type"), type);
    response->has_length = length != LENGTH_UNKNOWN;
    if (response->has_length)
        field_write_number(&response->head, TEXT("Content-Length"), length);
}

bool response_remove_field(struct response *response, struct text name)
{
    size_t length = response->head.length;
    field_remove(&response->head, response->reason_length, name);
    return response->head.length < length;
}

void response_forbid_retry(struct response *response)
{
    response_remove_field(response, TEXT("x-should-retry"));
    field_write(&response->head, TEXT("X-Should-Retry"), TEXT("false"));
    if (response_remove_field(response, TEXT("stripe-should-retry")))
        field_write(&response->head, TEXT("Stripe-Should-Retry"), TEXT("false"));
}

void response_write_own_fields(struct verdict verdict, struct buffer *out)
{
    if (verdict.stop_reason[0] != '\0')
        field_write(out, TEXT("Retryd-Stop"), text_of(verdict.stop_reason));
    field_write_number(out, TEXT("Retryd-Attempts"), (uint64_t)verdict.attempts);
}
