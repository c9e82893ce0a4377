/* What an upstream context remembers of each endpoint. It lives as long as the SSL_CTX, which its
 * connections keep alive past a reload. Safe to use from any thread. */
#ifndef RETRYD_NET_TLS_PEERS_H
#define RETRYD_NET_TLS_PEERS_H

#include <openssl/ssl.h>

void tls_peers_attach(SSL_CTX *context);

/* Ties a new connection to its endpoint, and offers the endpoint's last session if it is valid. */
void tls_peer_join(SSL *connection, const char *endpoint);

const char *tls_peer_endpoint(const SSL *connection);

/* Forgets the endpoint's session. True at most once a second: the failure is worth a message. */
bool tls_peer_failed(const SSL *connection);

#endif
