#include "server/control.h"

#include <event2/listener.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "net/acceptor.h"
#include "net/local_socket.h"

static const struct timeval PATIENCE = {.tv_sec = 10};

struct caller {
    struct control *control;
    struct event readable;
    enum order awaited;
    struct buffer answer;
    LIST_ENTRY(caller) link;
};

struct control {
    struct control_handler handler;
    struct loop *loop;
    struct acceptor acceptor; /* its listener is nullptr once stopped */
    LIST_HEAD(, caller) callers;
};

static void hang_up(struct caller *caller)
{
    LIST_REMOVE(caller, link);
    event_del(&caller->readable);
    close(event_get_fd(&caller->readable));
    buffer_free(&caller->answer);
    free(caller);
}

static void answer(struct caller *caller, int status)
{
    caller->answer.data[0] = (char)status;
    struct text packet = text_first(buffer_text(&caller->answer), CONTROL_ANSWER_MOST);
    (void)send(event_get_fd(&caller->readable), packet.at, packet.length, 0);
    hang_up(caller);
}

static void on_readable(evutil_socket_t fd, short, void *argument)
{
    struct caller *caller = argument;
    const struct control *control = caller->control;
    enum order order = ORDER_NONE;
    if (recv(fd, &order, sizeof order, 0) <= 0 || (order != ORDER_DRAIN && order != ORDER_RELOAD)) {
        hang_up(caller);
        return;
    }
    control->loop->now = clock_now();
    buffer_add(&caller->answer, TEXT("\0"));
    message_divert(&caller->answer, true);
    int status = control->handler.obey(control->handler.owner, order);
    message_divert(nullptr, true);
    if (status == CONTROL_LATER)
        caller->awaited = order;
    else
        answer(caller, status);
}

static void on_accepted(struct evconnlistener *, evutil_socket_t fd, struct sockaddr *, int,
                        void *argument)
{
    struct control *control = argument;
    uid_t user = local_socket_user(fd);
    if (user != 0 && user != geteuid()) {
        close(fd);
        return;
    }
    struct caller *caller = must_zeroed(sizeof *caller);
    caller->control = control;
    LIST_INSERT_HEAD(&control->callers, caller, link);
    event_assign(&caller->readable, control->loop->base, fd, EV_READ, on_readable, caller);
    event_add(&caller->readable, &PATIENCE);
}

struct control *control_new(struct loop *loop, int socket, struct control_handler handler)
{
    struct control *control = must(malloc(sizeof *control));
    *control = (struct control){.handler = handler, .loop = loop};
    acceptor_open(&control->acceptor, loop, socket, (struct waker){});
    evconnlistener_set_cb(control->acceptor.listener, on_accepted, control);
    return control;
}

void control_finish(struct control *control, enum order order, int status, struct text lines)
{
    struct caller *next = nullptr;
    for (struct caller *caller = LIST_FIRST(&control->callers); caller != nullptr; caller = next) {
        next = LIST_NEXT(caller, link);
        if (caller->awaited == order) {
            buffer_add(&caller->answer, lines);
            answer(caller, status);
        }
    }
}

void control_stop(struct control *control)
{
    if (control->acceptor.listener == nullptr)
        return;
    acceptor_close(&control->acceptor);
    evconnlistener_free(control->acceptor.listener);
    control->acceptor.listener = nullptr;
}

void control_free(struct control *control)
{
    control_stop(control);
    struct caller *next = nullptr;
    for (struct caller *caller = LIST_FIRST(&control->callers); caller != nullptr; caller = next) {
        next = LIST_NEXT(caller, link);
        hang_up(caller);
    }
    free(control);
}
