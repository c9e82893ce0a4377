#include <arpa/inet.h>
#include <unistd.h>

#include "suites.h"
#include "wire/http1/evhttp_adapter.h"

static constexpr size_t CLIENTS_MOST = 300;

static struct {
    struct quota quota;
    struct loop loop;
    struct listener *listener;
    struct sockaddr_in address;
    int clients[CLIENTS_MOST];
    struct accepted accepted[CLIENTS_MOST];
    size_t count;
} rig;

static void on_accepted(void *, struct accepted accepted)
{
    rig.accepted[rig.count++] = accepted;
}

static void rig_open()
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr *address = (struct sockaddr *)&rig.address;
    rig.address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ck_assert(fd >= 0 && bind(fd, address, sizeof rig.address) == 0 && listen(fd, 1) == 0);
    ck_assert_int_eq(getsockname(fd, address, &(socklen_t){sizeof rig.address}), 0);
    listener_install_allocator();
    ck_assert(loop_open(&rig.loop, &rig.quota, 1));
    rig.listener = listener_new(&rig.loop, fd, (struct listener_events){.accepted = on_accepted});
    rig.count = 0;
}

static void rig_close()
{
    for (size_t i = 0; i < rig.count; i++) {
        accepted_close(&rig.accepted[i]);
        close(rig.clients[i]);
    }
    listener_free(rig.listener);
    loop_close(&rig.loop);
}

static struct accepted *add_client()
{
    size_t index = rig.count;
    int fd = rig.clients[index] = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(fd >= 0 && connect(fd, (struct sockaddr *)&rig.address, sizeof rig.address) == 0);
    while (rig.count == index)
        event_base_loop(rig.loop.base, EVLOOP_ONCE);
    return &rig.accepted[index];
}

static bool parses_a_field(struct accepted *accepted)
{
    const struct fields *fields = &rig.loop.fields;
    return accepted_parse_fields(accepted,
                                 &(struct checked_head){.field_lines = TEXT("A: b\r\n\r\n")}) &&
           fields->count == 1 && text_equals(fields->items[0].value, TEXT("b"));
}

START_TEST(every_client_keeps_its_socket_and_address_whoever_parses_for_it)
{
    rig_open();
    while (rig.count < CLIENTS_MOST)
        add_client();
    for (size_t i = 0; i < rig.count; i++) {
        size_t heard = SIZE_MAX;
        ck_assert(parses_a_field(&rig.accepted[i]));
        ck_assert_str_eq(rig.accepted[i].address, "127.0.0.1");
        ck_assert_int_eq(send(rig.accepted[i].fd, &i, sizeof i, MSG_NOSIGNAL), sizeof i);
        ck_assert_int_eq(recv(rig.clients[i], &heard, sizeof heard, 0), sizeof heard);
        ck_assert_uint_eq(heard, i);
    }
    rig_close();
}
END_TEST

/* The guard would not pass this head, but another version of evhttp may refuse more. */
START_TEST(a_refused_head_does_not_end_the_parsing_of_others)
{
    rig_open();
    struct accepted *first = add_client(), *second = add_client(), *refused = add_client();
    ck_assert(!accepted_parse_fields(
        refused, &(struct checked_head){.field_lines = TEXT("no colon\r\n\r\n")}));
    ck_assert(parses_a_field(second));
    ck_assert(parses_a_field(add_client()));
    ck_assert(parses_a_field(first));
    rig_close();
}
END_TEST

SUITE("evhttp_adapter", every_client_keeps_its_socket_and_address_whoever_parses_for_it,
      a_refused_head_does_not_end_the_parsing_of_others)
