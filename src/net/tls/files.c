#include "net/tls/files.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/message.h"

static bool refuse(const char *section, const char *key, const char *file, const char *cause)
{
    message("%s.%s: %s: %s", section, key, file, cause);
    ERR_clear_error();
    return false;
}

static const char *certificate_trouble()
{
    unsigned long error = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    if (ERR_GET_LIB(error) == ERR_LIB_SSL && ERR_reason_error_string(error) != nullptr)
        return ERR_reason_error_string(error); /* such as a key that is too small */
    return "not a certificate in PEM format";
}

/* OpenSSL's own callback would prompt on the terminal. */
// NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's
static int decline_passphrase(char *, int, int, void *asked)
{
    if (asked != nullptr)
        *(bool *)asked = true;
    return -1;
}

/* Returns what is wrong, or nullptr. */
static const char *load_key(SSL_CTX *context, const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == nullptr)
        return strerror(errno);
    bool encrypted = false;
    EVP_PKEY *key = PEM_read_PrivateKey(file, nullptr, decline_passphrase, &encrypted);
    fclose(file);
    if (key == nullptr)
        return encrypted ? "the key is encrypted; decrypt it with `openssl pkey`"
                         : "not a private key in PEM format";
    bool matches = X509_check_private_key(SSL_CTX_get0_certificate(context), key) == 1 &&
                   SSL_CTX_use_PrivateKey(context, key) == 1;
    EVP_PKEY_free(key);
    return matches ? nullptr : "the key does not match the certificate in cert_file";
}

bool tls_load_identity(SSL_CTX *context, const char *section, const char *cert_file,
                       const char *key_file)
{
    if (*cert_file == '\0' || *key_file == '\0') {
        message("%s.cert_file and %s.key_file must both be set", section, section);
        return false;
    }
    ERR_clear_error();
    SSL_CTX_set_default_passwd_cb(context, decline_passphrase);
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return refuse(section, "cert_file", cert_file, certificate_trouble());
    const char *trouble = load_key(context, key_file);
    return trouble == nullptr || refuse(section, "key_file", key_file, trouble);
}

bool tls_load_authorities(SSL_CTX *context, const char *section, const char *key, const char *file)
{
    ERR_clear_error();
    return SSL_CTX_load_verify_file(context, file) == 1 ||
           refuse(section, key, file, certificate_trouble());
}
