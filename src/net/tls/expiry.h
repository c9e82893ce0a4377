/* Resuming a session skips its certificates, so each session carries the earliest time at which one
 * of them expires, ours included, and hands it down to every session that renews it. */
#ifndef RETRYD_NET_TLS_EXPIRY_H
#define RETRYD_NET_TLS_EXPIRY_H

#include <openssl/ssl.h>

/* The context's sessions carry that time, which a client asks about before it offers one. */
void tls_expiry_record(SSL_CTX *context);
bool tls_expiry_has_passed(SSL_SESSION *session);

/* For a server too: it makes a full handshake instead of resuming such a session. */
void tls_expiry_enforce(SSL_CTX *context);

#endif
