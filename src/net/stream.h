/* A connection's bytes, plain or under TLS, for both legs.
 *
 * An event only sets flags and wakes the owner. The owner reads and writes as far as it wants to
 * and then calls stream_rest. Not reading is how it applies back-pressure. */
#ifndef RETRYD_NET_STREAM_H
#define RETRYD_NET_STREAM_H

#include "http/faults.h"
#include "net/loop.h"

struct stream {
    struct loop *loop;
    struct waker waker;
    int fd;
    int error;       /* the first errno. Nothing more is written; what had arrived is still read */
    bool ended;      /* no more input will come */
    bool connecting; /* set by the owner; cleared once connect has an outcome */
    bool ignores_reset; /* set by the owner: while it does not read, a reset can wait */
    instant moved_at;   /* when a byte last came or went */
    uint64_t written;   /* bytes that the kernel has taken */
    enum fault tls_fault;

    /* The rest is private to net/. */
    struct ssl_st *tls;
    size_t tls_allowance;
    bool tls_closed;
    bool readable; /* a read may find something */
    bool ignored;  /* the owner has not read since the last event */
    bool borrowed; /* `input` is one of the loop's blocks */
    bool shutting, shut;
    enum { CORK_OFF, CORK_NEXT_WRITE, CORK_HOLDING } cork;
    struct pipe pipe; /* borrowed while `piped` bytes wait in it, ahead of `output` */
    size_t piped;
    short watched;
    struct buffer input, output;
    size_t taken, flushed;
    struct event event;
};

/* The descriptor stays the caller's to close; `tls` becomes the stream's. */
void stream_open(struct stream *stream, struct loop *loop, int fd, struct waker waker);
void stream_start_tls(struct stream *stream, struct ssl_st *tls);
void stream_close(struct stream *stream);

/* Connected, and past any handshake. stream_fill is what moves a handshake on. */
bool stream_is_ready(const struct stream *stream);

/* Adds up to about `most` bytes to the input. Returns whether it did. */
bool stream_fill(struct stream *stream, size_t most);

static inline bool stream_may_have_input(const struct stream *stream)
{
    return stream->readable;
}

/* Reads past an empty input, into at least STREAM_READ_ROOM bytes of the caller's. */
constexpr size_t STREAM_READ_ROOM = 32 * 1024;
size_t stream_read(struct stream *stream, char *into, size_t room);

/* What was read and not yet taken. Taken or not, it stays in place, and may be changed there, until
 * the next stream_fill or stream_rest. */
static inline struct text stream_input(const struct stream *stream)
{
    return text_after(buffer_text(&stream->input), stream->taken);
}

static inline void stream_take(struct stream *stream, size_t length)
{
    stream->taken += length;
}

/* Sends what the kernel takes now, and keeps a copy of the rest. */
constexpr int STREAM_PARTS_MAX = 6;
void stream_write(struct stream *stream, const struct text *parts, size_t count);

/* Lets the next write share a packet with the write or the close that follows it before
 * stream_rest. A packet costs more than all that retryd does for a request. */
static inline void stream_cork(struct stream *stream)
{
    stream->cork = CORK_NEXT_WRITE;
}

static inline bool stream_is_flushed(const struct stream *stream)
{
    return stream->output.length == 0 && stream->piped == 0;
}

/* How much to move towards a peer in one step. What a slow reader leaves of it stays in memory. */
size_t stream_step_size(const struct stream *stream);

/* Whether bytes can go from one to the other inside the kernel, and moving up to `most` so. */
bool stream_can_splice(const struct stream *from, const struct stream *to);
size_t stream_splice(struct stream *from, struct stream *to, size_t most);

static inline bool stream_is_plain(const struct stream *stream)
{
    return stream->tls == nullptr;
}

/* Ends the output in order, once it is flushed. */
void stream_shut_down(struct stream *stream);

/* Ends the connection so that the peer sees an error, not an end. */
void stream_reset(struct stream *stream);

/* The peer ended its output on purpose: a FIN or, under TLS, a close_notify. */
bool stream_ended_in_order(const struct stream *stream);

/* Gives back the borrowed block, and watches for what the owner is now waiting for. */
void stream_rest(struct stream *stream);

/* For net/: makes the next stream_fill look at the socket, though no event has said so. */
static inline void stream_suspect_input(struct stream *stream)
{
    stream->readable = true;
}

#endif
