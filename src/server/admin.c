/* One request a connection, of which only the first line matters. */
#include "server/admin.h"

#include <event2/listener.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/acceptor.h"
#include "net/connection.h"
#include "wire/http1/framing.h"

static constexpr int CLIENTS_MAX = 64;
static constexpr size_t HEAD_MAX = 16 * 1024;
static constexpr size_t INPUT_MAX = 1024 * 1024;
static constexpr duration CLIENT_LIFETIME = 10 * SECOND;

struct admin_client {
    struct admin *admin;
    struct connection connection;
    struct timer timer;
    instant expires;
    size_t searched;
    size_t ignored; /* bytes that came after the head */
    bool is_answered;
    TAILQ_ENTRY(admin_client) link;
};

struct admin {
    struct admin_source source;
    struct loop *loop;
    struct acceptor acceptor;
    TAILQ_HEAD(, admin_client) clients; /* the oldest first */
    int client_count;
};

static void close_client(struct admin_client *client)
{
    TAILQ_REMOVE(&client->admin->clients, client, link);
    client->admin->client_count--;
    timer_close(&client->timer);
    connection_close(&client->connection);
    close(client->connection.fd);
    free(client);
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

static void reply(struct admin_client *client, const char *status, struct text body, bool head_only)
{
    struct buffer head = {};
    buffer_printf(&head,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  status, body.length);
    connection_write(&client->connection, (struct text[]){buffer_text(&head), body},
                     head_only ? 1 : 2);
    connection_shut_down(&client->connection);
    client->is_answered = true;
    buffer_free(&head);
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
    reply(client, status, buffer_text(&body), text_equals(method, TEXT("HEAD")));
    buffer_free(&body);
}

static void read_head(struct admin_client *client)
{
    struct text head = text_first(connection_input(&client->connection), HEAD_MAX);
    if (section_length(head, &client->searched) > 0)
        reply_to(client, head);
    else if (head.length == HEAD_MAX)
        reply(client, "431 Request Header Fields Too Large", TEXT(""), true);
}

static void advance(void *owner)
{
    struct admin_client *client = owner;
    struct connection *connection = &client->connection;
    connection_fill(connection, HEAD_MAX);
    if (!client->is_answered)
        read_head(client);
    /* What follows the head is read only because closing on unread bytes would reset the reply. */
    if (client->is_answered) {
        client->ignored += connection_input(connection).length;
        connection_take(connection, connection_input(connection).length);
    }
    bool is_over = connection->ended && connection_is_flushed(connection);
    if (is_over || client->ignored > INPUT_MAX ||
        !timer_wait_until(&client->timer, client->expires))
        close_client(client);
    else
        connection_rest(connection);
}

static void on_accepted(struct evconnlistener *, evutil_socket_t socket, struct sockaddr *, int,
                        void *argument)
{
    struct admin *admin = argument;
    /* So that idle clients cannot shut out a health check. */
    if (admin->client_count == CLIENTS_MAX)
        close_client(TAILQ_FIRST(&admin->clients));
    admin->loop->now = clock_now();
    struct admin_client *client = must(malloc(sizeof *client));
    *client = (struct admin_client){.admin = admin, .expires = admin->loop->now + CLIENT_LIFETIME};
    TAILQ_INSERT_TAIL(&admin->clients, client, link);
    admin->client_count++;
    connection_open(&client->connection, admin->loop, socket, (struct waker){advance, client});
    timer_open(&client->timer, admin->loop, (struct waker){advance, client});
    advance(client);
}

struct admin *admin_new(struct loop *loop, int socket, struct admin_source source)
{
    struct admin *admin = must(malloc(sizeof *admin));
    *admin = (struct admin){.source = source, .loop = loop};
    TAILQ_INIT(&admin->clients);
    acceptor_open(&admin->acceptor, loop, socket, (struct waker){});
    evconnlistener_set_cb(admin->acceptor.listener, on_accepted, admin);
    return admin;
}

void admin_free(struct admin *admin)
{
    if (admin == nullptr)
        return;
    struct admin_client *next = nullptr;
    for (struct admin_client *client = TAILQ_FIRST(&admin->clients); client != nullptr;
         client = next) {
        next = TAILQ_NEXT(client, link);
        close_client(client);
    }
    acceptor_close(&admin->acceptor);
    evconnlistener_free(admin->acceptor.listener);
    free(admin);
}
