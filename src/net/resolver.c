#include "net/resolver.h"

#include <event2/event.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"
#include "net/dns_files.h"
#include "net/dns_query.h"

static constexpr duration LOOKUP_GAP = 500 * MILLISECOND; /* however often connections fail */
static constexpr duration SHORTEST_TTL = SECOND;
static constexpr duration DEFAULT_TTL = 5 * SECOND; /* of /etc/hosts, and of a failed look-up */

static constexpr int ADDRESSES_MAX = 2 * RECORDS_MAX;

struct resolver {
    struct dns_client client;
};

struct name {
    struct resolver *resolver;
    struct address address;
    void (*settled)(void *owner);
    void *owner;

    struct socket_address addresses[ADDRESSES_MAX];
    size_t count;
    struct dns_answer known; /* the last good records of each family */

    struct event *timer; /* starts the next look-up; nullptr if the address needs none */
    instant due, last_settled;
    bool looking, failing;

    struct search_list search;
    size_t asked;   /* how many names of the search list; 0 once one is found */
    bool uncertain; /* one of them got neither a yes nor a no */
    struct dns_query *query;
};

struct resolver *resolver_new(struct event_base *base)
{
    struct resolver *resolver = must_zeroed(sizeof *resolver);
    resolver->client.base = base;
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    dns_client_close(&resolver->client);
    free(resolver);
}

static void add_address(struct name *name, const void *address, socklen_t length)
{
    if (name->count == ADDRESSES_MAX)
        return;
    struct socket_address *added = &name->addresses[name->count++];
    *added = (struct socket_address){.length = length};
    memcpy(&added->local, address, length);
    if (added->any.sa_family == AF_INET)
        added->v4.sin_port = htons((uint16_t)name->address.port);
    else if (added->any.sa_family == AF_INET6)
        added->v6.sin6_port = htons((uint16_t)name->address.port);
}

/* Adds nothing if the text is not an IP address. */
static void add_literal(void *name, const char *ip)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = nullptr;
    int error = getaddrinfo(ip, nullptr, &hints, &found);
    if (error != 0 && error != EAI_MEMORY)
        return;
    found = must(found);
    add_address(name, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
}

static void add_path(struct name *name, const char *path)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    memcpy(local.sun_path, path, strnlen(path, sizeof local.sun_path - 1));
    add_address(name, &local, sizeof local);
}

/* IPv4 first: a container often has an IPv6 address and no route for it. */
static void use_known_records(struct name *name)
{
    name->count = 0;
    for (size_t i = 0; i < name->known.a.count; i++) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr = name->known.a.v4[i]};
        add_address(name, &v4, sizeof v4);
    }
    for (size_t i = 0; i < name->known.aaaa.count; i++) {
        struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = name->known.aaaa.v6[i]};
        add_address(name, &v6, sizeof v6);
    }
}

static void schedule(struct name *name, instant due, instant now)
{
    duration wait = greatest(due - now, 0);
    name->due = due;
    event_add(name->timer, &(struct timeval){wait / SECOND, wait % SECOND});
}

static void settle(struct name *name, duration ttl)
{
    instant now = clock_now();
    name->looking = false;
    name->last_settled = now;
    schedule(name, now + greatest(ttl, SHORTEST_TTL), now);
    name->settled(name->owner);
}

static void succeed(struct name *name, duration ttl)
{
    if (name->failing)
        message("%s resolves again", name->address.host);
    name->failing = false;
    settle(name, ttl);
}

/* The addresses of a name that no longer exists may be someone else's by now. */
static void fail(struct name *name)
{
    if (!name->uncertain) {
        name->known = (struct dns_answer){};
        name->count = 0;
    }
    if (!name->failing)
        message("cannot resolve %s: %s%s", name->address.host,
                name->uncertain ? "no usable answer from the name servers" : "no such name",
                name->count > 0 ? "; keeping its last addresses" : "");
    name->failing = true;
    settle(name, DEFAULT_TTL);
}

static void end_query(struct name *name)
{
    dns_query_end(name->query);
    name->query = nullptr;
}

/* Returns how long the family's records may be kept. */
static duration learn(struct dns_records *known, const struct dns_records *heard)
{
    if (heard->status == DNS_FOUND || heard->status == DNS_ABSENT)
        *known = *heard;
    return heard->status == DNS_FOUND ? heard->ttl : NEVER;
}

/* The query stays open for a family that is still awaited, until the next look-up. */
static void take_records(struct name *name, const struct dns_answer *answer)
{
    duration ttl =
        least(learn(&name->known.a, &answer->a), learn(&name->known.aaaa, &answer->aaaa));
    bool awaited = answer->a.status == DNS_AWAITED || answer->aaaa.status == DNS_AWAITED;
    bool first = name->asked > 0;
    name->asked = 0;
    use_known_records(name);
    if (!awaited)
        end_query(name);
    if (first)
        succeed(name, ttl);
    else /* a straggler must not put off a look-up that is due */
        name->settled(name->owner);
}

static void ask_next(struct name *name);

static void on_answer(void *owner, const struct dns_answer *answer)
{
    struct name *name = owner;
    if (answer->a.status == DNS_FOUND || answer->aaaa.status == DNS_FOUND) {
        take_records(name, answer);
        return;
    }
    bool only_ipv6 = name->known.a.count == 0 && name->known.aaaa.count > 0;
    if (answer->a.status != DNS_ABSENT || (only_ipv6 && answer->aaaa.status != DNS_ABSENT))
        name->uncertain = true;
    if (answer->a.status == DNS_SILENT) /* a later domain could hold another host of this name */
        name->asked = name->search.count;
    end_query(name);
    ask_next(name);
}

static void ask_next(struct name *name)
{
    while (name->asked < name->search.count) {
        const char *full_name = name->search.names[name->asked++];
        name->query = dns_query_start(&name->resolver->client, full_name, on_answer, name);
        if (name->query != nullptr)
            return;
        name->uncertain = true;
    }
    fail(name);
}

static bool find_locally(struct name *name)
{
    size_t last_count = name->count;
    name->count = 0;
    hosts_file_find(name->address.host, add_literal, name);
    if (name->count == 0 && strcasecmp(name->address.host, "localhost") == 0) {
        add_literal(name, "127.0.0.1");
        add_literal(name, "::1");
    }
    if (name->count > 0)
        return true;
    name->count = last_count;
    return false;
}

static void look_up(evutil_socket_t, short, void *argument)
{
    struct name *name = argument;
    end_query(name);
    if (find_locally(name)) {
        succeed(name, DEFAULT_TTL);
        return;
    }
    name->looking = true;
    name->asked = 0;
    name->uncertain = false;
    search_list_read(&name->search, name->address.host);
    ask_next(name);
}

struct name *name_new(struct resolver *resolver, const struct address *address,
                      void (*settled)(void *owner), void *owner)
{
    struct name *name = must_zeroed(sizeof *name);
    name->resolver = resolver;
    name->address = *address;
    name->settled = settled;
    name->owner = owner;
    if (address->kind == ADDRESS_UNIX)
        add_path(name, address->host);
    else
        add_literal(name, address->host);
    if (name->count == 0) {
        name->timer = must(evtimer_new(resolver->client.base, look_up, name));
        name->looking = true;
        schedule(name, 0, 0);
    }
    return name;
}

void name_free(struct name *name)
{
    end_query(name);
    if (name->timer != nullptr)
        event_free(name->timer);
    free(name);
}

void name_doubt(struct name *name, instant now)
{
    instant soonest = name->last_settled + LOOKUP_GAP;
    if (name->timer == nullptr || name->looking)
        return;
    if (soonest < name->due)
        schedule(name, soonest, now);
    name->looking = soonest <= now;
}

struct resolution name_resolve(struct name *name, instant now)
{
    if (name->count == 0)
        name_doubt(name, now);
    return (struct resolution){name->addresses, name->count, name->count == 0 && name->looking};
}
