#include "stage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "reference.h"
#include "server/worker.h"
#include "target.h"

/* Made once, for all inputs. */
struct place {
    char folder[80];
    struct sockaddr_un proxy, service;
    int proxy_socket, service_socket;
    struct access_log *log;
    struct dns_resolver *resolver;
};

struct peer {
    struct stage *stage;
    struct event event;
    struct buffer *received;
    struct text unsent;
    size_t answered; /* where the first request with no reply starts */
    bool is_last;    /* it shuts down after `unsent` */
};

struct stage {
    const struct script *script;
    struct transcript *transcript;
    struct event_base *base;
    struct text replies;
    struct peer client, service[CONNECTIONS_MOST];
    size_t connections;
};

static int listen_at(struct sockaddr_un *address, const char *folder, const char *name)
{
    address->sun_family = AF_UNIX;
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%s", folder, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof *address) == 0);
    REQUIRE(listen(fd, SOMAXCONN) == 0);
    return fd;
}

/* libFuzzer ends without clean-up, so tests/fuzz/run removes the folder. */
static const struct place *the_place()
{
    static struct place place;
    if (place.log != nullptr)
        return &place;
    signal(SIGPIPE, SIG_IGN);
    listener_install_allocator();
    const char *parent = getenv("TMPDIR");
    snprintf(place.folder, sizeof place.folder, "%s/fuzz-XXXXXX", parent ? parent : P_tmpdir);
    REQUIRE(mkdtemp(place.folder) != nullptr);
    place.proxy_socket = listen_at(&place.proxy, place.folder, "proxy");
    place.service_socket = listen_at(&place.service, place.folder, "service");
    place.resolver = dns_resolver_new(nullptr, nullptr); /* a path needs no look-up */
    place.log = access_log_new(open("/dev/null", O_WRONLY));
    return &place;
}

/* Any Retry-After is past this deadline, so no input waits for long. */
static struct settings *load_settings(const struct script *script)
{
    char url[160];
    snprintf(url, sizeof url, "upstream.url=unix:%s", the_place()->service.sun_path);
    char *flags[] = {url,
                     script->replaces_host ? "upstream.host_header=upstream"
                                           : "upstream.host_header=client",
                     script->streams_bodies ? "limits.max_replay=8B" : "limits.max_replay=64KiB",
                     "limits.max_head=1KiB",
                     "limits.idle_timeout=900ms",
                     "retry.deadline=900ms",
                     "retry.max_attempts=3",
                     "retry.methods=GET, HEAD, PUT",
                     "backoff.base=1us",
                     "breaker.failures=off",
                     "log.access=all",
                     "route.once.path=/once/*",
                     "route.once.max_attempts=1"};
    return must(settings_load(
        &(struct settings_sources){.overrides = flags, .override_count = COUNT_OF(flags)}));
}

/* Returns false at the end of the stream. */
static bool receive(struct peer *peer)
{
    char bytes[4096];
    ssize_t length;
    while ((length = read(event_get_fd(&peer->event), bytes, sizeof bytes)) > 0)
        buffer_add(peer->received, (struct text){bytes, (size_t)length});
    return length < 0 && errno == EAGAIN;
}

/* The rest waits for the loop's next round, so that the worker sees each piece alone. */
static void send_piece(struct peer *peer)
{
    int fd = event_get_fd(&peer->event);
    struct text piece = text_first(peer->unsent, peer->stage->script->step);
    ssize_t length = piece.length > 0 ? write(fd, piece.at, piece.length) : 0;
    if (length >= 0 || errno != EAGAIN)
        peer->unsent = text_after(peer->unsent, length >= 0 ? (size_t)length : peer->unsent.length);
    if (peer->unsent.length > 0)
        event_add(&peer->event, &(struct timeval){});
    else if (peer->is_last)
        shutdown(fd, SHUT_WR);
}

/* The service hangs up after anything but one whole response, so that nothing awaits a timeout. */
static void choose_reply(struct peer *peer, struct text method)
{
    struct text *replies = &peer->stage->replies;
    peer->unsent = replies->length > 0 ? take_part(replies)
                                       : TEXT("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    struct text rest = peer->unsent;
    struct parsed reply = {};
    peer->is_last |= reference_response(&rest, method, &reply) != SHAPE_WHOLE || rest.length > 0 ||
                     reply.status == 101;
    buffer_free(&reply.body);
}

static void answer_if_asked(struct peer *peer)
{
    struct text rest = text_after(buffer_text(peer->received), peer->answered);
    bool has_head = contains(rest, TEXT("\r\n\r\n"));
    struct parsed request = {};
    bool is_whole = reference_request(&rest, &request) == SHAPE_WHOLE;
    if (is_whole || (has_head && peer->stage->script->answers_early)) {
        peer->answered = peer->received->length - rest.length;
        peer->is_last = !is_whole;
        choose_reply(peer, request.method);
    }
    buffer_free(&request.body);
}

/* A client that shuts down gets no more retries, so it waits for the responses that it is due. */
static bool awaits_response(struct text requests, struct text responses)
{
    for (;;) {
        struct parsed request = {}, response = {};
        bool is_asked = reference_request(&requests, &request) == SHAPE_WHOLE;
        bool is_answered = reference_response(&responses, request.method, &response) == SHAPE_WHOLE;
        buffer_free(&request.body);
        buffer_free(&response.body);
        if (!is_asked || !is_answered || response.status == 101)
            return is_asked && !is_answered;
    }
}

static void on_peer(evutil_socket_t fd, short, void *argument)
{
    struct peer *peer = argument;
    /* libevent does not keep an event whose timeout of zero has come. */
    event_remove_timer(&peer->event);
    event_add(&peer->event, nullptr);
    if (!receive(peer)) {
        /* A reply that a close ends would pass for whole if it were cut here. */
        if (peer->unsent.length > 0)
            send(fd, peer->unsent.at, peer->unsent.length, 0);
        shutdown(fd, SHUT_RDWR);
        event_del(&peer->event);
        if (peer == &peer->stage->client)
            event_base_loopbreak(peer->stage->base);
        return;
    }
    const struct script *script = peer->stage->script;
    if (peer == &peer->stage->client)
        peer->is_last = peer->unsent.length <= script->step &&
                        (script->leaves_early ||
                         !awaits_response(script->requests, buffer_text(peer->received)));
    else if (!peer->is_last && peer->unsent.length == 0)
        answer_if_asked(peer);
    send_piece(peer);
}

static void open_peer(struct stage *stage, struct peer *peer, int fd, struct buffer *received)
{
    *peer = (struct peer){.stage = stage, .received = received};
    event_assign(&peer->event, stage->base, fd, EV_READ | EV_PERSIST, on_peer, peer);
    event_add(&peer->event, nullptr);
}

static void close_peer(struct peer *peer)
{
    receive(peer);
    event_del(&peer->event);
    close(event_get_fd(&peer->event));
}

static void on_connection(evutil_socket_t listener, short, void *argument)
{
    struct stage *stage = argument;
    for (int fd; (fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        size_t index = stage->connections;
        if (index == CONNECTIONS_MOST) {
            close(fd);
            continue;
        }
        open_peer(stage, &stage->service[index], fd, &stage->transcript->service[index]);
        stage->connections++;
    }
}

static void run(struct worker *worker, const struct script *script, struct transcript *transcript)
{
    const struct place *place = the_place();
    struct stage stage = {script, transcript, worker->loop.base, .replies = script->replies};
    struct event accepting;
    event_assign(&accepting, stage.base, place->service_socket, EV_READ | EV_PERSIST, on_connection,
                 &stage);
    event_add(&accepting, nullptr);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&place->proxy, sizeof place->proxy) == 0);
    open_peer(&stage, &stage.client, fd, &transcript->client);
    stage.client.unsent = script->requests;
    on_peer(fd, 0, &stage.client);
    worker_run(worker);
    on_connection(place->service_socket, 0, &stage);
    event_del(&accepting);
    close_peer(&stage.client);
    for (size_t i = 0; i < stage.connections; i++)
        close_peer(&stage.service[i]);
}

void stage_play(const struct script *script, struct transcript *transcript)
{
    struct settings *settings = load_settings(script);
    struct configuration *configuration = must(configuration_new(settings, 0));
    configuration_resolve(configuration, the_place()->resolver);
    struct shared shared = {.gate = gate_new(settings->budget, settings->breaker, 1, clock_now()),
                            .metrics = metrics_new(1),
                            .log = the_place()->log,
                            .quota.limit = 1024 * 1024,
                            .inboxes = (struct inbox *[1]){},
                            .worker_count = 1};
    struct worker *worker = worker_new(&shared, 0, dup(the_place()->proxy_socket));
    REQUIRE(worker != nullptr);
    worker_take_snapshot(worker, snapshot_new(configuration, &shared));
    configuration_release(configuration);
    run(worker, script, transcript);
    REQUIRE(worker->loop.quota.used == 0 && worker->proxy.views.pool_context.open_count == 0);
    REQUIRE(shared.clients.connections == 0 && shared.sessions == 0);
    worker_free(worker);
    metrics_free(shared.metrics);
    gate_free(shared.gate);
}

void transcript_free(struct transcript *transcript)
{
    buffer_free(&transcript->client);
    for (size_t i = 0; i < CONNECTIONS_MOST; i++)
        buffer_free(&transcript->service[i]);
}
