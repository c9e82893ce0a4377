#include "net/dns_query.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "net/dns_files.h"

/* resolv.conf's usual 5 s would let one lost packet outlast connect_timeout. A slow answer to an
 * earlier packet still counts. */
#define RESEND_SECONDS "0.5"
#define PACKETS "6"

/* evdns reports SERVFAIL as a timeout; only its speed tells it from silence. */
static constexpr duration SHORTEST_SILENCE = 2 * SECOND;

/* How long one family waits for the other, when it has addresses and when it has none. */
static const struct timeval wait_for_a = {.tv_usec = 50 * MILLISECOND};
static const struct timeval wait_for_aaaa = {.tv_usec = 300 * MILLISECOND};

struct dns_query {
    struct dns_client *client;
    /* One for each query: it follows changes to resolv.conf, sends from a fresh port, and is gone
     * before evdns would probe a failed server by asking it for google.com. nullptr once ended. */
    struct evdns_base *dns;
    struct event *timer;
    instant started;
    struct dns_answer answer;
    void (*answered)(void *owner, const struct dns_answer *answer);
    void *owner;
    LIST_ENTRY(dns_query) link;
};

static void free_query(struct event *, void *query)
{
    free(query);
}

static void discard(struct dns_query *query)
{
    LIST_REMOVE(query, link);
    event_free_finalize(0, query->timer, free_query);
}

static void on_timer(evutil_socket_t, short, void *argument)
{
    struct dns_query *query = argument;
    if (query->dns == nullptr)
        discard(query);
    else
        query->answered(query->owner, &query->answer);
}

static enum dns_status status_of(const struct dns_query *query, int result)
{
    if (result == DNS_ERR_NONE)
        return DNS_FOUND;
    if (result == DNS_ERR_NOTEXIST || result == DNS_ERR_NODATA)
        return DNS_ABSENT;
    return clock_now() - query->started < SHORTEST_SILENCE ? DNS_FAILED : DNS_SILENT;
}

static void record(struct dns_records *records, int count, int ttl, const void *ips, size_t size)
{
    records->count = (size_t)least(count, RECORDS_MAX);
    records->ttl = ttl * SECOND;
    if (count > 0)
        memcpy(records->v6, ips, records->count * size);
}

static void report(struct dns_query *query)
{
    evtimer_del(query->timer);
    query->answered(query->owner, &query->answer);
}

static void on_a(int result, char, int count, int ttl, void *ips, void *argument)
{
    struct dns_query *query = argument;
    if (query->dns == nullptr)
        return;
    query->answer.a.status = status_of(query, result);
    record(&query->answer.a, count, ttl, ips, sizeof(struct in_addr));
    if (count > 0 || result == DNS_ERR_NOTEXIST || query->answer.aaaa.status != DNS_AWAITED)
        report(query);
    else
        evtimer_add(query->timer, &wait_for_aaaa);
}

static void on_aaaa(int result, char, int count, int ttl, void *ips, void *argument)
{
    struct dns_query *query = argument;
    if (query->dns == nullptr)
        return;
    query->answer.aaaa.status = status_of(query, result);
    record(&query->answer.aaaa, count, ttl, ips, sizeof(struct in6_addr));
    if (query->answer.a.status != DNS_AWAITED)
        report(query);
    else if (count > 0)
        evtimer_add(query->timer, &wait_for_a);
}

static bool send_questions(struct dns_query *query, const char *name)
{
    struct evdns_base *dns = query->dns;
    evdns_base_resolv_conf_parse(dns, DNS_OPTION_NAMESERVERS, RESOLV_CONF);
    evdns_base_set_option(dns, "timeout", RESEND_SECONDS);
    evdns_base_set_option(dns, "attempts", PACKETS);
    evdns_base_set_option(dns, "randomize-case", "0"); /* some servers match case exactly */
    return evdns_base_count_nameservers(dns) > 0 &&
           evdns_base_resolve_ipv4(dns, name, DNS_QUERY_NO_SEARCH, on_a, query) != nullptr &&
           evdns_base_resolve_ipv6(dns, name, DNS_QUERY_NO_SEARCH, on_aaaa, query) != nullptr;
}

struct dns_query *dns_query_start(struct dns_client *client, const char *name,
                                  void (*answered)(void *owner, const struct dns_answer *answer),
                                  void *owner)
{
    struct dns_query *query = must_zeroed(sizeof *query);
    query->client = client;
    query->dns = must(evdns_base_new(client->base, 0));
    query->timer = must(evtimer_new(client->base, on_timer, query));
    query->started = clock_now();
    query->answer.a.status = query->answer.aaaa.status = DNS_AWAITED;
    query->answered = answered;
    query->owner = owner;
    if (send_questions(query, name))
        return query;
    dns_query_end(query);
    return nullptr;
}

/* A callback that evdns has already queued cannot be taken back, so the memory stays until the next
 * turn of the loop. */
void dns_query_end(struct dns_query *query)
{
    if (query == nullptr)
        return;
    evdns_base_free(query->dns, 0);
    query->dns = nullptr;
    LIST_INSERT_HEAD(&query->client->ended, query, link);
    evtimer_del(query->timer);
    evtimer_add(query->timer, &(struct timeval){});
}

void dns_client_close(struct dns_client *client)
{
    while (!LIST_EMPTY(&client->ended))
        discard(LIST_FIRST(&client->ended));
}
