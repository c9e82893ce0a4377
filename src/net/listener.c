#include "net/listener.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "http/guard.h"
#include "net/library_memory.h"

static constexpr duration ACCEPT_PAUSE = 50 * MILLISECOND;
static constexpr duration COMPLAINT_GAP = 10 * SECOND;

struct listener {
    struct loop *loop;
    struct listener_events events;
    struct evhttp *http;
    struct evhttp_bound_socket *bound; /* nullptr once stopped */
    struct buffer arrivals;            /* bufferevents that evhttp has just been given */
    struct event adopt;
    struct timer resume;
    bool stopping;
    instant complain_at;
    struct evhttp_request *parsed;
};

/* libevent gives an accept error's callback evhttp's argument, not ours. */
static thread_local struct listener *this_threads_listener;

/* A bufferevent at its high watermark does not watch its socket. That saves two system calls for
 * each connection, between evhttp accepting it and retryd taking it. */
static void plug(struct bufferevent *bufferevent)
{
    struct evbuffer *input = bufferevent_get_input(bufferevent);
    evbuffer_unfreeze(input, 0);
    evbuffer_add(input, " ", 1);
    bufferevent_setwatermark(bufferevent, EV_READ, 0, 1);
    bufferevent_disable(bufferevent, EV_WRITE);
}

static void unplug(struct bufferevent *bufferevent)
{
    bufferevent_setwatermark(bufferevent, EV_READ, 0, 0);
    evbuffer_drain(bufferevent_get_input(bufferevent), 1);
}

/* evhttp 2.1 has no callback for a new connection. This one comes just before it makes one. */
static struct bufferevent *on_arrival(struct event_base *base, void *argument)
{
    struct listener *listener = argument;
    /* With this option evhttp leaves closing to the bufferevent, which will not have the socket. */
    void *bufferevent = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    plug(bufferevent);
    buffer_add(&listener->arrivals, (struct text){(const char *)&bufferevent, sizeof bufferevent});
    event_active(&listener->adopt, 0, 0);
    return bufferevent;
}

static struct text peer_address(struct evhttp_connection *connection)
{
    if (evhttp_connection_get_addr(connection)->sa_family == AF_UNIX)
        return TEXT("");
    char *address = nullptr;
    ev_uint16_t port = 0;
    evhttp_connection_get_peer(connection, (void *)&address, &port);
    struct text text = text_of(address);
    bool is_mapped = text_equals(text_first(text, 7), TEXT("::ffff:")) && strchr(address, '.');
    return is_mapped ? text_after(text, 7) : text;
}

static void adopt(struct listener *listener, struct bufferevent *bufferevent)
{
    void *connection = nullptr;
    bufferevent_getcb(bufferevent, nullptr, nullptr, nullptr, &connection);
    struct client client = {.fd = bufferevent_getfd(bufferevent),
                            .address = peer_address(connection),
                            .listener = listener,
                            .connection = connection};
    bufferevent_setfd(bufferevent, -1);
    unplug(bufferevent);
    listener->events.accepted(listener->events.owner, client);
}

static void on_adopt(evutil_socket_t, short, void *argument)
{
    struct listener *listener = argument;
    listener->loop->now = clock_now();
    void **arrivals = (void **)listener->arrivals.data;
    for (size_t i = 0; i < listener->arrivals.length / sizeof *arrivals; i++)
        adopt(listener, arrivals[i]);
    listener->arrivals.length = 0;
    if (listener->stopping && listener->bound != nullptr) {
        evhttp_del_accept_socket(listener->http, listener->bound);
        listener->bound = nullptr;
        listener->events.stopped(listener->events.owner);
    }
}

static void on_request(struct evhttp_request *request, void *argument)
{
    ((struct listener *)argument)->parsed = request;
}

/* The client that could not be accepted is still waiting, so going on would spin. */
static void on_accept_error(struct evconnlistener *acceptor, void *)
{
    struct listener *listener = this_threads_listener;
    const char *cause = strerror(errno);
    instant now = listener->loop->now = clock_now();
    if (now >= listener->complain_at) {
        message("cannot accept a client, and will keep trying: %s", cause);
        listener->complain_at = now + COMPLAINT_GAP;
    }
    evconnlistener_disable(acceptor);
    timer_wake_by(&listener->resume, now + ACCEPT_PAUSE);
    listener->events.paused(listener->events.owner);
}

static void on_resume(void *owner)
{
    struct listener *listener = owner;
    if (listener->bound != nullptr)
        evconnlistener_enable(evhttp_bound_socket_get_listener(listener->bound));
}

struct listener *listener_new(struct loop *loop, int socket, struct listener_events events)
{
    struct listener *listener = this_threads_listener = must_zeroed(sizeof *listener);
    listener->loop = loop;
    listener->events = events;
    event_assign(&listener->adopt, loop->base, -1, 0, on_adopt, listener);
    timer_open(&listener->resume, loop, (struct waker){on_resume, listener});
    listener->http = must(evhttp_new(loop->base));
    evhttp_set_bevcb(listener->http, on_arrival, listener);
    evhttp_set_gencb(listener->http, on_request, listener);
    struct evconnlistener *acceptor = must(evconnlistener_new(
        loop->base, nullptr, nullptr, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket));
    evconnlistener_set_error_cb(acceptor, on_accept_error);
    listener->bound = must(evhttp_bind_listener(listener->http, acceptor));
    return listener;
}

void listener_stop(struct listener *listener)
{
    listener->stopping = true;
    event_base_active_by_fd(listener->loop->base, evhttp_bound_socket_get_fd(listener->bound),
                            EV_READ);
    event_del(&listener->adopt);
    event_active(&listener->adopt, 0, 0);
}

void listener_free(struct listener *listener)
{
    event_del(&listener->adopt);
    timer_close(&listener->resume);
    evhttp_free(listener->http);
    buffer_free(&listener->arrivals);
    free(listener);
}

void listener_clear_up(struct listener *listener)
{
    if (listener->parsed == nullptr)
        return;
    /* On seeing Connection: close, evhttp would free the connection. */
    evhttp_clear_headers(evhttp_request_get_input_headers(listener->parsed));
    evhttp_send_reply_end(listener->parsed);
    listener->parsed = nullptr;
}

bool client_parse_fields(struct client *client, struct text field_lines)
{
    /* evhttp knows nine methods and misreads some targets, so it gets the line that costs it least.
     */
    static const char stand_in[] = "HEAD / HTTP/1.1\r\n";
    struct listener *listener = client->listener;
    struct bufferevent *bufferevent = evhttp_connection_get_bufferevent(client->connection);
    struct evbuffer *input = bufferevent_get_input(bufferevent);
    listener_clear_up(listener);
    library_memory_expect_brief(true);
    evbuffer_add(input, stand_in, sizeof stand_in - 1);
    evbuffer_add(input, field_lines.at, field_lines.length);
    bufferevent_trigger(bufferevent, EV_READ, 0);
    library_memory_expect_brief(false);
    if (listener->parsed == nullptr)
        return false;
    struct fields *fields = &listener->loop->fields;
    fields->count = 0;
    for (struct evkeyval *field = evhttp_request_get_input_headers(listener->parsed)->tqh_first;
         field != nullptr; field = field->next.tqe_next) {
        guard_unmask(field->key);
        fields_add(fields, text_of(field->key), text_of(field->value));
    }
    return true;
}

void client_close(struct client *client)
{
    listener_clear_up(client->listener);
    evhttp_connection_free(client->connection);
    close(client->fd);
}
