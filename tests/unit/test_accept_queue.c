#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/accept_queue.h"
#include "net/socket_address.h"
#include "suites.h"
#include "wire/http1/accept_wait.h"

struct link {
    struct accept_probe probe;
    int listener, client;
};

/* An IPv6 listener takes IPv4 too, at a mapped address. A Unix one gets an abstract name. */
static struct link link_open(int listening, int connecting, int deferral)
{
    struct link link = {.listener = socket(listening, SOCK_STREAM, 0),
                        .client = socket(connecting, SOCK_STREAM, 0)};
    ck_assert(link.listener >= 0 && link.client >= 0);
    struct socket_address at = {.length =
                                    listening == AF_UNIX ? sizeof(sa_family_t) : sizeof at.v6};
    const struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    at.any.sa_family = (sa_family_t)listening;
    if (listening == AF_INET)
        at.v4.sin_addr = loopback;
    else if (connecting == AF_INET)
        at.v6.sin6_addr = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), loopback.s_addr}};
    else if (connecting == AF_INET6)
        at.v6.sin6_addr = in6addr_loopback;
    setsockopt(link.listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &deferral, sizeof deferral);
    ck_assert(bind(link.listener, &at.any, at.length) == 0 && listen(link.listener, 1) == 0);
    at.length = sizeof at.local;
    ck_assert_int_eq(getsockname(link.listener, &at.any, &at.length), 0);
    if (connecting != listening)
        at.v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = at.v6.sin6_port, .sin_addr = loopback};
    ck_assert_int_eq(connect(link.client, &at.any, at.length), 0);
    accept_probe_open(&link.probe);
    return link;
}

static void link_close(struct link *link)
{
    accept_probe_close(&link->probe);
    close(link->client);
    close(link->listener);
}

static enum acceptance ask_once_readable(struct link *link, int fd)
{
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    return accept_probe_ask(&link->probe, link->client);
}

static const int FAMILIES[][2] = {
    {AF_INET, AF_INET}, {AF_INET6, AF_INET6}, {AF_INET6, AF_INET}, {AF_UNIX, AF_UNIX}};

START_TEST(a_connection_is_queued_until_it_is_accepted_and_never_again)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        struct link link = link_open(FAMILIES[i][0], FAMILIES[i][1], 0);
        ck_assert_int_eq(ask_once_readable(&link, link.listener), ACCEPTANCE_QUEUED);
        int accepted = accept(link.listener, nullptr, nullptr);
        ck_assert_int_eq(accept_probe_ask(&link.probe, link.client), ACCEPTANCE_ACCEPTED);
        close(accepted);
        ck_assert_int_ne(ask_once_readable(&link, link.client), ACCEPTANCE_QUEUED);
        link_close(&link);
    }
}
END_TEST

START_TEST(a_connection_that_died_in_the_queue_is_unknown)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        struct link link = link_open(FAMILIES[i][0], FAMILIES[i][1], 0);
        ck_assert_int_eq(ask_once_readable(&link, link.listener), ACCEPTANCE_QUEUED);
        close(link.listener);
        link.listener = -1;
        ck_assert_int_eq(ask_once_readable(&link, link.client), ACCEPTANCE_UNKNOWN);
        link_close(&link);
    }
}
END_TEST

START_TEST(deferred_accept_is_unknown)
{
    struct link link = link_open(AF_INET, AF_INET, 60);
    ck_assert_int_eq(accept_probe_ask(&link.probe, link.client), ACCEPTANCE_UNKNOWN);
    link_close(&link);
}
END_TEST

START_TEST(all_is_unknown_without_sock_diag)
{
    struct link link = link_open(AF_INET, AF_INET, 0);
    accept_probe_close(&link.probe);
    ck_assert_int_eq(ask_once_readable(&link, link.listener), ACCEPTANCE_UNKNOWN);
    link_close(&link);
}
END_TEST

/* The second in line is not polled, so nothing else would send its request. */
static void check_that_it_is_woken(bool (*notice_accept)(struct accept_wait *))
{
    struct quota quota = {};
    struct loop loop;
    ck_assert(loop_open(&loop, &quota, 1));
    struct accept_line line = {.polled = TAILQ_HEAD_INITIALIZER(line.polled)};
    struct {
        struct link link;
        struct dial dial;
        struct timer timer;
        struct accept_wait wait;
    } waiting[2], *second = &waiting[1];
    for (auto each = waiting; each <= second; each++) {
        each->link = link_open(AF_UNIX, AF_UNIX, 0);
        each->dial = (struct dial){.connection = {.loop = &loop, .fd = each->link.client}};
        timer_open(&each->timer, &loop, (struct waker){});
        accept_wait_begin(&each->wait, &each->dial, &each->timer, &line);
        ck_assert(!accept_wait_is_over(&each->wait));
    }
    loop.now += SECOND;
    int accepted = accept(second->link.listener, nullptr, nullptr);
    ck_assert(!notice_accept(&second->wait));
    ck_assert_int_le(second->timer.armed, loop.now);
    ck_assert(accept_wait_is_over(&second->wait));
    close(accepted);
    for (auto each = waiting; each <= second; each++) {
        timer_close(&each->timer);
        link_close(&each->link);
    }
    loop_close(&loop);
}

START_TEST(whichever_check_notices_the_accept_wakes_the_request)
{
    check_that_it_is_woken(accept_wait_is_starved);
    check_that_it_is_woken(accept_wait_may_go_on);
}
END_TEST

SUITE("accept_queue", whichever_check_notices_the_accept_wakes_the_request,
      a_connection_is_queued_until_it_is_accepted_and_never_again,
      a_connection_that_died_in_the_queue_is_unknown, deferred_accept_is_unknown,
      all_is_unknown_without_sock_diag)
