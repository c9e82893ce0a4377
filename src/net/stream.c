#include "net/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/stream_socket.h"

static constexpr int JOINED_MOST = 4096;
static constexpr size_t SMALL_STEP = 16 * 1024;
static constexpr size_t MUCH_QUEUED = 16 * 1024 * 1024;

static void drop_output(struct stream *stream)
{
    stream->loop->queued -= stream->output.length;
    stream->flushed = 0;
    buffer_free(&stream->output);
    if (stream->piped > 0)
        loop_return_pipe(stream->loop, stream->pipe, false);
    stream->piped = 0;
}

static void fail(struct stream *stream, int error)
{
    if (stream->error == 0)
        stream->error = error;
    stream->readable = true;
    drop_output(stream);
}

static void check_for_error(struct stream *stream)
{
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error != 0)
        fail(stream, error);
}

static void on_event(evutil_socket_t, short what, void *argument)
{
    struct stream *stream = argument;
    stream->loop->now = clock_now();
    if (stream->connecting || (stream->watched & EV_ET) != 0)
        check_for_error(stream);
    stream->connecting = false;
    if ((what & EV_READ) != 0)
        stream->readable = stream->ignored = true;
    if ((what & EV_WRITE) != 0)
        stream_socket_flush(stream);
    stream->waker.wake(stream->waker.owner);
}

void stream_open(struct stream *stream, struct loop *loop, int fd, struct waker waker)
{
    *stream = (struct stream){.loop = loop, .fd = fd, .waker = waker, .moved_at = loop->now};
}

static void release_input(struct stream *stream)
{
    if (stream->borrowed)
        loop_return_block(stream->loop, stream->input.data);
    else
        buffer_free(&stream->input);
    stream->input = (struct buffer){};
    stream->taken = 0;
    stream->borrowed = false;
}

void stream_close(struct stream *stream)
{
    if (stream->watched != 0)
        event_del(&stream->event);
    if (stream->tls != nullptr)
        stream_tls_free(stream);
    release_input(stream);
    drop_output(stream);
}

bool stream_is_ready(const struct stream *stream)
{
    return !stream->connecting && (stream->tls == nullptr || stream_tls_is_ready(stream));
}

/* A short read has emptied the socket, which saves the call that would only say so. */
static size_t note_read(struct stream *stream, ssize_t result, size_t asked)
{
    int error = result < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
    if (error != 0)
        fail(stream, error);
    stream->ended = result == 0 || error != 0;
    stream->readable = result == (ssize_t)asked || (stream->error != 0 && result > 0);
    stream->ignored = false;
    if (result <= 0)
        return 0;
    stream->moved_at = stream->loop->now;
    return (size_t)result;
}

size_t stream_socket_read(struct stream *stream, char *into, size_t room)
{
    if (!stream->readable || stream->ended)
        return 0;
    return note_read(stream, recv(stream->fd, into, room, 0), room);
}

static size_t read_some(struct stream *stream, char *into, size_t room, size_t most)
{
    if (!stream->readable || stream->ended)
        return 0;
    if (stream->tls != nullptr)
        return stream_tls_read(stream, into, room, most);
    return stream_socket_read(stream, into, room < most ? room : most);
}

size_t stream_read(struct stream *stream, char *into, size_t room)
{
    return read_some(stream, into, room, room);
}

/* Moves input that was not taken to the front of a buffer of the stream's own. */
static void own_input(struct stream *stream)
{
    struct buffer owned = {};
    buffer_add(&owned, stream_input(stream));
    release_input(stream);
    stream->input = owned;
}

static bool fill_owned(struct stream *stream, size_t most)
{
    if (stream->borrowed || stream->taken > 0)
        own_input(stream);
    char *block = loop_borrow_block(stream->loop);
    size_t length = read_some(stream, block, BLOCK_SIZE, most);
    buffer_add(&stream->input, (struct text){block, length});
    loop_return_block(stream->loop, block);
    return length > 0;
}

bool stream_fill(struct stream *stream, size_t most)
{
    if (!stream->readable || stream->ended)
        return false;
    if (stream->taken == stream->input.length) {
        release_input(stream);
        stream->input = (struct buffer){loop_borrow_block(stream->loop), 0, BLOCK_SIZE};
        stream->borrowed = true;
    }
    struct buffer *input = &stream->input;
    if (!stream->borrowed || BLOCK_SIZE - input->length < STREAM_READ_ROOM)
        return fill_owned(stream, most);
    size_t length =
        read_some(stream, input->data + input->length, BLOCK_SIZE - input->length, most);
    input->length += length;
    return length > 0;
}

static size_t note_write(struct stream *stream, ssize_t result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        fail(stream, errno);
    if (result <= 0)
        return 0;
    stream->written += (size_t)result;
    stream->moved_at = stream->loop->now;
    return (size_t)result;
}

void stream_socket_queue(struct stream *stream, struct text bytes)
{
    if (stream->error != 0)
        return;
    buffer_add(&stream->output, bytes);
    stream->loop->queued += bytes.length;
}

static size_t send_bytes(struct stream *stream, struct msghdr *message)
{
    bool holds = stream->cork == CORK_NEXT_WRITE;
    int flags = holds ? MSG_NOSIGNAL | MSG_MORE : MSG_NOSIGNAL;
    stream->cork = holds ? CORK_HOLDING : CORK_OFF;
    const struct iovec *first = message->msg_iov;
    return note_write(stream, message->msg_iovlen == 1
                                  ? send(stream->fd, first->iov_base, first->iov_len, flags)
                                  : sendmsg(stream->fd, message, flags));
}

static size_t send_text(struct stream *stream, struct text text)
{
    struct iovec vector = {(void *)text.at, text.length};
    return send_bytes(stream, &(struct msghdr){.msg_iov = &vector, .msg_iovlen = 1});
}

/* Returns whether nothing is left in it. */
static bool flush_pipe(struct stream *stream)
{
    stream->cork = CORK_OFF;
    size_t sent = note_write(stream, splice(stream->pipe.out, nullptr, stream->fd, nullptr,
                                            stream->piped, SPLICE_F_NONBLOCK));
    stream->piped -= sent;
    if (sent > 0 && stream->piped == 0)
        loop_return_pipe(stream->loop, stream->pipe, true);
    return stream->piped == 0;
}

void stream_socket_flush(struct stream *stream)
{
    if (stream->piped > 0 && !flush_pipe(stream))
        return;
    struct text left = text_after(buffer_text(&stream->output), stream->flushed);
    if (left.length > 0) {
        size_t sent = send_text(stream, left);
        stream->flushed += sent;
        if (sent < left.length)
            return;
        drop_output(stream);
    }
    if (stream->shutting && !stream->shut) {
        shutdown(stream->fd, SHUT_WR);
        stream->shut = true;
    }
}

/* Joining small parts here is cheaper than having the kernel gather them. */
static size_t send_parts(struct stream *stream, const struct text *parts, size_t count)
{
    struct iovec vectors[STREAM_PARTS_MAX];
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
        return send_bytes(stream, &message);
    char joined[JOINED_MOST];
    char *end = joined;
    for (size_t i = 0; i < message.msg_iovlen; i++)
        end = mempcpy(end, vectors[i].iov_base, vectors[i].iov_len);
    return send_text(stream, (struct text){joined, total});
}

void stream_write(struct stream *stream, const struct text *parts, size_t count)
{
    if (stream->error != 0)
        return;
    if (stream->tls != nullptr) {
        stream_tls_write(stream, parts, count);
        return;
    }
    size_t sent = stream_is_flushed(stream) ? send_parts(stream, parts, count) : 0;
    for (size_t i = 0; i < count; i++) {
        if (sent < parts[i].length)
            stream_socket_queue(stream, text_after(parts[i], sent));
        sent -= sent < parts[i].length ? sent : parts[i].length;
    }
}

size_t stream_step_size(const struct stream *stream)
{
    return stream->loop->queued < MUCH_QUEUED ? BLOCK_SIZE : SMALL_STEP;
}

bool stream_can_splice(const struct stream *from, const struct stream *to)
{
    return from->tls == nullptr && to->tls == nullptr && !from->ended &&
           stream_input(from).length == 0 && stream_is_flushed(to) && loop_has_pipe(to->loop);
}

size_t stream_splice(struct stream *from, struct stream *to, size_t most)
{
    if (!from->readable)
        return 0;
    most = most < PIPE_SIZE ? most : PIPE_SIZE;
    to->pipe = loop_borrow_pipe(to->loop);
    size_t length = note_read(
        from, splice(from->fd, nullptr, to->pipe.in, nullptr, most, SPLICE_F_NONBLOCK), most);
    to->piped = length;
    if (length > 0)
        flush_pipe(to);
    else
        loop_return_pipe(to->loop, to->pipe, true);
    return length;
}

void stream_shut_down(struct stream *stream)
{
    if (stream->shutting)
        return;
    if (stream->tls != nullptr)
        stream_tls_shut_down(stream);
    stream->shutting = true;
    stream->cork = CORK_OFF;
    stream_socket_flush(stream);
}

/* Dissolving the association sends the reset now. SO_LINGER would send it at close, after the FIN
 * that evhttp sends when it frees a connection. */
void stream_reset(struct stream *stream)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    (void)connect(stream->fd, &nowhere, sizeof nowhere);
    fail(stream, ECONNABORTED);
}

/* EPIPE is a reset that came after the peer's FIN. */
bool stream_ended_in_order(const struct stream *stream)
{
    if (stream->tls != nullptr)
        return stream->tls_closed;
    return stream->ended && (stream->error == 0 || stream->error == EPIPE);
}

/* While nobody reads, an edge-triggered write event shows a reset, and is deaf to input. */
static short wanted_events(const struct stream *stream)
{
    if (stream->connecting)
        return EV_WRITE;
    bool reading = !stream->ignored && !stream->ended;
    if (!stream_is_flushed(stream))
        return reading ? EV_READ | EV_WRITE : EV_WRITE;
    if (reading)
        return EV_READ;
    return stream->ignores_reset ? 0 : EV_WRITE | EV_ET;
}

void stream_rest(struct stream *stream)
{
    if (stream->cork == CORK_HOLDING) /* setting this again sends what is held */
        (void)setsockopt(stream->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    stream->cork = CORK_OFF;
    if (stream->input.data != nullptr) {
        if (stream->taken == stream->input.length)
            release_input(stream);
        else if (stream->borrowed)
            own_input(stream);
    }
    short wanted = wanted_events(stream);
    if (wanted == stream->watched)
        return;
    if (stream->watched != 0)
        event_del(&stream->event);
    stream->watched = wanted;
    if (wanted == 0)
        return;
    event_assign(&stream->event, stream->loop->base, stream->fd, (short)(wanted | EV_PERSIST),
                 on_event, stream);
    /* The kernel is out of watches, so this connection would never be heard from again. */
    if (event_add(&stream->event, nullptr) != 0) {
        fail(stream, ENOBUFS);
        stream->ended = true;
        event_active(&stream->event, EV_READ, 0);
    }
}
