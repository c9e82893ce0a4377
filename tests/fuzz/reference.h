/* A plain reading of RFC 9112 that shares no code with src/http, to judge that by. */
#ifndef RETRYD_FUZZ_REFERENCE_H
#define RETRYD_FUZZ_REFERENCE_H

#include "base/buffer.h"

enum shape { SHAPE_WHOLE, SHAPE_UNFINISHED, SHAPE_INVALID };

/* Starts as zeros. The caller frees `body`. */
struct parsed {
    struct text method, target; /* of a request */
    int status;                 /* of a response */
    struct text field_lines;
    struct buffer body;
};

/* Each takes what it has read off `rest`. */
enum shape reference_request_head(struct text *rest, struct parsed *message);
enum shape reference_response_head(struct text *rest, struct parsed *message);
enum shape reference_request(struct text *rest, struct parsed *message);
enum shape reference_chunks(struct text *rest, struct buffer *body);

/* Passes over interim responses. A body that only a close can end is unfinished. */
enum shape reference_response(struct text *rest, struct text method, struct parsed *message);

bool reference_next_field(struct text *field_lines, struct text *name, struct text *value);

/* How many fields have that name. `value`, unless it is nullptr, gets the last one's. */
int reference_count(const struct parsed *message, const char *name, struct text *value);

#endif
