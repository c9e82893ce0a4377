#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "net/socket_queue.h"
#include "suites.h"

static constexpr size_t FAST = 4 * 1024 * 1024;

static struct quota quota;
static struct loop loop = {.now = 5 * SECOND, .quota.quota = &quota};

/* TCP lets a socket connect to itself. */
static int connected_socket()
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ck_assert(fd >= 0 && bind(fd, (struct sockaddr *)&at, sizeof at) == 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}), 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&at, sizeof at), 0);
    return fd;
}

static int option(int fd, int level, int name)
{
    int value = 0;
    ck_assert_int_eq(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

START_TEST(an_output_is_wide_only_for_its_fast_message)
{
    int fd = connected_socket();
    struct socket_queue queue = {};
    socket_queue_note(&queue, &loop, fd, FAST);
    int wide = option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT);
    ck_assert_int_eq(quota.wide_queues, 1);
    socket_queue_rest(&queue, &loop, fd);
    ck_assert_int_lt(option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT), wide);
    ck_assert_int_eq(quota.wide_queues, 0);
    close(fd);
}
END_TEST

START_TEST(an_input_never_shrinks_and_keeps_its_place_until_it_closes)
{
    int fd = connected_socket();
    struct socket_queue queue = {.is_input = true};
    socket_queue_note(&queue, &loop, fd, FAST);
    int wide = option(fd, SOL_SOCKET, SO_RCVBUF);
    socket_queue_rest(&queue, &loop, fd);
    loop.now += 2 * SECOND;
    socket_queue_note(&queue, &loop, fd, BULK_MOVE);
    ck_assert_int_ge(option(fd, SOL_SOCKET, SO_RCVBUF), wide);
    ck_assert_int_eq(quota.wide_queues, 1);
    socket_queue_close(&queue, &loop);
    ck_assert_int_eq(quota.wide_queues, 0);
    close(fd);
}
END_TEST

START_TEST(inputs_leave_two_of_the_eight_places_to_outputs)
{
    int fd = connected_socket();
    struct socket_queue queues[20] = {};
    int wide[2] = {};
    for (size_t i = 0; i < 20; i++) {
        queues[i].is_input = i < 10;
        socket_queue_note(&queues[i], &loop, fd, FAST);
        wide[queues[i].is_input] += queues[i].is_wide;
    }
    ck_assert(wide[true] == 6 && wide[false] == 2);
    for (size_t i = 0; i < 20; i++)
        socket_queue_close(&queues[i], &loop);
    close(fd);
}
END_TEST

SUITE("socket_queue", an_output_is_wide_only_for_its_fast_message,
      an_input_never_shrinks_and_keeps_its_place_until_it_closes,
      inputs_leave_two_of_the_eight_places_to_outputs)
