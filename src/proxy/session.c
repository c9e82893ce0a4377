#include "proxy/session.h"

#include <stdlib.h>

#include "base/memory.h"
#include "net/tls/context.h"
#include "proxy/exchange.h"

static constexpr size_t HEAD_STEP = 32 * 1024;
static constexpr int STRAY_LINES_MOST = 4;
static constexpr size_t FIRST_WINDOW = 12 * 1024;

/* Pipelined requests that retryd answers by itself could keep a session going for ever. */
static constexpr int STATES_PER_TURN = 64;

/* In a drain, a client that is between two requests gets this long to send the second, which is
 * then answered with Connection: close instead of being lost to a race. */
static constexpr duration DRAIN_IDLE = 250 * MILLISECOND;
static constexpr duration LINGER_MOST = SECOND;
static constexpr duration DRAIN_UPLOAD_MOST = 30 * SECOND;

struct session {
    struct worker *worker;
    struct client client;
    struct stream stream;
    struct timer timer;
    enum {
        SESSION_WAITING,
        SESSION_SHAKING_HANDS,
        SESSION_SERVING,
        SESSION_FLUSHING,
        SESSION_LINGERING,
        SESSION_OVER
    } state;
    struct exchange *exchange; /* until its response is flushed */
    enum sequel sequel;
    bool is_admitted;
    int stray_lines;
    size_t searched;
    instant head_began; /* NEVER between requests */
    instant linger_until;
};

static const struct limits *limits_of(const struct session *session)
{
    return &session->worker->lease->settings->limits;
}

/* Returns whether that time is still to come. */
static bool wait_until(struct session *session, instant limit)
{
    if (session->worker->loop.now >= limit)
        return false;
    timer_wake_by(&session->timer, limit);
    return true;
}

static struct exchange *open_exchange(struct session *session)
{
    session->state = SESSION_SERVING;
    session->head_began = NEVER;
    session->stray_lines = 0;
    session->exchange = exchange_new(session->worker, &session->stream, session->client.address,
                                     (struct waker){session_advance, session});
    return session->exchange;
}

static enum fault read_head(struct session *session, struct errand *errand, struct text head)
{
    struct request_line line;
    struct text field_lines;
    enum fault fault = guard_check((char *)head.at, head.length, &line, &field_lines);
    if (fault != FAULT_NONE)
        return fault;
    if (!client_parse_fields(&session->client, field_lines))
        return FAULT_BAD_FIELD;
    return request_read(&errand->request, &line, &session->worker->loop.fields,
                        &errand->upload.pump.body, limits_of(session)->max_head);
}

static void take_head(struct session *session, struct text head)
{
    struct exchange *exchange = open_exchange(session);
    stream_take(&session->stream, head.length);
    enum fault fault = read_head(session, &exchange->errand, head);
    if (fault == FAULT_NONE)
        exchange_begin(exchange);
    else
        exchange_refuse(exchange, fault);
}

static void refuse(struct session *session, enum fault fault)
{
    exchange_refuse(open_exchange(session), fault);
}

/* Some clients end a body with one CRLF too many (RFC 9112, 2.2). */
static struct text input_past_stray_lines(struct session *session)
{
    while (text_equals(text_first(stream_input(&session->stream), 2), TEXT("\r\n")) &&
           session->stray_lines < STRAY_LINES_MOST) {
        stream_take(&session->stream, 2);
        session->stray_lines++;
    }
    return stream_input(&session->stream);
}

/* Starts an exchange if the input decides one. */
static void judge_input(struct session *session)
{
    size_t most = limits_of(session)->max_head;
    struct text input = text_first(input_past_stray_lines(session), most);
    if (input.length == 0 || text_equals(input, TEXT("\r")))
        return;
    size_t length = section_length(input, &session->searched);
    if (!guard_may_begin(input))
        refuse(session, FAULT_BAD_REQUEST_LINE);
    else if (length > 0)
        take_head(session, text_first(input, length));
    else if (input.length == most)
        refuse(session, FAULT_HEAD_SIZE);
    else if (session->stream.ended)
        refuse(session, FAULT_REQUEST_CUT);
    else
        session->head_began = least(session->head_began, session->worker->loop.now);
}

static void close_after_flushing(struct session *session)
{
    session->sequel = SEQUEL_CLOSE;
    session->state = SESSION_FLUSHING;
}

static void wait_for_more(struct session *session)
{
    const struct limits *limits = limits_of(session);
    if (session->head_began != NEVER) {
        if (!wait_until(session, instant_after(session->head_began, limits->head_timeout)))
            refuse(session, FAULT_HEAD_TIMEOUT);
        return;
    }
    duration idle = session->worker->draining ? DRAIN_IDLE : limits->idle_timeout;
    if (session->stream.ended ||
        !wait_until(session, instant_after(session->stream.moved_at, idle)))
        close_after_flushing(session);
}

/* A handshake has as long as a head. */
static void shake_hands(struct session *session)
{
    stream_fill(&session->stream, HEAD_STEP);
    if (stream_is_ready(&session->stream)) {
        session->head_began = NEVER;
        session->state = SESSION_WAITING;
        return;
    }
    instant limit = instant_after(session->head_began, limits_of(session)->head_timeout);
    if (session->worker->draining && session->stream.written == 0)
        limit = least(limit, session->stream.moved_at + DRAIN_IDLE);
    if (session->stream.ended || !wait_until(session, limit))
        session->state = SESSION_OVER;
}

static void await_request(struct session *session)
{
    struct stream *stream = &session->stream;
    if (!session->is_admitted) {
        refuse(session, FAULT_TOO_MANY_CLIENTS);
        return;
    }
    for (bool again = true; again;) {
        bool had_ended = stream->ended;
        judge_input(session);
        if (session->state != SESSION_WAITING)
            return;
        again = stream_fill(stream, HEAD_STEP) || stream->ended != had_ended;
    }
    wait_for_more(session);
}

static void end_exchange(struct session *session)
{
    exchange_free(session->exchange);
    session->exchange = nullptr;
}

static void serve(struct session *session)
{
    struct exchange *exchange = session->exchange;
    if (!exchange_advance(exchange)) {
        timer_wake_by(&session->timer, exchange->wake_at);
        return;
    }
    session->sequel = exchange->sequel;
    session->state = SESSION_FLUSHING;
    if (stream_is_flushed(&session->stream))
        end_exchange(session);
    else
        exchange_let_go(exchange);
}

static void begin_lingering(struct session *session)
{
    duration most = session->sequel == SEQUEL_DRAIN_UPLOAD ? DRAIN_UPLOAD_MOST : LINGER_MOST;
    session->linger_until = session->worker->loop.now + most;
    session->state = SESSION_LINGERING;
    stream_shut_down(&session->stream);
}

/* A late byte from the client turns a close into a reset, which drops what the kernel has not sent.
 * What fits TCP's first window has gone already. */
static bool can_close_at_once(const struct session *session)
{
    const struct stream *stream = &session->stream;
    return session->sequel == SEQUEL_CLOSE && stream_is_plain(stream) &&
           (stream->ended || (stream_input(stream).length == 0 && stream->written <= FIRST_WINDOW));
}

/* The next request waits for this, so a client that never reads holds one response at most. */
static void flush(struct session *session)
{
    struct stream *stream = &session->stream;
    if (!stream_is_flushed(stream)) {
        if (!wait_until(session, instant_after(stream->moved_at, limits_of(session)->idle_timeout)))
            session->state = SESSION_OVER;
        return;
    }
    if (session->exchange != nullptr)
        end_exchange(session);
    if (session->sequel == SEQUEL_NEXT_REQUEST) {
        session->state = SESSION_WAITING;
    } else if (session->sequel == SEQUEL_RESET) {
        stream_reset(stream);
    } else if (can_close_at_once(session)) {
        session->state = SESSION_OVER;
    } else {
        begin_lingering(session);
    }
}

static void linger(struct session *session)
{
    struct stream *stream = &session->stream;
    stream_take(stream, stream_input(stream).length);
    stream_fill(stream, BLOCK_SIZE);
    stream_take(stream, stream_input(stream).length);
    duration silence = session->worker->draining ? DRAIN_IDLE : 5 * LINGER_MOST;
    if ((stream->ended && stream_is_flushed(stream)) ||
        !wait_until(session, least(session->linger_until, stream->moved_at + silence)))
        session->state = SESSION_OVER;
}

bool session_cut(struct session *session)
{
    struct worker *worker = session->worker;
    bool cuts = session->exchange != nullptr;
    if (cuts)
        exchange_cut(session->exchange);
    if (cuts || !stream_is_flushed(&session->stream))
        stream_reset(&session->stream);
    worker_remove_session(worker, session->client.fd);
    timer_close(&session->timer);
    stream_close(&session->stream);
    client_close(&session->client);
    if (session->is_admitted)
        worker->commons->clients--;
    free(session);
    return cuts;
}

static void step(struct session *session)
{
    if (session->stream.error != 0)
        session->state = SESSION_OVER;
    else if (session->state == SESSION_WAITING)
        await_request(session);
    else if (session->state == SESSION_SERVING)
        serve(session);
    else if (session->state == SESSION_FLUSHING)
        flush(session);
    else if (session->state == SESSION_SHAKING_HANDS)
        shake_hands(session);
    else
        linger(session);
}

void session_advance(void *owner)
{
    struct session *session = owner;
    struct worker *worker = session->worker;
    for (int states = 0; session->state != SESSION_OVER; states++) {
        if (states == STATES_PER_TURN) {
            timer_wake_by(&session->timer, worker->loop.now);
            break;
        }
        unsigned before = session->state;
        step(session);
        if (session->state == before && session->stream.error == 0)
            break;
    }
    if (session->state == SESSION_OVER)
        session_cut(session);
    else
        stream_rest(&session->stream);
    listener_clear_up(worker->listener);
    worker_follow_up(worker);
}

static bool admit(struct worker *worker)
{
    if (++worker->commons->clients <= (size_t)worker->lease->settings->limits.max_connections)
        return true;
    worker->commons->clients--;
    return false;
}

void session_start(struct worker *worker, struct client client)
{
    struct session *session = must(malloc(sizeof *session));
    struct waker waker = {session_advance, session};
    *session = (struct session){
        .worker = worker, .client = client, .is_admitted = admit(worker), .head_began = NEVER};
    stream_open(&session->stream, &worker->loop, client.fd, waker);
    timer_open(&session->timer, &worker->loop, waker);
    struct tls_context *tls = worker->lease->generation->certificates.for_clients;
    if (tls != nullptr) {
        stream_start_tls(&session->stream, tls_accept(tls));
        session->state = SESSION_SHAKING_HANDS;
        session->head_began = worker->loop.now;
    }
    worker_add_session(worker, client.fd, session);
    /* The request has usually arrived by now. */
    stream_suspect_input(&session->stream);
    session_advance(session);
}
