/* TLS on a stream. OpenSSL writes into the stream's queue, so its writes never block, and it is
 * fed no more than the reader has room for, so no plain text ever waits unseen inside it. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "net/stream_socket.h"
#include "net/tls/context.h"

static constexpr size_t RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH;
static constexpr int RECORD_OVERHEAD = 64;
static constexpr size_t BUFFERED_MAX = 20 * 1024;

/* The end of the socket is the stream's to judge: OpenSSL would refuse to write after it. */
static int bio_read(BIO *bio, char *into, int room)
{
    struct stream *stream = BIO_get_data(bio);
    size_t most = (size_t)least(room, (int64_t)stream->tls_allowance);
    size_t length = most > 0 ? stream_socket_read(stream, into, most) : 0;
    stream->tls_allowance -= length;
    BIO_clear_retry_flags(bio);
    if (length > 0)
        return (int)length;
    BIO_set_retry_read(bio);
    return -1;
}

static int bio_write(BIO *bio, const char *bytes, int length)
{
    stream_socket_queue(BIO_get_data(bio), (struct text){bytes, (size_t)length});
    return length;
}

static long bio_control(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method(struct loop *loop)
{
    if (loop->tls_method == nullptr) {
        loop->tls_method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read(loop->tls_method, bio_read);
        BIO_meth_set_write(loop->tls_method, bio_write);
        BIO_meth_set_ctrl(loop->tls_method, bio_control);
    }
    return loop->tls_method;
}

/* Sends the alert that says why, if there is one, and then nothing more. */
static void fail(struct stream *stream)
{
    stream->tls_fault =
        SSL_is_server(stream->tls) ? FAULT_TLS_PROTOCOL : tls_upstream_fault(stream->tls);
    ERR_clear_error();
    stream_socket_flush(stream);
    stream->ended = true;
    if (stream->error == 0)
        stream->error = EPROTO;
}

static void note_stop(struct stream *stream, int result)
{
    int reason = SSL_get_error(stream->tls, result);
    if (reason == SSL_ERROR_ZERO_RETURN)
        stream->tls_closed = stream->ended = true;
    else if (reason != SSL_ERROR_WANT_READ)
        fail(stream);
    if (!stream_is_flushed(stream))
        stream_socket_flush(stream);
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
    BIO *bio = must(BIO_new(bio_method(stream->loop)));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_read_ahead(tls, 1);
    stream->tls = tls;
    if (!SSL_is_server(tls))
        note_stop(stream, SSL_do_handshake(tls));
}

bool stream_tls_is_ready(const struct stream *stream)
{
    return SSL_is_init_finished(stream->tls) == 1;
}

size_t stream_tls_read(struct stream *stream, char *into, size_t room, size_t most)
{
    stream->tls_allowance = (size_t)least((int64_t)most, (int64_t)(room - BUFFERED_MAX));
    size_t length = 0;
    size_t queued = stream->output.length;
    for (;;) {
        size_t got = 0;
        bool has_read = SSL_read_ex(stream->tls, into + length, room - length, &got) == 1;
        length += got;
        /* OpenSSL answers each renegotiation and key update, though the peer reads none of it. */
        if (queued > 0 && stream->output.length > queued) {
            fail(stream);
            break;
        }
        if (!has_read) {
            note_stop(stream, 0);
            break;
        }
        if (!stream->readable && SSL_has_pending(stream->tls) == 0)
            break;
    }
    stream->tls_allowance = 0;
    return length;
}

static void seal(struct stream *stream, struct text plain)
{
    size_t written = 0;
    while (plain.length > 0 && stream->error == 0) {
        if (SSL_write_ex(stream->tls, plain.at, plain.length, &written) == 1)
            plain = text_after(plain, written);
        else
            fail(stream);
    }
}

/* Small parts share a record, since each record has a fixed cost. */
void stream_tls_write(struct stream *stream, const struct text *parts, size_t count)
{
    bool was_flushed = stream_is_flushed(stream);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].length;
    if (total == 0)
        return;
    buffer_reserve(&stream->output, total + (total / RECORD_SIZE + count) * RECORD_OVERHEAD);
    char record[RECORD_SIZE];
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        struct text fits = text_first(parts[i], RECORD_SIZE - filled);
        if (fits.length > 0)
            memcpy(record + filled, fits.at, fits.length);
        filled += fits.length;
        if (fits.length < parts[i].length) {
            seal(stream, (struct text){record, filled});
            seal(stream, text_after(parts[i], fits.length));
            filled = 0;
        }
    }
    seal(stream, (struct text){record, filled});
    if (was_flushed)
        stream_socket_flush(stream);
}

void stream_tls_shut_down(struct stream *stream)
{
    if (stream->error == 0 && stream_tls_is_ready(stream) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
}

void stream_tls_free(struct stream *stream)
{
    /* Without this, OpenSSL forgets the session of every connection that simply went away. */
    if (stream->tls_fault == FAULT_NONE)
        SSL_set_shutdown(stream->tls, SSL_SENT_SHUTDOWN);
    SSL_free(stream->tls);
}
