#include "net/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/connection_socket.h"
#include "net/connection_tls.h"
#include "net/tcp.h"

static void check_for_error(struct connection *connection)
{
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error != 0)
        socket_fail(connection, error);
}

static void on_event(evutil_socket_t, short what, void *argument)
{
    struct connection *connection = argument;
    connection->loop->now = clock_now();
    if (connection->connecting || (connection->watched & EV_ET) != 0)
        check_for_error(connection);
    connection->connecting = false;
    if ((what & EV_READ) != 0)
        connection->readable = connection->ignored = true;
    if ((what & EV_CLOSED) != 0)
        connection->has_seen_fin = true;
    if ((what & EV_WRITE) != 0)
        socket_flush(connection);
    connection->waker.wake(connection->waker.owner);
}

static void watch(struct connection *connection, short wanted)
{
    if (wanted == connection->watched)
        return;
    if (connection->watched != 0)
        event_del(&connection->event);
    connection->watched = wanted;
    if (wanted == 0)
        return;
    event_assign(&connection->event, connection->loop->base, connection->fd,
                 (short)(wanted | EV_PERSIST), on_event, connection);
    /* The kernel is out of watches, so this connection would never be heard from again. */
    if (event_add(&connection->event, nullptr) != 0) {
        socket_fail(connection, ENOBUFS);
        connection->ended = true;
        event_active(&connection->event, EV_READ, 0);
    }
}

void connection_open(struct connection *connection, struct loop *loop, int fd, struct waker waker)
{
    *connection = (struct connection){.loop = loop,
                                      .fd = fd,
                                      .waker = waker,
                                      .moved_at = loop->now,
                                      .read_at = loop->now,
                                      .input_queue.is_input = true};
}

static void release_input(struct connection *connection)
{
    if (connection->borrowed)
        loop_return_block(connection->loop, connection->input.data);
    else
        buffer_free(&connection->input);
    connection->input = (struct buffer){};
    connection->taken = 0;
    connection->borrowed = false;
}

void connection_close(struct connection *connection)
{
    connection_keep_resettable(connection, false);
    watch(connection, 0);
    socket_queue_close(&connection->input_queue, connection->loop);
    socket_queue_close(&connection->output_queue, connection->loop);
    if (connection->tls != nullptr)
        connection_tls_free(connection);
    release_input(connection);
    socket_drop_output(connection);
    quota_charge(&connection->loop->quota, &connection->charged, 0);
}

bool connection_is_ready(const struct connection *connection)
{
    return !connection->connecting &&
           (connection->tls == nullptr || connection_tls_is_ready(connection));
}

static size_t read_some(struct connection *connection, char *into, size_t room, size_t most)
{
    if (!connection->readable || connection->ended)
        return 0;
    size_t length = connection->tls != nullptr
                        ? connection_tls_read(connection, into, room, most)
                        : socket_read(connection, into, room < most ? room : most);
    if (length > 0)
        connection->read_at = connection->loop->now;
    return length;
}

size_t connection_read(struct connection *connection, char *into, size_t room)
{
    return read_some(connection, into, room, room);
}

/* Moves input that was not taken to the front of a buffer of the connection's own. */
static void own_input(struct connection *connection)
{
    struct buffer owned = {};
    buffer_add(&owned, connection_input(connection));
    release_input(connection);
    connection->input = owned;
}

static bool fill_owned(struct connection *connection, size_t most)
{
    if (connection->borrowed || connection->taken > 0)
        own_input(connection);
    char *block = loop_borrow_block(connection->loop);
    size_t length = read_some(connection, block, BLOCK_SIZE, most);
    buffer_add(&connection->input, (struct text){block, length});
    loop_return_block(connection->loop, block);
    return length > 0;
}

bool connection_fill(struct connection *connection, size_t most)
{
    if (!connection->readable || connection->ended)
        return false;
    if (connection->taken == connection->input.length) {
        release_input(connection);
        connection->input = (struct buffer){loop_borrow_block(connection->loop), 0, BLOCK_SIZE};
        connection->borrowed = true;
    }
    struct buffer *input = &connection->input;
    if (!connection->borrowed || BLOCK_SIZE - input->length < CONNECTION_READ_ROOM)
        return fill_owned(connection, most);
    size_t length =
        read_some(connection, input->data + input->length, BLOCK_SIZE - input->length, most);
    input->length += length;
    return length > 0;
}

void connection_ask_for_rest(struct connection *connection, uint64_t left)
{
    constexpr uint64_t segment_most = 64 * 1024; /* a full one is never kept */
    if (!connection->may_owe_ack || connection->readable ||
        (left != LENGTH_UNKNOWN && left > segment_most))
        return;
    connection->may_owe_ack = false;
    tcp_acknowledge(connection->fd);
}

bool connection_input_fits(struct connection *connection, size_t size)
{
    if (size > connection->charged)
        quota_charge(&connection->loop->quota, &connection->charged, size);
    quota_publish(&connection->loop->quota);
    return quota_has_room(&connection->loop->quota, QUOTA_HEAD, 0);
}

void connection_keep_resettable(struct connection *connection, bool keeps)
{
    if (connection->has_unread_byte && !keeps) {
        (void)recv(connection->fd, &(char){}, 1, 0);
        connection->has_unread_byte = false;
    }
    connection->is_kept_resettable = keeps;
}

void connection_write(struct connection *connection, const struct text *parts, size_t count)
{
    if (connection->error != 0)
        return;
    if (connection->tls != nullptr)
        connection_tls_write(connection, parts, count);
    else
        socket_write(connection, parts, count);
}

size_t connection_splice(struct connection *from, struct connection *to, size_t most)
{
    return from->readable ? socket_splice(from, to, most < PIPE_SIZE ? most : PIPE_SIZE) : 0;
}

bool connection_can_splice(const struct connection *from, const struct connection *to)
{
    return !from->is_kept_resettable && from->tls == nullptr && to->tls == nullptr &&
           !from->ended && connection_input(from).length == 0 && connection_is_flushed(to) &&
           loop_has_pipe(to->loop);
}

void connection_shut_down(struct connection *connection)
{
    if (connection->shutting)
        return;
    if (connection->tls != nullptr)
        connection_tls_shut_down(connection);
    connection_keep_resettable(connection, false);
    connection->shutting = true;
    connection->cork = CORK_OFF;
    socket_flush(connection);
}

/* Dissolving the association sends the reset now, before anything can send a FIN. */
void connection_reset(struct connection *connection)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    (void)connect(connection->fd, &nowhere, sizeof nowhere);
    /* For a Unix socket only a close does that. The owner gets a stand-in to close later. */
    if (connection->has_unread_byte) {
        watch(connection, 0);
        dup3(connection->loop->stand_in, connection->fd, O_CLOEXEC);
    }
    connection->has_unread_byte = false;
    socket_fail(connection, ECONNABORTED);
}

/* The kernel knows when bytes came, however late they were read. But it cannot tell TLS's
 * close_notify from data. */
duration connection_silence_before_end(const struct connection *connection)
{
    duration silence = connection->tls == nullptr ? tcp_silence_after_data(connection->fd) : -1;
    return silence >= 0 ? silence : connection->loop->now - connection->read_at;
}

/* EPIPE is a reset that came after the peer's FIN. */
bool connection_ended_in_order(const struct connection *connection)
{
    if (connection->tls != nullptr)
        return connection->tls_closed;
    return connection->ended && (connection->error == 0 || connection->error == EPIPE);
}

/* While nobody reads, an edge-triggered write event shows a reset, and is deaf to input. */
static short wanted_events(const struct connection *connection)
{
    if (connection->connecting)
        return EV_WRITE;
    if (connection->has_unread_byte && !connection->ended) /* which keeps it readable for good */
        return EV_READ | EV_CLOSED | EV_ET | (connection_is_flushed(connection) ? 0 : EV_WRITE);
    bool reading = !connection->ignored && !connection->ended;
    if (reading)
        return connection_is_flushed(connection) ? EV_READ : EV_READ | EV_WRITE;
    if (!connection->watches_departure)
        return connection_is_flushed(connection) ? 0 : EV_WRITE;
    short fin = connection_peer_has_closed(connection) ? 0 : EV_CLOSED;
    return (short)(fin | (connection_is_flushed(connection) ? EV_WRITE | EV_ET : EV_WRITE));
}

void connection_rest(struct connection *connection)
{
    if (connection->cork == CORK_HOLDING)
        tcp_push(connection->fd);
    connection->cork = CORK_OFF;
    if (connection->input.data != nullptr) {
        if (connection->taken == connection->input.length)
            release_input(connection);
        else if (connection->borrowed)
            own_input(connection);
    }
    quota_charge(&connection->loop->quota, &connection->charged,
                 connection->input.capacity + connection->output.capacity);
    watch(connection, wanted_events(connection));
    if (connection->has_unread_byte && connection->readable && !connection->ignored &&
        !connection->ended)
        event_active(&connection->event, EV_READ, 0);
}
