#include "net/connection_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

static constexpr size_t JOINED_MOST = 4096;

void socket_drop_output(struct connection *connection)
{
    connection->loop->queued -= connection->output.length;
    connection->flushed = 0;
    buffer_free(&connection->output);
    if (connection->piped > 0)
        loop_return_pipe(connection->loop, connection->pipe, false);
    connection->piped = 0;
}

void socket_fail(struct connection *connection, int error)
{
    if (connection->error == 0)
        connection->error = error;
    connection->readable = true;
    socket_drop_output(connection);
}

/* A short read has emptied the socket, which saves the call that would only say so. */
static size_t note_read(struct connection *connection, ssize_t result, size_t asked)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Errno): a negative result has always set it
    int error = result < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
    if (error != 0)
        socket_fail(connection, error);
    connection->ended = result == 0 || error != 0;
    connection->readable = result == (ssize_t)asked || (connection->error != 0 && result > 0);
    connection->ignored = false;
    if (result <= 0)
        return 0;
    connection->moved_at = connection->loop->now;
    connection->may_owe_ack = true;
    if ((size_t)result >= BULK_MOVE)
        socket_queue_note(&connection->input_queue, connection->loop, connection->fd,
                          (size_t)result);
    return (size_t)result;
}

/* Gives each byte once, but takes the last off the socket only when another has come. */
static size_t read_keeping_last(struct connection *connection, char *into, size_t room)
{
    ssize_t known = connection->has_unread_byte;
    ssize_t result = recv(connection->fd, into, room, MSG_PEEK);
    if (result > known) {
        if (result > 1)
            (void)recv(connection->fd, into, (size_t)result - 1, 0);
        result -= known;
        memmove(into, into + known, (size_t)result);
        connection->has_unread_byte = true;
    } else if (result > 0) {
        result = connection->has_seen_fin ? 0 : -1;
        errno = EAGAIN;
    }
    size_t length = note_read(connection, result, room - (size_t)known);
    connection->readable |= connection->has_seen_fin;
    return length;
}

size_t socket_read(struct connection *connection, char *into, size_t room)
{
    if (!connection->readable || connection->ended)
        return 0;
    if (connection->is_kept_resettable)
        return read_keeping_last(connection, into, room);
    return note_read(connection, recv(connection->fd, into, room, 0), room);
}

static size_t note_write(struct connection *connection, ssize_t result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        socket_fail(connection, errno);
    if (result <= 0)
        return 0;
    connection->written += (size_t)result;
    connection->written_at = connection->loop->now;
    if ((size_t)result >= BULK_MOVE)
        socket_queue_note(&connection->output_queue, connection->loop, connection->fd,
                          (size_t)result);
    connection->moved_at = connection->loop->now;
    return (size_t)result;
}

void socket_queue(struct connection *connection, struct text bytes)
{
    if (connection->error != 0)
        return;
    if (connection_is_flushed(connection))
        connection->written_at = connection->loop->now;
    buffer_add(&connection->output, bytes);
    connection->loop->queued += bytes.length;
}

static size_t send_bytes(struct connection *connection, struct msghdr *message)
{
    bool holds = connection->cork == CORK_NEXT_WRITE;
    int flags = holds ? MSG_NOSIGNAL | MSG_MORE : MSG_NOSIGNAL;
    connection->cork = holds ? CORK_HOLDING : CORK_OFF;
    const struct iovec *first = message->msg_iov;
    return note_write(connection, message->msg_iovlen == 1
                                      ? send(connection->fd, first->iov_base, first->iov_len, flags)
                                      : sendmsg(connection->fd, message, flags));
}

static size_t send_text(struct connection *connection, struct text text)
{
    struct iovec vector = {(void *)text.at, text.length};
    return send_bytes(connection, &(struct msghdr){.msg_iov = &vector, .msg_iovlen = 1});
}

/* Returns whether nothing is left in it. */
static bool flush_pipe(struct connection *connection)
{
    connection->cork = CORK_OFF;
    size_t sent = note_write(connection, splice(connection->pipe.out, nullptr, connection->fd,
                                                nullptr, connection->piped, SPLICE_F_NONBLOCK));
    connection->piped -= sent;
    if (sent > 0 && connection->piped == 0)
        loop_return_pipe(connection->loop, connection->pipe, true);
    return connection->piped == 0;
}

void socket_flush(struct connection *connection)
{
    if (connection->piped > 0 && !flush_pipe(connection))
        return;
    struct text left = text_after(buffer_text(&connection->output), connection->flushed);
    if (left.length > 0) {
        size_t sent = send_text(connection, left);
        connection->flushed += sent;
        if (sent < left.length)
            return;
        socket_drop_output(connection);
    }
    if (connection->shutting && !connection->shut) {
        shutdown(connection->fd, SHUT_WR);
        connection->shut = true;
    }
}

/* Joining small parts here is cheaper than having the kernel gather them. */
static size_t send_parts(struct connection *connection, const struct text *parts, size_t count)
{
    struct iovec vectors[CONNECTION_PARTS_MAX];
    struct msghdr message = {.msg_iov = vectors};
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += parts[i].length;
        if (parts[i].length > 0)
            vectors[message.msg_iovlen++] = (struct iovec){(void *)parts[i].at, parts[i].length};
    }
    if (total == 0)
        return 0;
    if (message.msg_iovlen == 1 || total > JOINED_MOST)
        return send_bytes(connection, &message);
    char joined[JOINED_MOST];
    char *end = joined;
    for (size_t i = 0; i < message.msg_iovlen; i++)
        end = mempcpy(end, vectors[i].iov_base, vectors[i].iov_len);
    return send_text(connection, (struct text){joined, total});
}

void socket_write(struct connection *connection, const struct text *parts, size_t count)
{
    size_t sent = connection_is_flushed(connection) ? send_parts(connection, parts, count) : 0;
    for (size_t i = 0; i < count; i++) {
        if (sent < parts[i].length)
            socket_queue(connection, text_after(parts[i], sent));
        sent -= sent < parts[i].length ? sent : parts[i].length;
    }
}

size_t socket_splice(struct connection *from, struct connection *to, size_t most)
{
    to->pipe = loop_borrow_pipe(to->loop);
    ssize_t result = splice(from->fd, nullptr, to->pipe.in, nullptr, most, SPLICE_F_NONBLOCK);
    size_t length = to->piped = note_read(from, result, most);
    if (length > 0) {
        from->read_at = from->loop->now;
        flush_pipe(to);
        return length;
    }
    loop_return_pipe(to->loop, to->pipe, true);
    /* splice stops at an urgent byte, and may take it for the end. Only a plain read gets past. */
    from->readable = true;
    from->ended = from->error != 0;
    return 0;
}
