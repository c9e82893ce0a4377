#include <event2/event.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/admin.h"
#include "suites.h"

static constexpr size_t PAGE_BYTES = 1000000;

struct port {
    struct loop *loop;
    struct admin *admin;
    struct sockaddr_un address;
    socklen_t address_length;
};

static void write_long_page(void *, struct buffer *page)
{
    while (page->length < PAGE_BYTES)
        buffer_add(page, TEXT("# filling\n"));
}

static bool never_ready(void *)
{
    return false;
}

static struct port open_port()
{
    struct port port = {
        must_zeroed(sizeof(struct loop)), nullptr, {.sun_family = AF_UNIX}, sizeof port.address};
    static struct quota quota;
    ck_assert(loop_open(port.loop, &quota, 1));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&port.address, sizeof(sa_family_t)), 0);
    getsockname(fd, (struct sockaddr *)&port.address, &port.address_length);
    listen(fd, 128);
    port.admin =
        admin_new(port.loop, fd, (struct admin_source){write_long_page, never_ready, nullptr});
    return port;
}

static void close_port(struct port *port)
{
    admin_free(port->admin);
    loop_close(port->loop);
    free(port->loop);
}

static int send_to(const struct port *port, struct text request)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(connect(fd, (const struct sockaddr *)&port->address, port->address_length), 0);
    ck_assert_int_eq(write(fd, request.at, request.length), request.length);
    return fd;
}

/* Returns the length of the whole response. */
static size_t expect_response(struct port *port, int fd, struct text start)
{
    struct buffer response = {};
    char piece[65536];
    for (ssize_t length = -1; length != 0; length = read(fd, piece, sizeof piece)) {
        if (length > 0)
            buffer_add(&response, (struct text){piece, (size_t)length});
        event_base_loop(port->loop->base, EVLOOP_NONBLOCK);
    }
    ck_assert(text_equals(text_first(buffer_text(&response), start.length), start));
    size_t length = response.length;
    buffer_free(&response);
    close(fd);
    return length;
}

START_TEST(a_client_that_half_closes_gets_the_whole_page)
{
    struct port port = open_port();
    int fd = send_to(&port, TEXT("GET /metrics HTTP/1.1\r\n\r\n"));
    shutdown(fd, SHUT_WR);
    size_t whole = expect_response(&port, fd, TEXT("HTTP/1.1 200"));
    fd = send_to(&port, TEXT("HEAD /metrics HTTP/1.1\r\n\r\n"));
    ck_assert_uint_eq(whole - expect_response(&port, fd, TEXT("HTTP/1.1 200")), PAGE_BYTES);
    close_port(&port);
}
END_TEST

START_TEST(readiness_comes_from_the_owner)
{
    struct port port = open_port();
    expect_response(&port, send_to(&port, TEXT("GET /readyz HTTP/1.0\n\n")), TEXT("HTTP/1.1 503"));
    expect_response(&port, send_to(&port, TEXT("GET /healthz HTTP/1.0\n\n")), TEXT("HTTP/1.1 200"));
    close_port(&port);
}
END_TEST

/* A listener that did not pause would keep the loop from ever returning. */
START_TEST(it_pauses_while_there_is_no_descriptor)
{
    struct port port = open_port();
    int fd = send_to(&port, TEXT("GET /healthz HTTP/1.1\r\n\r\n"));
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max});
    event_base_loop(port.loop->base, EVLOOP_NONBLOCK);
    setrlimit(RLIMIT_NOFILE, &before);
    char byte = 0;
    ck_assert_int_eq(read(fd, &byte, 1), -1);
    expect_response(&port, fd, TEXT("HTTP/1.1 200"));
    close_port(&port);
}
END_TEST

SUITE("admin", a_client_that_half_closes_gets_the_whole_page, readiness_comes_from_the_owner,
      it_pauses_while_there_is_no_descriptor)
