#include "net/acceptor.h"

#include <errno.h>
#include <event2/listener.h>

#include "base/memory.h"
#include "base/message.h"

static constexpr duration PAUSE = 50 * MILLISECOND;
static constexpr duration COMPLAINT_GAP = 10 * SECOND;

/* libevent gives the error callback only the argument of the owner's callback. */
static thread_local LIST_HEAD(, acceptor) acceptors;

/* The client that could not be accepted is still waiting, so going on would spin. */
static void on_error(struct evconnlistener *listener, void *)
{
    const char *cause = strerror(errno);
    struct acceptor *acceptor = LIST_FIRST(&acceptors);
    while (acceptor->listener != listener)
        acceptor = LIST_NEXT(acceptor, link);
    instant now = acceptor->resume.loop->now = clock_now();
    if (now >= acceptor->complain_at) {
        message("cannot accept a client, and will keep trying: %s", cause);
        acceptor->complain_at = now + COMPLAINT_GAP;
    }
    evconnlistener_disable(listener);
    timer_wake_by(&acceptor->resume, now + PAUSE);
    if (acceptor->paused.wake != nullptr)
        acceptor->paused.wake(acceptor->paused.owner);
}

static void on_resume(void *listener)
{
    evconnlistener_enable(listener);
}

void acceptor_open(struct acceptor *acceptor, struct loop *loop, int socket, struct waker paused)
{
    *acceptor = (struct acceptor){.paused = paused};
    acceptor->listener = must(evconnlistener_new(
        loop->base, nullptr, nullptr, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket));
    evconnlistener_set_error_cb(acceptor->listener, on_error);
    timer_open(&acceptor->resume, loop, (struct waker){on_resume, acceptor->listener});
    LIST_INSERT_HEAD(&acceptors, acceptor, link);
}

void acceptor_pause(int socket, instant until)
{
    struct acceptor *acceptor = LIST_FIRST(&acceptors);
    while (evconnlistener_get_fd(acceptor->listener) != socket)
        acceptor = LIST_NEXT(acceptor, link);
    evconnlistener_disable(acceptor->listener);
    timer_arm(&acceptor->resume, until);
}

void acceptor_close(struct acceptor *acceptor)
{
    LIST_REMOVE(acceptor, link);
    timer_close(&acceptor->resume);
}
