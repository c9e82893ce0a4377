/* A plain reading of RFCs 9112 and 9113 that shares no code with src/, to judge that by. */
#ifndef RETRYD_FUZZ_REFERENCE_H
#define RETRYD_FUZZ_REFERENCE_H

#include "base/buffer.h"
#include "base/vector.h"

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

#define PREFACE TEXT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")

/* The message that one side sent on an HTTP/2 stream. Its :authority is a Host field. */
struct stream {
    uint32_t id;
    enum shape shape; /* invalid if it ended at another length than it declared */
    bool has_head, is_reset, has_bad_field;
    struct parsed message;
    struct buffer method, target, lines, trailers; /* which hold the message's texts */
};

struct streams {
    VECTOR(struct stream) all;
    uint32_t last_taken; /* by its GOAWAYs */
    bool is_broken;      /* by a block that does not decode */
};

/* From all that one side sent. */
struct streams reference_streams(struct text bytes);
struct stream *reference_stream(const struct streams *streams, uint32_t id); /* or nullptr */
void reference_free_streams(struct streams *streams);

#endif
