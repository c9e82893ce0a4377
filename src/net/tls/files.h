/* Loads the PEM files that the settings of `section` name. Each returns false after a message that
 * names the setting and the cause. */
#ifndef RETRYD_NET_TLS_FILES_H
#define RETRYD_NET_TLS_FILES_H

#include <openssl/ssl.h>

[[nodiscard]] bool tls_load_identity(SSL_CTX *context, const char *section, const char *cert_file,
                                     const char *key_file);
[[nodiscard]] bool tls_load_authorities(SSL_CTX *context, const char *section, const char *key,
                                        const char *file);

#endif
