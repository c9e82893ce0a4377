#include "route/host.h"

#include <arpa/inet.h>
#include <ctype.h>

static bool read_port(struct text digits, uint16_t *port)
{
    unsigned number = 0;
    for (size_t i = 0; i < digits.length; i++) {
        number = 10 * number + (unsigned)(digits.at[i] - '0');
        if (!isdigit((unsigned char)digits.at[i]) || number > UINT16_MAX)
            return false;
    }
    *port = (uint16_t)number;
    return true;
}

static bool copy_name(struct text name, char *into)
{
    if (name.length == 0 || name.length > HOST_LENGTH_MAX ||
        memchr(name.at, '\0', name.length) != nullptr)
        return false;
    for (size_t i = 0; i < name.length; i++)
        into[i] = (char)tolower((unsigned char)name.at[i]);
    into[name.length] = '\0';
    return true;
}

static bool read_bracketed(struct host *host, struct text rest)
{
    size_t length = rest.length;
    struct text name = text_split(&rest, ']');
    struct in6_addr bytes;
    return name.length < length && text_split(&rest, ':').length == 0 &&
           read_port(rest, &host->port) && copy_name(name, host->name) &&
           inet_pton(AF_INET6, host->name, &bytes) == 1 &&
           inet_ntop(AF_INET6, &bytes, host->name, sizeof host->name) != nullptr;
}

bool host_read(struct host *host, struct text authority)
{
    if (authority.length > 0 && authority.at[0] == '[')
        return read_bracketed(host, text_after(authority, 1));
    struct text name = text_split(&authority, ':');
    if (name.length > 0 && name.at[name.length - 1] == '.')
        name.length--;
    return read_port(authority, &host->port) && copy_name(name, host->name);
}
