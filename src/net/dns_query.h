/* Asks the name servers for the A and AAAA records of one full name. */
#ifndef RETRYD_NET_DNS_QUERY_H
#define RETRYD_NET_DNS_QUERY_H

#include <netinet/in.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/clock.h"

struct event_base;
struct dns_query;

constexpr int RECORDS_MAX = 16;

enum dns_status {
    DNS_FOUND,
    DNS_ABSENT,  /* a server said that there is no such record */
    DNS_FAILED,  /* the servers answered with errors */
    DNS_SILENT,  /* no server answered */
    DNS_AWAITED, /* the answer may yet come */
};

struct dns_records {
    enum dns_status status;
    size_t count;
    duration ttl;
    union {
        struct in_addr v4[RECORDS_MAX];
        struct in6_addr v6[RECORDS_MAX];
    };
};

struct dns_answer {
    struct dns_records a, aaaa;
};

/* The queries of one event loop. */
struct dns_client {
    struct event_base *base;
    LIST_HEAD(, dns_query) ended;
};

/* `answered` is called from the event loop as soon as there is something to act on, and again if a
 * family that was DNS_AWAITED comes in. It may end the query. nullptr if nothing could be sent. */
struct dns_query *dns_query_start(struct dns_client *client, const char *name,
                                  void (*answered)(void *owner, const struct dns_answer *answer),
                                  void *owner);

/* Takes nullptr. */
void dns_query_end(struct dns_query *query);

/* After its queries have ended, and before the event base is freed. */
void dns_client_close(struct dns_client *client);

#endif
