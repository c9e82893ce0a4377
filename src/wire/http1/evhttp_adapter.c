/* evhttp 2.1 is lax about where a request ends, knows nine methods, collects whole bodies and adds
 * to replies. So each socket is taken from it as soon as it is accepted, and it is handed only the
 * fields of a checked head, under a stand-in request line and with the framing fields masked. */
#include "wire/http1/evhttp_adapter.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/acceptor.h"

static constexpr size_t ARENA_SIZE = 64 * 1024;
static constexpr size_t ALIGNMENT = alignof(max_align_t);
static constexpr unsigned char MASK = 0x80;
/* evhttp's connection is most of an idle client's memory, but to free it early takes four system
 * calls. So a few clients keep theirs. */
static constexpr size_t KEPT_MOST = 256;

struct listener {
    struct loop *loop;
    struct listener_events events;
    struct acceptor acceptor;
    struct evhttp *http;
    struct evhttp_bound_socket *bound;     /* nullptr once stopped */
    VECTOR(struct bufferevent *) arrivals; /* that evhttp has just been given */
    struct task adopt, clear_up;
    struct event stop; /* runs after the last round of accepting */
    /* One connection parses for all clients, and so is always in the processor's cache. */
    struct evhttp_connection *parser;
    struct evhttp_request *parsed;
    size_t kept; /* connections that clients have kept */
};

/* evhttp allocates four times for each field, which this makes nearly free. It starts over only
 * once all of it is free, so an allocation that lasts costs speed, not safety. It is a variable
 * because libevent passes its allocator no argument. */
static thread_local struct {
    bool is_open;
    size_t used, allocations;
    alignas(max_align_t) char bytes[ARENA_SIZE];
} arena;

/* No allocation may fail: evhttp would free connections that retryd still uses. */
[[gnu::noinline]] static void *allocate_from_heap(size_t size)
{
    return must(malloc(size));
}

static void *allocate(size_t size)
{
    if (!arena.is_open || size >= ARENA_SIZE - arena.used)
        return allocate_from_heap(size);
    void *memory = arena.bytes + arena.used;
    arena.used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    arena.allocations++;
    return memory;
}

static size_t offset_in_arena(const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)arena.bytes;
}

static void release(void *memory)
{
    if (offset_in_arena(memory) >= ARENA_SIZE)
        free(memory);
    else if (--arena.allocations == 0)
        arena.used = 0;
}

static void *reallocate(void *memory, size_t size)
{
    size_t offset = offset_in_arena(memory);
    if (offset >= ARENA_SIZE)
        return must(realloc(memory, size > 0 ? size : 1));
    void *moved = must(malloc(size > 0 ? size : 1));
    memcpy(moved, arena.bytes + offset, size < arena.used - offset ? size : arena.used - offset);
    release(memory);
    return moved;
}

void listener_install_allocator(void)
{
    event_set_mem_functions(allocate, reallocate, release);
}

/* A bufferevent at its high watermark does not watch its socket. That saves two system calls for
 * each connection, between evhttp accepting it and retryd taking it. But it slows parsing for good.
 */
static void plug(struct bufferevent *bufferevent)
{
    evbuffer_add(bufferevent_get_input(bufferevent), " ", 1);
    bufferevent_setwatermark(bufferevent, EV_READ, 0, 1);
    bufferevent_disable(bufferevent, EV_WRITE);
}

static void unplug(struct bufferevent *bufferevent)
{
    bufferevent_setwatermark(bufferevent, EV_READ, 0, 0);
    evbuffer_drain(bufferevent_get_input(bufferevent), 1);
}

/* evhttp has no callback for a new connection. This one comes just before it makes one. */
static struct bufferevent *on_arrival(struct event_base *base, void *argument)
{
    struct listener *listener = argument;
    /* With this option evhttp leaves closing to the bufferevent, which will not have the socket. */
    struct bufferevent *bufferevent = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    evbuffer_unfreeze(bufferevent_get_input(bufferevent), 0);
    if (listener->parser != nullptr || listener->arrivals.count > 0)
        plug(bufferevent);
    *VECTOR_ADD(&listener->arrivals) = bufferevent;
    task_schedule(listener->loop, &listener->adopt);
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

/* To free a connection shuts down the descriptor that it was accepted with. So the socket moves to
 * another one first. Returns whether there was one. */
static bool cut_off(struct listener *listener, struct accepted *accepted)
{
    struct loop *loop = listener->loop;
    int first = accepted->fd;
    int moved = fcntl(first, F_DUPFD_CLOEXEC, 0);
    if (moved < 0)
        return false;
    if (dup3(loop->stand_in, first, O_CLOEXEC) < 0) {
        close(moved);
        return false;
    }
    if (listener->parser == nullptr) {
        close(loop->stand_in);
        loop->stand_in = first; /* which must last as long as the parser */
        listener->parser = accepted->connection;
    } else {
        evhttp_connection_free(accepted->connection);
        close(first);
    }
    accepted->fd = moved;
    accepted->connection = nullptr;
    return true;
}

static void adopt(struct listener *listener, struct bufferevent *bufferevent)
{
    void *connection = nullptr;
    bufferevent_getcb(bufferevent, nullptr, nullptr, nullptr, &connection);
    struct accepted accepted = {
        .fd = bufferevent_getfd(bufferevent), .listener = listener, .connection = connection};
    struct text address = text_first(peer_address(connection), sizeof accepted.address - 1);
    memcpy(accepted.address, address.at, address.length);
    bufferevent_setfd(bufferevent, -1);
    unplug(bufferevent);
    bool may_keep = listener->parser != nullptr && listener->kept < KEPT_MOST;
    listener->kept += may_keep || !cut_off(listener, &accepted);
    listener->events.accepted(listener->events.owner, accepted);
}

static void adopt_arrivals(void *owner)
{
    struct listener *listener = owner;
    listener->loop->now = clock_now();
    for (size_t i = 0; i < listener->arrivals.count; i++)
        adopt(listener, listener->arrivals.items[i]);
    listener->arrivals.count = 0;
}

static void close_socket(struct listener *listener)
{
    if (listener->bound == nullptr)
        return;
    acceptor_close(&listener->acceptor);
    evhttp_del_accept_socket(listener->http, listener->bound);
    listener->bound = nullptr;
}

static void finish_stopping(evutil_socket_t, short, void *argument)
{
    struct listener *listener = argument;
    adopt_arrivals(listener);
    close_socket(listener);
    listener->events.stopped(listener->events.owner);
}

void listener_stop(struct listener *listener)
{
    event_base_active_by_fd(listener->loop->base, evhttp_bound_socket_get_fd(listener->bound),
                            EV_READ);
    event_active(&listener->stop, 0, 0);
}

static void on_request(struct evhttp_request *request, void *argument)
{
    ((struct listener *)argument)->parsed = request;
}

static void clear_up(void *owner)
{
    struct listener *listener = owner;
    if (listener->parsed == nullptr)
        return;
    /* On seeing Connection: close, evhttp would free the connection. */
    evhttp_clear_headers(evhttp_request_get_input_headers(listener->parsed));
    arena.is_open = evhttp_request_get_connection(listener->parsed) == listener->parser;
    evhttp_send_reply_end(listener->parsed); /* which allocates the next request */
    arena.is_open = false;
    listener->parsed = nullptr;
}

struct listener *listener_new(struct loop *loop, int socket, struct listener_events events)
{
    struct listener *listener = must_zeroed(sizeof *listener);
    *listener = (struct listener){.loop = loop,
                                  .events = events,
                                  .http = must(evhttp_new(loop->base)),
                                  .adopt.waker = {adopt_arrivals, listener},
                                  .clear_up.waker = {clear_up, listener}};
    event_assign(&listener->stop, loop->base, -1, 0, finish_stopping, listener);
    evhttp_set_bevcb(listener->http, on_arrival, listener);
    evhttp_set_gencb(listener->http, on_request, listener);
    acceptor_open(&listener->acceptor, loop, socket, (struct waker){events.paused, events.owner});
    listener->bound = must(evhttp_bind_listener(listener->http, listener->acceptor.listener));
    return listener;
}

void listener_free(struct listener *listener)
{
    task_cancel(listener->loop, &listener->adopt);
    task_cancel(listener->loop, &listener->clear_up);
    event_del(&listener->stop);
    close_socket(listener);
    evhttp_free(listener->http);
    VECTOR_FREE(&listener->arrivals);
    free(listener);
}

/* evhttp must not learn that a body follows, or it would read it. A mask keeps a name's place and
 * case. */
static void mask_framing_names(char *copy, const struct checked_head *head)
{
    for (struct text rest = head->framing_lines; rest.length > 0;) {
        struct text line = text_split(&rest, '\n');
        unsigned char *first = (unsigned char *)copy + (line.at - head->field_lines.at);
        if (guard_is_framing_name(text_split(&line, ':')))
            *first |= MASK;
    }
}

static void feed(struct bufferevent *bufferevent, const struct checked_head *head)
{
    static const char stand_in[] = "HEAD / HTTP/1.1\r\n"; /* the line that costs it least */
    struct evbuffer *input = bufferevent_get_input(bufferevent);
    size_t length = sizeof stand_in - 1 + head->field_lines.length;
    struct evbuffer_iovec space;
    evbuffer_reserve_space(input, (ev_ssize_t)length, &space, 1);
    char *copy = mempcpy(space.iov_base, stand_in, sizeof stand_in - 1);
    memcpy(copy, head->field_lines.at, head->field_lines.length);
    mask_framing_names(copy, head);
    space.iov_len = length;
    evbuffer_commit_space(input, &space, 1);
    bufferevent_trigger(bufferevent, EV_READ, 0);
}

/* A connection that has refused a head parses no other. The next client's takes its place, and
 * meanwhile clients use their own. No head that passes the guard is known to be refused. */
static bool parse(struct listener *listener, struct evhttp_connection *own,
                  const struct checked_head *head)
{
    struct evhttp_connection *parser = listener->parser != nullptr ? listener->parser : own;
    if (parser == nullptr)
        return false;
    arena.is_open = true;
    feed(evhttp_connection_get_bufferevent(parser), head);
    arena.is_open = false;
    if (listener->parsed == nullptr && parser != own) {
        evhttp_connection_free(parser);
        listener->parser = nullptr;
    }
    return listener->parsed != nullptr;
}

bool accepted_parse_fields(struct accepted *accepted, const struct checked_head *head)
{
    struct listener *listener = accepted->listener;
    clear_up(listener);
    if (!parse(listener, accepted->connection, head))
        return false;
    /* Clearing up can wait until the request is on its way. */
    task_schedule(listener->loop, &listener->clear_up);
    struct fields *fields = &listener->loop->fields;
    fields->count = 0;
    for (struct evkeyval *field = evhttp_request_get_input_headers(listener->parsed)->tqh_first;
         field != nullptr; field = field->next.tqe_next) {
        field->key[0] = (char)((unsigned char)field->key[0] & ~MASK);
        fields_add(fields, text_of(field->key), text_of(field->value));
    }
    return true;
}

void accepted_close(struct accepted *accepted)
{
    clear_up(accepted->listener);
    /* Either sends what is corked, which a close would drop if input is unread. */
    if (accepted->connection != nullptr)
        evhttp_connection_free(accepted->connection);
    else
        shutdown(accepted->fd, SHUT_WR);
    accepted->listener->kept -= accepted->connection != nullptr;
    close(accepted->fd);
}
