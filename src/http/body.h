/* Where a body ends, and what it holds once its framing is taken off. For both legs. */
#ifndef RETRYD_HTTP_BODY_H
#define RETRYD_HTTP_BODY_H

#include "http/faults.h"
#include "http/fields.h"

enum framing : uint8_t { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKED, FRAMING_CLOSE };

struct body {
    enum framing framing;
    enum { BODY_DATA, BODY_CHUNK_END, BODY_CHUNK_SIZE, BODY_TRAILERS, BODY_DONE } next;
    uint64_t left; /* of the body or, if it is chunked, of the chunk */
    size_t searched, max_trailers;
    struct buffer trailers; /* whole field lines, fit to pass on */
};

/* Starts a body as the fields frame it: FRAMING_NONE if they do not. */
[[nodiscard]] enum fault body_begin(struct body *body, const struct fields *fields, bool is_1_0,
                                    size_t max_trailers);
void body_begin_until_close(struct body *body);
void body_begin_empty(struct body *body);
void body_free(struct body *body);

struct body_piece {
    struct text data;
    size_t used; /* of the bytes given; the rest is an unfinished line, or the next message */
    enum fault fault;
};

/* Decodes in place, joining the chunks that are there into one piece. */
[[nodiscard]] struct body_piece body_decode(struct body *body, char *bytes, size_t length);

/* Notes that `length` bytes of a body that is not chunked went by without body_decode. */
void body_skip(struct body *body, size_t length);

static inline bool body_is_done(const struct body *body)
{
    return body->next == BODY_DONE;
}

#endif
