/* One request a connection, of which only the first line matters. evhttp would bound neither the
 * number of clients, nor what they send ahead, nor the time that a trickling one takes. */
#include "net/admin.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/memory.h"

static constexpr int CLIENTS_MAX = 64;
static constexpr size_t HEAD_MAX = 16 * 1024;
static constexpr size_t INPUT_MAX = 1024 * 1024;

static const struct timeval client_lifetime = {.tv_sec = 10};
static const struct timeval accept_pause = {.tv_usec = 100000};

struct admin_client {
    struct admin *admin;
    struct bufferevent *connection; /* nullptr: this place is free */
    struct event *expiry;
    uint64_t number;
    size_t ignored; /* bytes that came after the head */
    enum { CLIENT_ASKING, CLIENT_BEING_ANSWERED, CLIENT_ANSWERED } state;
};

struct admin {
    struct admin_source source;
    struct evconnlistener *listener;
    struct event *resume;
    uint64_t accepted;
    struct admin_client clients[CLIENTS_MAX];
};

static void close_client(struct admin_client *client)
{
    if (client->connection == nullptr)
        return;
    bufferevent_free(client->connection);
    event_free(client->expiry);
    *client = (struct admin_client){};
}

/* Fills in the body, and returns the status. */
static const char *answer(const struct admin_source *source, struct text method, struct text path,
                          struct buffer *body)
{
    if (!text_equals(method, TEXT("GET")) && !text_equals(method, TEXT("HEAD"))) {
        buffer_add(body, TEXT("the admin port is read-only\n"));
        return "405 Method Not Allowed";
    }
    if (text_equals(path, TEXT("/metrics"))) {
        source->write_metrics(source->owner, body);
    } else if (text_equals(path, TEXT("/readyz")) && !source->is_ready(source->owner)) {
        buffer_add(body, TEXT("draining\n"));
        return "503 Service Unavailable";
    } else if (text_equals(path, TEXT("/readyz")) || text_equals(path, TEXT("/healthz"))) {
        buffer_add(body, TEXT("ok\n"));
    } else {
        buffer_add(body, TEXT("try /metrics, /healthz or /readyz\n"));
        return "404 Not Found";
    }
    return "200 OK";
}

static void free_body(const void *, size_t, void *allocated)
{
    free(allocated);
}

/* Takes over `body`. */
static void reply(struct admin_client *client, const char *status, struct buffer body,
                  bool head_only)
{
    struct evbuffer *output = bufferevent_get_output(client->connection);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                        "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                        status, body.length);
    if (head_only || body.length == 0 ||
        evbuffer_add_reference(output, body.data, body.length, free_body, body.data) != 0)
        buffer_free(&body);
    client->state = CLIENT_BEING_ANSWERED;
}

static void reply_to(struct admin_client *client, struct text head)
{
    struct text line = text_split(&head, '\n');
    line = text_split(&line, '\r');
    struct text method = text_split(&line, ' ');
    struct text target = text_split(&line, ' ');
    struct buffer body = {};
    const char *status = "400 Bad Request";
    if (text_equals(line, TEXT("HTTP/1.1")) || text_equals(line, TEXT("HTTP/1.0")))
        status = answer(&client->admin->source, method, text_split(&target, '?'), &body);
    reply(client, status, body, text_equals(method, TEXT("HEAD")));
}

static void read_head(struct admin_client *client, struct evbuffer *input)
{
    size_t length = evbuffer_get_length(input);
    struct text head = {(const char *)evbuffer_pullup(input, -1), length};
    head = text_first(head, HEAD_MAX);
    if (memmem(head.at, head.length, "\n\r\n", 3) != nullptr ||
        memmem(head.at, head.length, "\n\n", 2) != nullptr)
        reply_to(client, head);
    else if (length >= HEAD_MAX)
        reply(client, "431 Request Header Fields Too Large", (struct buffer){}, true);
}

/* What follows the head is read only because closing on unread bytes would reset the reply. */
static void on_readable(struct bufferevent *connection, void *argument)
{
    struct admin_client *client = argument;
    struct evbuffer *input = bufferevent_get_input(connection);
    if (client->state == CLIENT_ASKING)
        read_head(client, input);
    if (client->state == CLIENT_ASKING)
        return;
    client->ignored += evbuffer_get_length(input);
    evbuffer_drain(input, evbuffer_get_length(input));
    if (client->ignored > INPUT_MAX)
        close_client(client);
}

static void on_written(struct bufferevent *connection, void *argument)
{
    struct admin_client *client = argument;
    client->state = CLIENT_ANSWERED;
    shutdown(bufferevent_getfd(connection), SHUT_WR);
    /* A client that had half-closed now shows its end again. */
    bufferevent_enable(connection, EV_READ);
}

static void on_ended(struct bufferevent *, short what, void *argument)
{
    struct admin_client *client = argument;
    if ((what & BEV_EVENT_ERROR) != 0 || client->state != CLIENT_BEING_ANSWERED)
        close_client(client);
}

static void on_expired(evutil_socket_t, short, void *client)
{
    close_client(client);
}

/* A free place or else the oldest client's, so that idle clients cannot shut out a health check. */
static struct admin_client *make_room(struct admin *admin)
{
    struct admin_client *oldest = &admin->clients[0];
    for (int i = 1; i < CLIENTS_MAX; i++)
        if (admin->clients[i].number < oldest->number)
            oldest = &admin->clients[i];
    close_client(oldest);
    return oldest;
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *,
                        int, void *argument)
{
    struct admin *admin = argument;
    struct event_base *base = evconnlistener_get_base(listener);
    struct admin_client *client = make_room(admin);
    *client = (struct admin_client){
        .admin = admin,
        .connection = must(bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE)),
        .expiry = must(evtimer_new(base, on_expired, client)),
        .number = ++admin->accepted};
    evtimer_add(client->expiry, &client_lifetime);
    bufferevent_setcb(client->connection, on_readable, on_written, on_ended, client);
    bufferevent_enable(client->connection, EV_READ);
}

/* With no descriptor left, the socket stays readable and the loop would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *argument)
{
    struct admin *admin = argument;
    evconnlistener_disable(listener);
    evtimer_add(admin->resume, &accept_pause);
}

static void on_pause_over(evutil_socket_t, short, void *listener)
{
    evconnlistener_enable(listener);
}

struct admin *admin_new(struct event_base *base, int socket, struct admin_source source)
{
    struct admin *admin = must_zeroed(sizeof *admin);
    admin->source = source;
    admin->listener = must(evconnlistener_new(
        base, on_accepted, admin, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket));
    evconnlistener_set_error_cb(admin->listener, on_accept_failed);
    admin->resume = must(evtimer_new(base, on_pause_over, admin->listener));
    return admin;
}

void admin_free(struct admin *admin)
{
    if (admin == nullptr)
        return;
    for (int i = 0; i < CLIENTS_MAX; i++)
        close_client(&admin->clients[i]);
    event_free(admin->resume);
    evconnlistener_free(admin->listener);
    free(admin);
}
