#include "server/credentials.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/fingerprint.h"
#include "base/memory.h"
#include "base/message.h"
#include "net/tls/context.h"

/* What failed may have been the process, as for want of a descriptor, and not the files. */
static constexpr duration RETRY_GAP = 60 * SECOND;

/* stat follows links, so it sees the swap by which Kubernetes updates a secret. */
static uint64_t fingerprint_files(const struct credentials *credentials)
{
    const char *paths[] = {credentials->cert_file, credentials->key_file, credentials->ca_file};
    uint64_t fingerprint = FINGERPRINT_EMPTY;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file = {};
        if (paths[i][0] != '\0')
            (void)stat(paths[i], &file);
        const int64_t facts[] = {(int64_t)file.st_dev, (int64_t)file.st_ino, file.st_size,
                                 file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
        for (size_t fact = 0; fact < COUNT_OF(facts); fact++)
            fingerprint = fingerprint_add(fingerprint, (uint64_t)facts[fact]);
    }
    return fingerprint;
}

static struct tls_context *context_for_upstream(const struct credentials *credentials,
                                                const struct tls_context *sibling)
{
    struct buffer section = {};
    buffer_add(&section, TEXT("upstream"));
    if (credentials->upstream != nullptr)
        buffer_printf(&section, ".%s", credentials->upstream);
    buffer_add(&section, TEXT("\0"));
    struct tls_context *context =
        tls_context_for_upstream(section.data, credentials->ca_file, credentials->server_name,
                                 credentials->cert_file, credentials->key_file, sibling);
    buffer_free(&section);
    return context;
}

bool credentials_load(struct credentials *credentials, uint64_t serial,
                      const struct tls_context *sibling)
{
    if (credentials->use == CREDENTIALS_UNUSED)
        return true;
    /* Before reading, so that a change in the meantime is noticed. */
    credentials->loaded = credentials->seen = fingerprint_files(credentials);
    credentials->serial = serial;
    credentials->context =
        credentials->use == CREDENTIALS_FOR_CLIENTS
            ? tls_context_for_clients(credentials->cert_file, credentials->key_file,
                                      credentials->ca_file, credentials->offers_http2)
            : context_for_upstream(credentials, sibling);
    return credentials->context != nullptr;
}

bool credentials_trust_system(const struct credentials *credentials)
{
    return credentials->use == CREDENTIALS_FOR_UPSTREAM && credentials->ca_file[0] == '\0';
}

bool credentials_have_files(const struct credentials *credentials)
{
    return credentials->use != CREDENTIALS_UNUSED &&
           (credentials->cert_file[0] != '\0' || credentials->ca_file[0] != '\0');
}

bool credentials_renew(struct credentials *credentials, struct credentials *renewed,
                       uint64_t serial, instant now)
{
    if (!credentials_have_files(credentials))
        return false;
    uint64_t before = credentials->seen;
    credentials->seen = fingerprint_files(credentials);
    /* A chain or a list of authorities that is half written can be valid. */
    if (credentials->seen != before || credentials->seen == credentials->loaded ||
        (credentials_are_stale(credentials) && now < credentials->retry_at))
        return false;
    *renewed = *credentials;
    bool keeps_roots = credentials_trust_system(credentials);
    if (credentials_load(renewed, serial, keeps_roots ? credentials->context : nullptr))
        return true;
    message("renewal failed: the old certificates stay in force");
    credentials->refused = credentials->seen;
    credentials->retry_at = now + RETRY_GAP;
    return false;
}

bool credentials_are_stale(const struct credentials *credentials)
{
    return credentials->seen != credentials->loaded && credentials->seen == credentials->refused;
}
