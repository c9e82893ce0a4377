/* An nghttp2 session on a connection, for both legs.
 *
 * nghttp2's callbacks only record what happened and schedule a task for each stream's owner. Frames
 * are made at once but gathered, so that all of one turn of the loop go in one write. */
#ifndef RETRYD_WIRE_HTTP2_SESSION_H
#define RETRYD_WIRE_HTTP2_SESSION_H

#include "net/connection.h"
#include "wire/http2/block.h"
#include "wire/http2/name_values.h"

constexpr size_t BULK_FRAME = 8 * 1024;

struct http2_session {
    nghttp2_session *nghttp2;
    struct connection *connection;
    struct task flush; /* calls the connection's waker, which must then call http2_session_flush */
    bool is_flush_due;
    struct buffer frames;  /* made, and not yet written */
    uint64_t made, handed; /* bytes of frames; those past `handed` never reached the socket */
    size_t last_flushed;   /* a guess at the size of the next write */
    size_t charged;
    bool has_failed;   /* nghttp2 can go no further */
    bool is_receiving; /* within nghttp2, which cannot then make frames */
    bool expects_bulk;

    size_t max_head;
    struct block block;
    struct name_values outgoing;
    VECTOR(struct buffer)
    lent; /* the lines of heads that nghttp2 may have yet to frame, in order */
    struct http2_stream *writing; /* whose owner is running, and so needs no waking */
};

/* `configure` adds what is particular to the leg. The owner then submits its SETTINGS. */
void http2_session_open(struct http2_session *session, struct connection *connection,
                        bool is_server,
                        void (*configure)(nghttp2_session_callbacks *, nghttp2_option *));
/* Calls no callbacks. */
void http2_session_close(struct http2_session *session);

/* After SETTINGS. Streams have windows of their own, so the connection's need not bind. */
void http2_session_open_window(struct http2_session *session);

/* Reads once, and returns how many bytes that was. */
size_t http2_session_receive(struct http2_session *session);

/* After anything has been submitted: makes its frames, if the peer is taking them, and schedules
 * the flush. */
void http2_session_send(struct http2_session *session);
void http2_session_flush(struct http2_session *session);

/* After submitting and sending a head whose lines are the loop's `head`, with LINES_LENT. If its
 * frame may not have been made, the session takes the lines. */
void http2_session_keep_head(struct http2_session *session);

/* For a callback that frames data itself. Returns whether more may be made now. */
bool http2_session_add_frame(struct http2_session *session, struct text head, struct text payload);

#endif
