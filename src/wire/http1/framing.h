/* Where a body ends, and what it holds once its framing is taken off. For both legs. */
#ifndef RETRYD_WIRE_HTTP1_FRAMING_H
#define RETRYD_WIRE_HTTP1_FRAMING_H

#include "http/faults.h"
#include "http/fields.h"

enum framing : uint8_t { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKED, FRAMING_CLOSE };

struct decoder {
    enum framing framing;
    enum : uint8_t {
        DECODER_DATA,
        DECODER_CHUNK_END,
        DECODER_CHUNK_SIZE,
        DECODER_TRAILERS,
        DECODER_DONE
    } next;
    uint64_t left; /* of the body or, if it is chunked, of the chunk */
    size_t searched;
    /* These two are the owner's to set, and last from one body to the next. */
    size_t max_trailers;
    bool mends_trailers;
    bool has_mended;
    struct buffer trailers; /* whole field lines, fit to pass on */
};

/* Starts a body as the fields frame it: FRAMING_NONE if they do not. */
[[nodiscard]] enum fault decoder_begin(struct decoder *decoder, const struct fields *fields,
                                       bool is_1_0);
void decoder_begin_until_close(struct decoder *decoder);
void decoder_begin_empty(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

struct decoded {
    struct text data;
    size_t used; /* of the bytes given; the rest is an unfinished line, or the next message */
    enum fault fault;
};

/* Decodes in place, joining the chunks that are there into one piece. */
[[nodiscard]] struct decoded decoder_run(struct decoder *decoder, char *bytes, size_t length);

/* Notes that `length` bytes of a body that is not chunked went by without decoder_run. */
void decoder_skip(struct decoder *decoder, size_t length);

static inline bool decoder_is_done(const struct decoder *decoder)
{
    return decoder->next == DECODER_DONE;
}

/* The length of a head or trailer section, with its blank line, or 0 if that has not come yet.
 * `searched` starts at 0 and carries over between calls, so a trickled head is searched once. */
size_t section_length(struct text bytes, size_t *searched);

#endif
