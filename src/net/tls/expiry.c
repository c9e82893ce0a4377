#include "net/tls/expiry.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"

/* In seconds since 1970. OpenSSL keeps this data in tickets and in copies of the session. */
static int64_t expiry_of(SSL_SESSION *session)
{
    void *data = nullptr;
    size_t length = 0;
    int64_t expiry = NEVER;
    SSL_SESSION_get0_ticket_appdata(session, &data, &length);
    if (length == sizeof expiry)
        memcpy(&expiry, data, sizeof expiry);
    return expiry;
}

bool tls_expiry_has_passed(SSL_SESSION *session)
{
    return time(nullptr) >= expiry_of(session);
}

static int64_t end_of(const X509 *certificate)
{
    struct tm end;
    return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) == 1 ? timegm(&end) : 0;
}

static void limit_session(SSL *connection, const X509 *leaf, const STACK_OF(X509) * chain)
{
    SSL_SESSION *session = SSL_get_session(connection);
    int64_t expiry = least(expiry_of(session), end_of(leaf));
    for (int i = 0; i < sk_X509_num(chain); i++)
        expiry = least(expiry, end_of(sk_X509_value(chain, i)));
    must(SSL_SESSION_set1_ticket_appdata(session, &expiry, sizeof expiry) == 1 ? session : nullptr);
}

static int verify_peer(X509_STORE_CTX *verification, void *)
{
    if (X509_verify_cert(verification) != 1)
        return 0;
    limit_session(X509_STORE_CTX_get_ex_data(verification, SSL_get_ex_data_X509_STORE_CTX_idx()),
                  X509_STORE_CTX_get0_cert(verification), X509_STORE_CTX_get0_chain(verification));
    return 1;
}

/* Called when our certificate is about to be shown. */
static int show_identity(SSL *connection, void *)
{
    STACK_OF(X509) *chain = nullptr;
    SSL_get0_chain_certs(connection, &chain);
    if (SSL_get_certificate(connection) != nullptr)
        limit_session(connection, SSL_get_certificate(connection), chain);
    return 1;
}

void tls_expiry_record(SSL_CTX *context)
{
    SSL_CTX_set_cert_verify_callback(context, verify_peer, nullptr);
    SSL_CTX_set_cert_cb(context, show_identity, nullptr);
}

static SSL_TICKET_RETURN judge_ticket(SSL *, SSL_SESSION *session, const unsigned char *, size_t,
                                      SSL_TICKET_STATUS status, void *)
{
    bool is_read = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
    if (!is_read || tls_expiry_has_passed(session))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

/* The cache goes by the timeout alone, which includes its last second and starts afresh at each
 * renewal. One of 0 would fail a handshake that makes a ticket of the session. */
static int limit_caching(SSL *connection, SSL_SESSION *session)
{
    int64_t left = expiry_of(session) - SSL_SESSION_get_time(session) - 1;
    if (left <= 0)
        SSL_CTX_remove_session(SSL_get_SSL_CTX(connection), session);
    else if (left < SSL_SESSION_get_timeout(session))
        SSL_SESSION_set_timeout(session, left);
    return 0;
}

void tls_expiry_enforce(SSL_CTX *context)
{
    SSL_CTX_set_session_ticket_cb(context, nullptr, judge_ticket, nullptr);
    SSL_CTX_sess_set_new_cb(context, limit_caching);
}
