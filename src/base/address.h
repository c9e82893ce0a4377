/* Places to listen at and connect to, as the settings name them. */
#ifndef RETRYD_BASE_ADDRESS_H
#define RETRYD_BASE_ADDRESS_H

#include <stddef.h>

constexpr size_t HOST_SIZE = 256;
constexpr size_t ADDRESS_TEXT_SIZE = HOST_SIZE + 16;

struct address {
    enum { ADDRESS_OFF, ADDRESS_TCP, ADDRESS_UNIX } kind;
    char host[HOST_SIZE]; /* a name, an IP address without brackets, "" for all; or the path */
    int port;
    char text[ADDRESS_TEXT_SIZE]; /* as `retryd check` prints it */
};

struct endpoint {
    struct address address; /* its text is the whole URL, and is the endpoint's name */
    bool tls;
    char authority[ADDRESS_TEXT_SIZE]; /* for a Host field: no default port; "localhost" for unix */
};

#endif
