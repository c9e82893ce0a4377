#include "net/tls/context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"
#include "net/tls/expiry.h"
#include "net/tls/files.h"
#include "net/tls/peers.h"

/* Only for TLS 1.2 clients that take no tickets; a ticket costs no memory here. */
static constexpr int CLIENT_SESSIONS_MAX = 1024;
static const char PROTOCOLS[] = "\x02h2\x08http/1.1\x08http/1.0";

struct tls_context {
    SSL_CTX *ssl;
    char server_name[HOST_SIZE];
    _Atomic int holders;
};

static struct tls_context *context_new(const SSL_METHOD *method)
{
    struct tls_context *context = must_zeroed(sizeof *context);
    context->holders = 1;
    SSL_CTX *ssl = context->ssl = must(SSL_CTX_new(method));
    if (SSL_CTX_get_min_proto_version(ssl) < TLS1_2_VERSION) /* the system may ask for more */
        SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION);
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_clear_options(ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                              SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
    /* Whatever the operator lists as an authority is trusted, root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    tls_expiry_record(ssl);
    return context;
}

struct tls_context *tls_context_hold(struct tls_context *context)
{
    if (context != nullptr)
        context->holders++;
    return context;
}

void tls_context_free(struct tls_context *context)
{
    if (context == nullptr || --context->holders > 0)
        return;
    SSL_CTX_free(context->ssl);
    free(context);
}

static struct tls_context *kept_if(bool loaded, struct tls_context *context)
{
    if (loaded)
        return context;
    tls_context_free(context);
    return nullptr;
}

/* A handshake may outlive its tls_context, so `spoken` is a part of PROTOCOLS. */
static int choose_protocol(SSL *, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *spoken)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, length, spoken,
                                       (unsigned)strlen(spoken), offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static bool demand_certificates(SSL_CTX *ssl, const char *client_ca_file)
{
    if (!tls_load_authorities(ssl, "listen", "client_ca_file", client_ca_file))
        return false;
    SSL_CTX_set_client_CA_list(ssl, SSL_load_client_CA_file(client_ca_file));
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    ERR_clear_error();
    return true;
}

struct tls_context *tls_context_for_clients(const char *cert_file, const char *key_file,
                                            const char *client_ca_file, bool offers_http2)
{
    /* Without this label, OpenSSL refuses to resume a session that had a client certificate. */
    static const unsigned char label[] = "retryd";
    struct tls_context *context = context_new(TLS_server_method());
    SSL_CTX *ssl = context->ssl;
    SSL_CTX_set_session_id_context(ssl, label, sizeof label - 1);
    SSL_CTX_sess_set_cache_size(ssl, CLIENT_SESSIONS_MAX);
    SSL_CTX_set_num_tickets(ssl, 1);
    tls_expiry_enforce(ssl);
    SSL_CTX_set_alpn_select_cb(ssl, choose_protocol,
                               (void *)(offers_http2 ? PROTOCOLS : PROTOCOLS + 3));
    /* Before TLS 1.3, only what keeps old traffic secret and authenticates as it encrypts. */
    SSL_CTX_set_cipher_list(ssl, "ECDHE+AESGCM:ECDHE+CHACHA20");

    bool identified = tls_load_identity(ssl, "listen", cert_file, key_file);
    bool trusting = *client_ca_file == '\0' || demand_certificates(ssl, client_ca_file);
    return kept_if(identified && trusting, context);
}

struct tls_context *tls_context_for_upstream(const char *section, const char *ca_file,
                                             const char *server_name, const char *cert_file,
                                             const char *key_file,
                                             const struct tls_context *sibling)
{
    struct tls_context *context = context_new(TLS_client_method());
    SSL_CTX *ssl = context->ssl;
    snprintf(context->server_name, sizeof context->server_name, "%s", server_name);
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    tls_peers_attach(ssl);

    if (sibling != nullptr)
        SSL_CTX_set1_cert_store(ssl, SSL_CTX_get_cert_store(sibling->ssl));
    else if (*ca_file == '\0')
        SSL_CTX_set_default_verify_paths(ssl);
    bool trusting = sibling != nullptr || *ca_file == '\0' ||
                    tls_load_authorities(ssl, section, "ca_file", ca_file);
    bool identified = (*cert_file == '\0' && *key_file == '\0') ||
                      tls_load_identity(ssl, section, cert_file, key_file);
    return kept_if(identified && trusting, context);
}

SSL *tls_accept(struct tls_context *context)
{
    SSL *session = must(SSL_new(context->ssl));
    SSL_set_accept_state(session);
    return session;
}

static const char *expected_name(const struct tls_context *context, const struct address *address)
{
    if (context->server_name[0] != '\0')
        return context->server_name;
    return address->kind == ADDRESS_UNIX ? "localhost" : address->host;
}

/* Certificates and SNI have no final dot, and SNI never carries an IP address. */
static void expect_name(SSL *session, const char *name)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(session);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, name) == 1)
        return;
    char host[HOST_SIZE];
    int length = snprintf(host, sizeof host, "%s", name);
    if (length > 1 && host[length - 1] == '.')
        host[length - 1] = '\0';
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    must(X509_VERIFY_PARAM_set1_host(checks, host, 0) == 1 ? checks : nullptr);
    SSL_set_tlsext_host_name(session, host);
}

SSL *tls_connect(struct tls_context *context, const struct endpoint *endpoint,
                 enum protocol protocol)
{
    SSL *session = must(SSL_new(context->ssl));
    SSL_set_connect_state(session);
    struct text offered = protocol == PROTOCOL_HTTP2 ? TEXT("\x02h2") : TEXT("\x08http/1.1");
    must(SSL_set_alpn_protos(session, (const unsigned char *)offered.at,
                             (unsigned)offered.length) == 0
             ? session
             : nullptr);
    expect_name(session, expected_name(context, &endpoint->address));
    tls_peer_join(session, endpoint->address.text);
    ERR_clear_error();
    return session;
}

static enum fault certificate_fault(long verdict)
{
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return FAULT_TLS_NAME;
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return FAULT_TLS_EXPIRED;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return FAULT_TLS_AUTHORITY;
    default:
        return FAULT_TLS_CERTIFICATE;
    }
}

static enum fault protocol_fault(const SSL *session, unsigned long error)
{
    switch (ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0) {
    case SSL_R_UNEXPECTED_EOF_WHILE_READING:
        return FAULT_CLOSED;
    case SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL:
        return FAULT_WRONG_PROTOCOL;
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        return FAULT_TLS_REJECTED;
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE: /* how TLS 1.2 misses a certificate it asked for */
        return SSL_get0_peer_CA_list(session) != nullptr ? FAULT_TLS_REJECTED : FAULT_TLS_PROTOCOL;
    default:
        return FAULT_TLS_PROTOCOL;
    }
}

enum fault tls_upstream_fault(SSL *session)
{
    long verdict = SSL_get_verify_result(session);
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    bool verified = verdict == X509_V_OK;
    enum fault fault = verified ? protocol_fault(session, error) : certificate_fault(verdict);
    if (fault != FAULT_CLOSED && tls_peer_failed(session)) {
        const char *detail =
            verified ? ERR_reason_error_string(error) : X509_verify_cert_error_string(verdict);
        message("%s: %s (%s)", tls_peer_endpoint(session), fault_facts(fault)->line,
                detail != nullptr ? detail : "no reason given");
    }
    return fault;
}
