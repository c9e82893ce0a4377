/* What needs no name server. tests/system/test_dns.py has the rest. */
#include <semaphore.h>
#include <stdio.h>

#include "base/memory.h"
#include "net/dns/resolver.h"
#include "suites.h"

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static struct dns_name *hold(struct dns_resolver *resolver, const char *host, int port)
{
    struct address address = {.kind = port > 0 ? ADDRESS_TCP : ADDRESS_UNIX, .port = port};
    snprintf(address.host, sizeof address.host, "%s", host);
    return dns_name_hold(resolver, &address);
}

static bool has_address(struct dns_name *name, const char *wanted)
{
    struct socket_addresses addresses = {};
    dns_name_addresses(name, &addresses);
    bool found = false;
    VECTOR_EACH(address, &addresses) {
        struct buffer text = {};
        socket_address_print(address, &text);
        found |= text_equals(buffer_text(&text), text_of(wanted));
        buffer_free(&text);
    }
    VECTOR_FREE(&addresses);
    return found;
}

START_TEST(a_literal_is_settled_at_once)
{
    static const struct {
        const char *host, *text;
        int port;
    } cases[] = {{"10.0.0.1", "10.0.0.1:80", 80}, {"::1", "[::1]:80", 80}, {"/a", "unix:/a", 0}};
    struct dns_resolver *resolver = dns_resolver_new(nullptr, nullptr);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct dns_name *name = hold(resolver, cases[i].host, cases[i].port);
        dns_name_doubt(name);
        ck_assert(dns_name_is_settled(name) && has_address(name, cases[i].text));
        dns_name_release(name);
    }
    dns_resolver_free(resolver);
}
END_TEST

START_TEST(a_thousand_names_are_each_shared_and_announced_once)
{
    sem_t changes;
    sem_init(&changes, 0, 0);
    struct dns_resolver *resolver = dns_resolver_new(post, &changes);
    struct dns_name *names[1000];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i] = hold(resolver, "localhost", (int)i + 1);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sem_wait(&changes);
    ck_assert_ptr_eq(hold(resolver, "localhost", 80), names[79]);
    dns_name_release(names[79]);
    ck_assert(has_address(names[79], "127.0.0.1:80"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert(dns_name_is_settled(names[i]));
        dns_name_doubt(names[i]);
        dns_name_release(names[i]);
    }
    dns_resolver_free(resolver);
    ck_assert_int_ne(sem_trywait(&changes), 0);
}
END_TEST

SUITE("dns", a_literal_is_settled_at_once, a_thousand_names_are_each_shared_and_announced_once)
