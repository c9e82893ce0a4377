#include "cli/version.h"

#include <event2/event.h>
#include <llhttp.h>
#include <nghttp2/nghttp2.h>
#include <openssl/crypto.h>
#include <stdio.h>

void version_print()
{
    printf("retryd %s\n", PACKAGE_VERSION);
    printf("libevent %s\n", event_get_version());
    printf("OpenSSL %s\n", OpenSSL_version(OPENSSL_VERSION_STRING));
    printf("llhttp %d.%d.%d\n", LLHTTP_VERSION_MAJOR, LLHTTP_VERSION_MINOR, LLHTTP_VERSION_PATCH);
    printf("nghttp2 %s\n", nghttp2_version(0)->version_str);
    printf("inih %s\n", INIH_VERSION);
}
