#include "server/session.h"

#include "base/memory.h"
#include "net/tls/context.h"
#include "wire/http1/client.h"
#include "wire/http2/client.h"

static constexpr size_t HANDSHAKE_STEP = 32 * 1024;
static constexpr size_t FIRST_WINDOW = 12 * 1024;
static constexpr duration LINGER_MOST = SECOND;
static constexpr duration DRAIN_UPLOAD_MOST = 30 * SECOND;
static constexpr duration SILENCE_MOST = 5 * SECOND;

struct session {
    struct client client;
    struct sessions *sessions;
    struct accepted accepted;
    struct http1_client http1;
    struct http2_client *http2; /* nullptr while it speaks HTTP/1 */
    enum : uint8_t {
        SESSION_SHAKING_HANDS,
        SESSION_SERVING,
        SESSION_LINGERING,
        SESSION_OVER
    } state;
    bool is_admitted;
    instant limit; /* of the handshake, or of lingering */
    LIST_ENTRY(session) link;
};

static void begin_serving(struct session *session)
{
    session->state = SESSION_SERVING;
    if (connection_protocol(&session->client.connection) == PROTOCOL_HTTP2)
        session->http2 = http2_client_new(&session->client, session->is_admitted);
    else
        http1_client_open(&session->http1, &session->client, &session->accepted,
                          session->is_admitted);
}

static void shake_hands(struct session *session)
{
    struct connection *connection = &session->client.connection;
    connection_fill(connection, HANDSHAKE_STEP);
    if (connection_is_ready(connection)) {
        begin_serving(session);
        return;
    }
    instant limit = session->limit;
    if (session->sessions->context.is_draining && connection->written == 0)
        limit =
            least(limit, greatest(connection->moved_at, session->sessions->context.drain_began) +
                             DRAIN_GRACE);
    if (connection->ended || connection->error != 0 ||
        !timer_wait_until(&session->client.timer, limit))
        session->state = SESSION_OVER;
}

/* A late byte from the client turns a close into a reset, which drops what the kernel has not sent.
 * What fits TCP's first window has gone already. */
static bool can_close_at_once(const struct connection *connection)
{
    return connection_is_plain(connection) &&
           (connection->ended ||
            (connection_input(connection).length == 0 && connection->written <= FIRST_WINDOW));
}

/* Returns how many requests that cut. */
static size_t end_protocol(struct session *session)
{
    size_t cut = session->http2 != nullptr ? http2_client_free(session->http2)
                                           : http1_client_close(&session->http1);
    session->http2 = nullptr;
    affinity_close(&session->client.affinity);
    return cut;
}

static void serve(struct session *session)
{
    struct connection *connection = &session->client.connection;
    enum parting parting =
        session->http2 == nullptr ? http1_client_advance(&session->http1) : PARTING_TO_HTTP2;
    if (parting == PARTING_TO_HTTP2 && session->http2 == nullptr) {
        connection_keep_resettable(connection, false);
        session->http2 = http2_client_new(&session->client, session->is_admitted);
    }
    if (session->http2 != nullptr)
        parting = http2_client_advance(session->http2);
    if (parting == PARTING_NOT_YET)
        return;
    end_protocol(session);
    if (parting == PARTING_ABORT)
        connection_reset(connection);
    if (parting == PARTING_ABORT || (parting == PARTING_CLOSE && can_close_at_once(connection))) {
        session->state = SESSION_OVER;
        return;
    }
    session->state = SESSION_LINGERING;
    session->limit =
        connection->loop->now + (parting == PARTING_DRAIN_UPLOAD ? DRAIN_UPLOAD_MOST : LINGER_MOST);
    connection_shut_down(connection);
}

static void linger(struct session *session)
{
    struct connection *connection = &session->client.connection;
    connection_take(connection, connection_input(connection).length);
    connection_fill(connection, BLOCK_SIZE);
    connection_take(connection, connection_input(connection).length);
    duration silence = session->sessions->context.is_draining ? DRAIN_GRACE : SILENCE_MOST;
    if (connection->error != 0 || (connection->ended && connection_is_flushed(connection)) ||
        !timer_wait_until(&session->client.timer,
                          least(session->limit, connection->moved_at + silence)))
        session->state = SESSION_OVER;
}

/* Returns how many requests that cut. */
static size_t close_session(struct session *session)
{
    struct shared *shared = session->sessions->shared;
    struct connection *connection = &session->client.connection;
    size_t cut = end_protocol(session);
    if (cut > 0 || !connection_is_flushed(connection))
        connection_reset(connection);
    timer_close(&session->client.timer);
    connection_close(connection);
    accepted_close(&session->accepted);
    LIST_REMOVE(session, link);
    shared->clients.connections -= session->is_admitted;
    shared->sessions--;
    free(session);
    return cut;
}

/* Every event of a session, of its requests and of their connections leads here, and only here is
 * anything freed. So nothing runs on freed memory. */
static void advance(void *owner)
{
    struct session *session = owner;
    loop_note_work(session->sessions->loop);
    if (session->state == SESSION_SHAKING_HANDS)
        shake_hands(session);
    if (session->state == SESSION_SERVING)
        serve(session);
    if (session->state == SESSION_LINGERING)
        linger(session);
    if (session->state == SESSION_OVER)
        close_session(session);
    else
        connection_rest(&session->client.connection);
}

static bool admit(struct sessions *sessions)
{
    struct client_counts *counts = sessions->context.counts;
    if (++counts->connections + counts->more_streams <=
        (size_t)sessions->context.limits->max_connections)
        return true;
    counts->connections--;
    return false;
}

void session_start(struct sessions *sessions, struct accepted accepted)
{
    struct session *session = must(malloc(sizeof *session));
    struct waker waker = {advance, session};
    *session = (struct session){.client = {.context = &sessions->context},
                                .sessions = sessions,
                                .accepted = accepted,
                                .is_admitted = admit(sessions)};
    session->client.address = text_of(session->accepted.address);
    LIST_INSERT_HEAD(&sessions->all, session, link);
    sessions->shared->sessions++;
    struct connection *connection = &session->client.connection;
    connection_open(connection, sessions->loop, accepted.fd, waker);
    connection->watches_departure = true;
    timer_open(&session->client.timer, sessions->loop, waker);
    if (sessions->tls != nullptr) {
        connection_start_tls(connection, tls_accept(sessions->tls));
        session->limit = instant_after(sessions->loop->now, sessions->context.limits->head_timeout);
    } else {
        /* It may speak HTTP/1.0, in which only a reset shows that a body was cut. */
        connection_keep_resettable(connection, session->client.address.length == 0);
        begin_serving(session);
    }
    /* The request has usually arrived by now. */
    connection_suspect_input(connection);
    advance(session);
}

void sessions_wake(struct sessions *sessions)
{
    for (struct session *session = LIST_FIRST(&sessions->all); session != nullptr;
         session = LIST_NEXT(session, link))
        timer_wake_by(&session->client.timer, sessions->loop->now);
}

size_t sessions_cut(struct sessions *sessions)
{
    size_t cut = 0;
    struct session *next = nullptr;
    for (struct session *session = LIST_FIRST(&sessions->all); session != nullptr; session = next) {
        next = LIST_NEXT(session, link);
        cut += close_session(session);
    }
    return cut;
}
