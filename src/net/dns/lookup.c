#include "net/dns/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>

static int compare(const void *left, const void *right, void *first_family)
{
    const struct socket_address *a = left, *b = right;
    if (a->any.sa_family != b->any.sa_family)
        return a->any.sa_family == *(int *)first_family ? -1 : 1;
    return socket_address_compare(a, b);
}

/* Sorted, so that a name server that rotates its answer changes nothing. */
static struct socket_addresses addresses_in(const struct addrinfo *list)
{
    struct socket_addresses all = {};
    int first_family = list->ai_family;
    for (; list != nullptr; list = list->ai_next) {
        struct socket_address *added = VECTOR_ADD(&all);
        *added = (struct socket_address){.length = list->ai_addrlen};
        memcpy(&added->local, list->ai_addr, list->ai_addrlen);
    }
    qsort_r(all.items, all.count, sizeof *all.items, compare, &first_family);
    size_t kept = 1;
    for (size_t i = 1; i < all.count; i++)
        if (!socket_address_equals(&all.items[i], &all.items[kept - 1]))
            all.items[kept++] = all.items[i];
    all.count = kept;
    return all;
}

static struct dns_answer ask(const char *host, int port, int family, int flags)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%d", (uint16_t)port);
    const struct addrinfo hints = {
        .ai_flags = AI_NUMERICSERV | flags, .ai_family = family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list = nullptr;
    errno = 0;
    int error = getaddrinfo(host, service, &hints, &list);
    if (error == 0) {
        struct dns_answer answer = {.addresses = addresses_in(list)};
        freeaddrinfo(list);
        return answer;
    }
    /* glibc can take a file or socket that it could not open for a name that does not exist. */
    if (error == EAI_SYSTEM || errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return (struct dns_answer){.trouble = "out of resources", .is_temporary = true};
    if (error == EAI_NONAME || error == EAI_NODATA || error == EAI_ADDRFAMILY)
        return (struct dns_answer){.trouble = "no such name"};
    return (struct dns_answer){.trouble = "no usable answer from the name servers",
                               .is_temporary = true};
}

struct socket_addresses dns_read_literal(const struct address *address)
{
    if (address->kind != ADDRESS_UNIX)
        return ask(address->host, address->port, AF_UNSPEC, AI_NUMERICHOST).addresses;
    struct socket_address path = {.local.sun_family = AF_UNIX, .length = sizeof path.local};
    memcpy(path.local.sun_path, address->host,
           strnlen(address->host, sizeof path.local.sun_path - 1));
    struct socket_addresses addresses = {};
    *VECTOR_ADD(&addresses) = path;
    return addresses;
}

struct dns_answer dns_look_up(const struct address *address, int last_family)
{
    struct dns_answer answer = ask(address->host, address->port, AF_UNSPEC, 0);
    if (answer.trouble == nullptr)
        return answer;
    if (strcasecmp(address->host, "localhost") == 0) /* RFC 6761, where /etc/hosts lacks it */
        return ask(nullptr, address->port, AF_UNSPEC, 0);
    /* When one family's query fails and the other's has no records, glibc reports the latter. */
    if (!answer.is_temporary && last_family != AF_UNSPEC)
        return ask(address->host, address->port, last_family, 0);
    return answer;
}
