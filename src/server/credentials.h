/* A TLS context with the files that it was made from: the listener's, or an upstream's. */
#ifndef RETRYD_SERVER_CREDENTIALS_H
#define RETRYD_SERVER_CREDENTIALS_H

#include "base/clock.h"

struct credentials {
    enum : uint8_t { CREDENTIALS_UNUSED, CREDENTIALS_FOR_CLIENTS, CREDENTIALS_FOR_UPSTREAM } use;
    const char *cert_file, *key_file, *ca_file; /* "" if not set */
    const char *server_name;
    const char *upstream; /* its name; nullptr for the default */
    bool offers_http2;

    struct tls_context *context; /* nullptr if unused */
    uint64_t serial;             /* differs for each context */

    /* The files' fingerprints, for the main thread: in the context, at the last look, and at the
     * last try that failed. */
    uint64_t loaded, seen, refused;
    instant retry_at;
};

/* Makes the context. `sibling` may be nullptr, or one that trusts the same authorities. False after
 * a message that names the file and the cause. */
[[nodiscard]] bool credentials_load(struct credentials *credentials, uint64_t serial,
                                    const struct tls_context *sibling);

bool credentials_trust_system(const struct credentials *credentials);
bool credentials_have_files(const struct credentials *credentials);

/* Takes one look at the files. If they have changed, have rested since the last look and can be
 * used, returns true with their context in `renewed`. */
[[nodiscard]] bool credentials_renew(struct credentials *credentials, struct credentials *renewed,
                                     uint64_t serial, instant now);

/* The files have changed into something that cannot be used. */
bool credentials_are_stale(const struct credentials *credentials);

#endif
