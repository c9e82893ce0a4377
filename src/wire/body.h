/* A body in one direction, with its framing taken off: a source to read it from, and a sink to
 * write it to. Neither ever blocks. The owner of the request is woken when either can go on. */
#ifndef RETRYD_WIRE_BODY_H
#define RETRYD_WIRE_BODY_H

#include "net/connection.h"

/* Its bytes are borrowed, until the source is read again or the owner's turn ends. */
struct piece {
    struct text data;
    struct text trailers; /* field lines, on the last piece */
    bool is_last;
    bool has_more; /* a hint that the next piece can be read at once */
};

struct source {
    const struct source_ops *ops;
    uint64_t left; /* or LENGTH_UNKNOWN */
    struct text trailers;
    bool has_ended, has_more;
    enum fault fault; /* FAULT_INCOMPLETE, or what was wrong with the framing */
};

struct source_ops {
    /* About `most` bytes; with 0, only what has been received already. Updates the members. */
    struct text (*read)(struct source *source, size_t most);
    /* The connection whose next bytes are the body's as they are, or nullptr. May be nullptr. */
    struct connection *(*raw)(struct source *source);
    /* Notes that these were taken from that connection. */
    void (*skip)(struct source *source, size_t length);
};

struct sink {
    const struct sink_ops *ops;
    bool has_ended; /* the last piece has been written */
};

struct sink_state {
    bool is_flushed;  /* all that was written has gone, and it takes more */
    bool is_broken;   /* nothing more will go */
    instant moved_at; /* when a byte last came from this peer or went to it */
};

struct sink_ops {
    struct sink_state (*state)(const struct sink *sink);
    void (*write)(struct sink *sink, struct piece piece);
    /* The connection that takes the body's bytes as they are, or nullptr. May be nullptr. */
    struct connection *(*raw)(struct sink *sink);
};

static inline bool source_is_open(const struct source *source)
{
    return !source->has_ended && source->fault == FAULT_NONE;
}

static inline struct piece source_read(struct source *source, size_t most)
{
    struct text data = source_is_open(source) ? source->ops->read(source, most) : TEXT("");
    return (struct piece){data, source->trailers, source->has_ended, source->has_more};
}

static inline struct connection *source_raw(struct source *source)
{
    return source->ops->raw != nullptr && source_is_open(source) ? source->ops->raw(source)
                                                                 : nullptr;
}

static inline struct sink_state sink_state(const struct sink *sink)
{
    return sink->ops->state(sink);
}

/* The whole body has been written, and has gone. */
static inline bool sink_is_done(const struct sink *sink)
{
    return sink->has_ended && sink_state(sink).is_flushed;
}

#endif
