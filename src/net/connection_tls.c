/* TLS on a connection. OpenSSL writes into the connection's queue, so its writes never block, and
 * it is fed no more than the reader has room for, so no plain text ever waits unseen inside it. */
#include "net/connection_tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "net/connection_socket.h"
#include "net/tls/context.h"

static constexpr size_t RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH;
static constexpr int RECORD_OVERHEAD = 64;
static constexpr size_t BUFFERED_MAX = 20 * 1024;

/* The end of the socket is the connection's to judge: OpenSSL would refuse to write after it. */
static int bio_read(BIO *bio, char *into, int room)
{
    struct connection *connection = BIO_get_data(bio);
    size_t most = (size_t)least(room, (int64_t)connection->tls_allowance);
    size_t length = most > 0 ? socket_read(connection, into, most) : 0;
    connection->tls_allowance -= length;
    BIO_clear_retry_flags(bio);
    if (length > 0)
        return (int)length;
    BIO_set_retry_read(bio);
    return -1;
}

static int bio_write(BIO *bio, const char *bytes, int length)
{
    socket_queue(BIO_get_data(bio), (struct text){bytes, (size_t)length});
    return length;
}

static long bio_control(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method(struct loop *loop)
{
    if (loop->tls_method == nullptr) {
        loop->tls_method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "connection"));
        BIO_meth_set_read(loop->tls_method, bio_read);
        BIO_meth_set_write(loop->tls_method, bio_write);
        BIO_meth_set_ctrl(loop->tls_method, bio_control);
    }
    return loop->tls_method;
}

/* Sends the alert that says why, if there is one, and then nothing more. */
static void fail(struct connection *connection)
{
    connection->tls_fault =
        SSL_is_server(connection->tls) ? FAULT_TLS_PROTOCOL : tls_upstream_fault(connection->tls);
    ERR_clear_error();
    socket_flush(connection);
    connection->ended = true;
    if (connection->error == 0)
        connection->error = EPROTO;
}

static void note_stop(struct connection *connection, int result)
{
    int reason = SSL_get_error(connection->tls, result);
    if (reason == SSL_ERROR_ZERO_RETURN)
        connection->tls_closed = connection->ended = true;
    else if (reason != SSL_ERROR_WANT_READ)
        fail(connection);
}

/* What was waiting already is left to the write event. A flush here would cancel that event, and
 * whoever waits for it would never be woken. */
static void send_replies(struct connection *connection, size_t queued_before)
{
    if (queued_before == 0 && !connection_is_flushed(connection))
        socket_flush(connection);
}

void connection_start_tls(struct connection *connection, SSL *tls)
{
    BIO *bio = must(BIO_new(bio_method(connection->loop)));
    BIO_set_data(bio, connection);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_read_ahead(tls, 1);
    connection->tls = tls;
    if (!SSL_is_server(tls))
        note_stop(connection, SSL_do_handshake(tls));
    send_replies(connection, 0);
}

enum protocol connection_protocol(const struct connection *connection)
{
    const unsigned char *name = nullptr;
    unsigned length = 0;
    if (connection->tls != nullptr)
        SSL_get0_alpn_selected(connection->tls, &name, &length);
    return text_equals((struct text){(const char *)name, length}, TEXT("h2")) ? PROTOCOL_HTTP2
                                                                              : PROTOCOL_HTTP1;
}

bool connection_tls_is_ready(const struct connection *connection)
{
    return SSL_is_init_finished(connection->tls) == 1;
}

size_t connection_tls_read(struct connection *connection, char *into, size_t room, size_t most)
{
    connection->tls_allowance = (size_t)least((int64_t)most, (int64_t)(room - BUFFERED_MAX));
    size_t length = 0;
    size_t queued = connection->output.length;
    for (;;) {
        size_t got = 0;
        bool has_read = SSL_read_ex(connection->tls, into + length, room - length, &got) == 1;
        length += got;
        /* OpenSSL answers each renegotiation and key update, though the peer reads none of it. */
        if (queued > 0 && connection->output.length > queued) {
            fail(connection);
            break;
        }
        if (!has_read) {
            note_stop(connection, 0);
            break;
        }
        if (!connection->readable && SSL_has_pending(connection->tls) == 0)
            break;
    }
    connection->tls_allowance = 0;
    send_replies(connection, queued);
    return length;
}

static void seal(struct connection *connection, struct text plain)
{
    size_t written = 0;
    while (plain.length > 0 && connection->error == 0) {
        if (SSL_write_ex(connection->tls, plain.at, plain.length, &written) == 1)
            plain = text_after(plain, written);
        else
            fail(connection);
    }
}

/* Small parts share a record, since each record has a fixed cost. */
void connection_tls_write(struct connection *connection, const struct text *parts, size_t count)
{
    bool was_flushed = connection_is_flushed(connection);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].length;
    if (total == 0)
        return;
    buffer_reserve(&connection->output, total + (total / RECORD_SIZE + count) * RECORD_OVERHEAD);
    char record[RECORD_SIZE];
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        struct text fits = text_first(parts[i], RECORD_SIZE - filled);
        if (fits.length > 0)
            memcpy(record + filled, fits.at, fits.length);
        filled += fits.length;
        if (fits.length < parts[i].length) {
            seal(connection, (struct text){record, filled});
            seal(connection, text_after(parts[i], fits.length));
            filled = 0;
        }
    }
    seal(connection, (struct text){record, filled});
    if (was_flushed)
        socket_flush(connection);
}

void connection_tls_shut_down(struct connection *connection)
{
    if (connection->error == 0 && connection_tls_is_ready(connection) &&
        SSL_shutdown(connection->tls) < 0)
        ERR_clear_error();
}

void connection_tls_free(struct connection *connection)
{
    /* Without this, OpenSSL forgets the session of every connection that simply went away. */
    if (connection->tls_fault == FAULT_NONE)
        SSL_set_shutdown(connection->tls, SSL_SENT_SHUTDOWN);
    SSL_free(connection->tls);
}
