#include "net/tls/peers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/tls/expiry.h"

struct peer {
    struct peer *next;
    char endpoint[ADDRESS_TEXT_SIZE];
    SSL_SESSION *session;
    instant quiet_until;
};

struct peers {
    pthread_mutex_t lock;
    struct peer *first;
};

/* OpenSSL hands out its slots for the whole process. Written once. */
static pthread_once_t slots_once = PTHREAD_ONCE_INIT; // NOLINT(*-non-const-global-variables)
static int peers_slot, peer_slot;                     // NOLINT(*-non-const-global-variables)

static void free_peers(void *, void *data, CRYPTO_EX_DATA *, int, long, void *)
{
    struct peers *peers = data;
    if (peers == nullptr)
        return;
    while (peers->first != nullptr) {
        struct peer *peer = peers->first;
        peers->first = peer->next;
        SSL_SESSION_free(peer->session);
        free(peer);
    }
    pthread_mutex_destroy(&peers->lock);
    free(peers);
}

static void reserve_slots()
{
    peers_slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, free_peers);
    peer_slot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
}

static struct peers *peers_of(const SSL *connection)
{
    return SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), peers_slot);
}

static struct peer *peer_of(const SSL *connection)
{
    return SSL_get_ex_data(connection, peer_slot);
}

static void replace_session(const SSL *connection, SSL_SESSION *session)
{
    struct peer *peer = peer_of(connection);
    pthread_mutex_lock(&peers_of(connection)->lock);
    SSL_SESSION *old = peer->session;
    peer->session = session;
    pthread_mutex_unlock(&peers_of(connection)->lock);
    SSL_SESSION_free(old);
}

/* Sessions are copied in and out: OpenSSL spoils one that is used for TLS 1.3, or whose connection
 * ends without close_notify, and other connections must still resume. */
static int keep_session(SSL *connection, SSL_SESSION *session)
{
    replace_session(connection, SSL_SESSION_dup(session));
    return 0;
}

void tls_peers_attach(SSL_CTX *context)
{
    pthread_once(&slots_once, reserve_slots);
    struct peers *peers = must_zeroed(sizeof *peers);
    pthread_mutex_init(&peers->lock, nullptr);
    SSL_CTX_set_ex_data(context, peers_slot, peers);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_session);
}

static struct peer *find_or_add(struct peers *peers, const char *endpoint)
{
    for (struct peer *peer = peers->first; peer != nullptr; peer = peer->next) {
        if (strcmp(peer->endpoint, endpoint) == 0)
            return peer;
    }
    struct peer *peer = must_zeroed(sizeof *peer);
    snprintf(peer->endpoint, sizeof peer->endpoint, "%s", endpoint);
    peer->next = peers->first;
    peers->first = peer;
    return peer;
}

void tls_peer_join(SSL *connection, const char *endpoint)
{
    struct peers *peers = peers_of(connection);
    pthread_mutex_lock(&peers->lock);
    struct peer *peer = find_or_add(peers, endpoint);
    SSL_SESSION *session = peer->session != nullptr ? SSL_SESSION_dup(peer->session) : nullptr;
    pthread_mutex_unlock(&peers->lock);

    must(SSL_set_ex_data(connection, peer_slot, peer) == 1 ? peer : nullptr);
    if (session != nullptr && !tls_expiry_has_passed(session))
        SSL_set_session(connection, session);
    SSL_SESSION_free(session);
}

const char *tls_peer_endpoint(const SSL *connection)
{
    return peer_of(connection)->endpoint;
}

bool tls_peer_failed(const SSL *connection)
{
    replace_session(connection, nullptr);
    struct peer *peer = peer_of(connection);
    instant now = clock_now();
    pthread_mutex_lock(&peers_of(connection)->lock);
    bool speak = now >= peer->quiet_until;
    if (speak)
        peer->quiet_until = now + SECOND;
    pthread_mutex_unlock(&peers_of(connection)->lock);
    return speak;
}
