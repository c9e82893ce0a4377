/* A response head, the service's or retryd's own, made ready for the client. */
#ifndef RETRYD_HTTP_RESPONSE_H
#define RETRYD_HTTP_RESPONSE_H

#include "base/clock.h"
#include "http/fields.h"

struct response {
    struct buffer head; /* the reason phrase, and then the end-to-end fields as lines */
    size_t reason_length;
    int status;
    bool has_length; /* a Content-Length is among the fields */
    bool offers_upgrade, has_location;
    bool says_stop, says_retry, says_unavailable; /* the service's advice on retrying */
    duration retry_after;
};

/* Reuses the buffer of `response`. An empty reason stays empty. */
void response_read(struct response *response, int status, struct text reason,
                   const struct fields *fields);

/* Empty for a status that is rare. */
struct text status_reason(int status);

/* Starts a head of retryd's own, for a body of that type and length, which may be LENGTH_UNKNOWN.
 */
void response_make(struct response *response, int status, struct text type, size_t length);

/* Whether a body, even an empty one, follows such a head. */
static inline bool status_has_body(int status, bool to_head_request)
{
    return !to_head_request && status >= 200 && status != 204 && status != 304;
}

static inline struct text response_reason(const struct response *response)
{
    return text_first(buffer_text(&response->head), response->reason_length);
}

static inline struct text response_field_lines(const struct response *response)
{
    return text_after(buffer_text(&response->head), response->reason_length);
}

/* Tells an SDK that has retries of its own not to add them to retryd's. */
void response_forbid_retry(struct response *response);

/* Returns whether there was such a field. */
bool response_remove_field(struct response *response, struct text name);

/* What retryd says of a final response. */
struct verdict {
    int attempts;
    const char *stop_reason; /* "": none */
    bool forbids_retry;      /* the client's own library should add no retries */
};

void response_write_own_fields(struct verdict verdict, struct buffer *out);

#endif
