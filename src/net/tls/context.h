/* Certificates, trust and session caches for each leg. A context is safe to use from any thread. */
#ifndef RETRYD_NET_TLS_CONTEXT_H
#define RETRYD_NET_TLS_CONTEXT_H

#include "base/address.h"
#include "http/faults.h"
#include "http/protocol.h"

struct tls_context;
struct ssl_st;

/* A file that is not set is "". nullptr, after a message that names the setting and the cause, if a
 * file cannot be read or a key does not match. */
struct tls_context *tls_context_for_clients(const char *cert_file, const char *key_file,
                                            const char *client_ca_file, bool offers_http2);
/* Messages name the settings of `section`. A `sibling` with the same ca_file lends its authorities,
 * since the system's take long to load; it may be nullptr. */
struct tls_context *tls_context_for_upstream(const char *section, const char *ca_file,
                                             const char *server_name, const char *cert_file,
                                             const char *key_file,
                                             const struct tls_context *sibling);

/* It is freed with its last hold; sessions that came from it may live on. Both take nullptr. */
struct tls_context *tls_context_hold(struct tls_context *context);
void tls_context_free(struct tls_context *context);

/* A session in accept or connect state that has no BIO yet. */
struct ssl_st *tls_accept(struct tls_context *context);
struct ssl_st *tls_connect(struct tls_context *context, const struct endpoint *endpoint,
                           enum protocol protocol);

/* Why a call on an upstream session just failed with SSL_ERROR_SSL: one of the FAULT_TLS_ faults,
 * or FAULT_CLOSED if the peer just hung up. Says so on stderr, at most once a second, and empties
 * OpenSSL's error queue. */
enum fault tls_upstream_fault(struct ssl_st *session);

#endif
