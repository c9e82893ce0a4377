/* A connection's bytes, plain or under TLS, for both legs.
 *
 * An event only sets flags and wakes the owner. The owner reads and writes as far as it wants to
 * and then calls connection_rest. Not reading is how it applies back-pressure. */
#ifndef RETRYD_NET_CONNECTION_H
#define RETRYD_NET_CONNECTION_H

#include "http/faults.h"
#include "http/protocol.h"
#include "net/socket_queue.h"

struct connection {
    struct loop *loop;
    struct waker waker;
    int fd;
    int error;       /* the first errno. Nothing more is written; what had arrived is still read */
    bool ended;      /* no more input will come */
    bool connecting; /* set by the owner; cleared once connect has an outcome */
    bool watches_departure; /* set by the owner: a FIN or reset is news even while it does not read
                             */
    instant moved_at;       /* when a byte last came or went */
    instant written_at;     /* when one last went, or began to wait */
    uint64_t written;       /* bytes that the kernel has taken */
    enum fault tls_fault;

    /* The rest is private to net/. */
    struct ssl_st *tls;
    size_t tls_allowance;
    bool tls_closed;
    bool readable; /* a read may find something */
    bool ignored;  /* the owner has not read since the last event */
    bool borrowed; /* `input` is one of the loop's blocks */
    bool shutting, shut, has_seen_fin;
    struct socket_queue input_queue, output_queue;
    bool is_kept_resettable, has_unread_byte;
    bool may_owe_ack;
    instant read_at;
    size_t charged;
    enum { CORK_OFF, CORK_NEXT_WRITE, CORK_HOLDING } cork;
    struct pipe pipe; /* borrowed while `piped` bytes wait in it, ahead of `output` */
    size_t piped;
    short watched;
    struct buffer input, output;
    size_t taken, flushed;
    struct event event;
};

/* The descriptor stays the caller's to close; `tls` becomes the connection's. */
void connection_open(struct connection *connection, struct loop *loop, int fd, struct waker waker);
void connection_start_tls(struct connection *connection, struct ssl_st *tls);
void connection_close(struct connection *connection);

/* Connected, and past any handshake. connection_fill is what moves a handshake on. */
bool connection_is_ready(const struct connection *connection);

/* What ALPN chose. */
enum protocol connection_protocol(const struct connection *connection);

/* Adds up to about `most` bytes to the input. Returns whether it did. */
bool connection_fill(struct connection *connection, size_t most);

static inline bool connection_may_have_input(const struct connection *connection)
{
    return connection->readable;
}

/* Reads past an empty input, into at least CONNECTION_READ_ROOM bytes of the caller's. */
constexpr size_t CONNECTION_READ_ROOM = 32 * 1024;
size_t connection_read(struct connection *connection, char *into, size_t room);

/* What was read and not yet taken. Taken or not, it stays in place, and may be changed there, until
 * the next connection_fill or connection_rest. */
static inline struct text connection_input(const struct connection *connection)
{
    return text_after(buffer_text(&connection->input), connection->taken);
}

static inline void connection_take(struct connection *connection, size_t length)
{
    connection->taken += length;
}

/* For when a message has come in part. A peer that uses Nagle's algorithm keeps the rest until that
 * part is acknowledged, which the kernel would delay by 40 ms. `left` may be LENGTH_UNKNOWN. */
void connection_ask_for_rest(struct connection *connection, uint64_t left);

/* Charges the input to the quota at once, and returns whether that is within the limit for heads.
 */
bool connection_input_fits(struct connection *connection, size_t size);

/* Sends what the kernel takes now, and keeps a copy of the rest. */
constexpr int CONNECTION_PARTS_MAX = 6;
void connection_write(struct connection *connection, const struct text *parts, size_t count);

/* Lets the next write share a packet with the write or the close that follows it before
 * connection_rest. A packet costs more than all that retryd does for a request. */
static inline void connection_cork(struct connection *connection)
{
    connection->cork = CORK_NEXT_WRITE;
}

static inline bool connection_is_flushed(const struct connection *connection)
{
    return connection->output.length == 0 && connection->piped == 0;
}

/* Whether bytes can go from one to the other inside the kernel, and moving up to `most` so.
 * If that moves nothing, connection_fill must be tried before the next one. */
bool connection_can_splice(const struct connection *from, const struct connection *to);
size_t connection_splice(struct connection *from, struct connection *to, size_t most);

static inline bool connection_is_plain(const struct connection *connection)
{
    return connection->tls == nullptr;
}

/* After a message: a wide queue is left, if it can be, for others to have. */
static inline void connection_narrow(struct connection *connection)
{
    socket_queue_rest(&connection->input_queue, connection->loop, connection->fd);
    socket_queue_rest(&connection->output_queue, connection->loop, connection->fd);
}

/* Ends the output in order, once it is flushed. */
void connection_shut_down(struct connection *connection);

/* Ends the connection so that the peer sees an error, not an end. */
void connection_reset(struct connection *connection);

/* A Unix socket's close is a reset only if input is unread. While this is on, the last byte that
 * has come is left in the socket, so that connection_reset and the death of the process both show.
 */
void connection_keep_resettable(struct connection *connection, bool keeps);

/* The peer ended its output on purpose: a FIN or, under TLS, a close_notify. */
bool connection_ended_in_order(const struct connection *connection);

/* The peer will send no more, though what it has sent may still be unread. */
static inline bool connection_peer_has_closed(const struct connection *connection)
{
    return connection->ended || connection->has_seen_fin;
}

/* For the moment at which that became true: how long the peer had then sent nothing. */
duration connection_silence_before_end(const struct connection *connection);

/* Gives back the borrowed block, and watches for what the owner is now waiting for. */
void connection_rest(struct connection *connection);

/* Makes the next connection_fill look at the socket, though no event has said so. */
static inline void connection_suspect_input(struct connection *connection)
{
    connection->readable = true;
}

#endif
