#include "stage.h"

#include <errno.h>
#include <fcntl.h>
#include <nghttp2/nghttp2.h>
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
    struct tape *tape;
    size_t written;
    size_t answered;           /* where the first HTTP/1 request with no reply starts */
    uint64_t answered_streams; /* a bit for each */
    bool is_last;              /* it shuts down when all is written */
};

struct stage {
    const struct script *script;
    struct transcript *transcript;
    struct event_base *base;
    struct text replies;
    struct peer client, service[CONNECTIONS_MOST];
    size_t connections;
    struct event quiet;
    int silences; /* in a row */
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
    char protocol[40];
    snprintf(protocol, sizeof protocol, "upstream.protocol=%s", script->protocol);
    char *flags[] = {url,
                     protocol,
                     script->replaces_host ? "upstream.host_header=upstream"
                                           : "upstream.host_header=client",
                     script->streams_bodies ? "limits.max_replay=8B" : "limits.max_replay=64KiB",
                     "limits.max_head=1KiB",
                     "limits.idle_timeout=900ms",
                     "retry.deadline=900ms",
                     "retry.max_attempts=3",
                     "retry.methods=GET, HEAD, PUT",
                     "backoff.base=1us",
                     script->has_breaker ? "breaker.failures=2" : "breaker.failures=off",
                     "breaker.max_wait=2ms",
                     script->hedges ? "hedge.after=1ms" : "hedge.after=off",
                     "retry.resume=off",
                     "limits.max_streams=4",
                     "route.again.path=/again",
                     "route.again.methods=GET, HEAD, PUT, POST",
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
        buffer_add(&peer->tape->received, (struct text){bytes, (size_t)length});
    return length < 0 && errno == EAGAIN;
}

static struct text unsent(const struct peer *peer)
{
    return text_after(buffer_text(&peer->tape->sent), peer->written);
}

/* The rest waits for the loop's next round, so that the worker sees each piece alone. */
static void send_piece(struct peer *peer)
{
    int fd = event_get_fd(&peer->event);
    struct text piece = text_first(unsent(peer), peer->stage->script->step);
    ssize_t length = piece.length > 0 ? write(fd, piece.at, piece.length) : 0;
    if (length >= 0 || errno != EAGAIN)
        peer->written += length >= 0 ? (size_t)length : unsent(peer).length;
    if (unsent(peer).length > 0)
        event_add(&peer->event, &(struct timeval){});
    else if (peer->is_last)
        shutdown(fd, SHUT_WR);
}

static void add_byte(struct buffer *out, size_t byte)
{
    buffer_add(out, (struct text){&(char){(char)byte}, 1});
}

static void add_string(struct buffer *block, struct text string)
{
    size_t rest = string.length - 127;
    add_byte(block, string.length < 127 ? string.length : 127);
    for (bool goes_on = string.length >= 127; goes_on; rest /= 128) {
        goes_on = rest >= 128;
        add_byte(block, rest % 128 + (goes_on ? 128 : 0));
    }
    buffer_add(block, string);
}

static void add_frame(struct buffer *out, unsigned type, unsigned flags, uint32_t id,
                      struct text payload)
{
    struct buffer block = {};
    while (type == NGHTTP2_HEADERS && payload.length > 0) {
        struct text line = take_until(&payload, TEXT("\n"));
        add_byte(&block, 0);
        add_string(&block, take_until(&line, TEXT(" ")));
        add_string(&block, line);
    }
    buffer_add(&block, payload);
    const size_t head[] = {0,
                           block.length >> 8,
                           block.length,
                           type == ':' - '0' ? NGHTTP2_HEADERS : type,
                           flags,
                           0,
                           0,
                           id >> 8,
                           id};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        add_byte(out, head[i]);
    buffer_add(out, buffer_text(&block));
    buffer_free(&block);
}

static void add_frames(struct peer *peer, struct text frames, uint32_t answered)
{
    while (frames.length > 0 && !peer->is_last) {
        struct text frame = take_until(&frames, TEXT("|"));
        unsigned type = take_byte(&frame) % 16;
        unsigned flags = take_byte(&frame) ^ '0';
        uint32_t id = take_byte(&frame) % 16;
        if (type == ';' - '0')
            buffer_add(&peer->tape->sent, frame);
        else if (type == '<' - '0')
            peer->is_last = true;
        else
            add_frame(&peer->tape->sent, type, flags, id == 1 ? answered : id, frame);
    }
}

static struct text next_reply(struct stage *stage, struct text plain)
{
    return stage->replies.length > 0 ? take_part(&stage->replies) : plain;
}

bool speaks_http2(const struct buffer *requests)
{
    return text_equals(text_first(buffer_text(requests), PREFACE.length), PREFACE);
}

static void answer_streams(struct peer *peer)
{
    if (peer->tape->sent.length == 0)
        add_frames(peer, TEXT("400"), 0);
    struct streams streams = reference_streams(buffer_text(&peer->tape->received));
    for (size_t i = 0; i < streams.all.count && i < 64; i++) {
        const struct stream *stream = &streams.all.items[i];
        bool is_asked = stream->shape == SHAPE_WHOLE || peer->stage->script->answers_early;
        if (!is_asked || (peer->answered_streams >> i & 1) != 0)
            continue;
        peer->answered_streams |= UINT64_C(1) << i;
        add_frames(peer, next_reply(peer->stage, TEXT("151:status 200")), stream->id);
    }
    reference_free_streams(&streams);
}

/* The service hangs up after anything but one whole response, so that little has to wait. */
static void choose_reply(struct peer *peer, struct text method)
{
    struct text rest =
        next_reply(peer->stage, TEXT("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"));
    bool stalls = rest.length > 0 && rest.at[0] == '~';
    rest = text_after(rest, stalls);
    buffer_add(&peer->tape->sent, rest);
    *VECTOR_ADD(&peer->tape->replies) = rest;
    struct parsed reply = {};
    enum shape shape = reference_response(&rest, method, &reply);
    if (!stalls || shape != SHAPE_UNFINISHED)
        peer->is_last |= shape != SHAPE_WHOLE || rest.length > 0 || reply.status == 101;
    buffer_free(&reply.body);
}

static void answer_if_asked(struct peer *peer)
{
    struct text rest = text_after(buffer_text(&peer->tape->received), peer->answered);
    bool has_head = contains(rest, TEXT("\r\n\r\n"));
    struct parsed request = {};
    bool is_whole = reference_request(&rest, &request) == SHAPE_WHOLE;
    if (is_whole || (has_head && peer->stage->script->answers_early)) {
        peer->answered = peer->tape->received.length - rest.length;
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

static bool awaits_stream(struct text requests, struct text responses)
{
    struct streams asked = reference_streams(requests), answered = reference_streams(responses);
    bool awaits = false;
    VECTOR_EACH(request, &asked.all) {
        const struct stream *response = reference_stream(&answered, request->id);
        awaits |=
            !request->is_reset &&
            (response == nullptr || (response->shape == SHAPE_UNFINISHED && !response->is_reset));
    }
    reference_free_streams(&asked);
    reference_free_streams(&answered);
    return awaits;
}

static bool has_finished(const struct peer *client)
{
    const struct script *script = client->stage->script;
    const struct tape *tape = client->tape;
    auto awaits = speaks_http2(&tape->sent) ? awaits_stream : awaits_response;
    return unsent(client).length <= script->step &&
           (script->leaves_early ||
            !awaits(buffer_text(&tape->sent), buffer_text(&tape->received)));
}

/* Longer than a hedge and a breaker take. */
static void await_silence(struct stage *stage)
{
    event_add(&stage->quiet,
              &(struct timeval){.tv_usec = stage->script->is_patient ? 12000 : 3000});
}

/* When nothing moves, first the service hangs up and then the client, rather than await a timeout.
 */
static void on_silence(evutil_socket_t, short, void *argument)
{
    struct stage *stage = argument;
    for (size_t i = 0; i < stage->connections; i++)
        shutdown(event_get_fd(&stage->service[i].event), SHUT_WR);
    if (stage->silences++ > 0)
        shutdown(event_get_fd(&stage->client.event), SHUT_WR);
    await_silence(stage);
}

static void on_peer(evutil_socket_t fd, short, void *argument)
{
    struct peer *peer = argument;
    struct stage *stage = peer->stage;
    const struct buffer *received = &peer->tape->received;
    size_t before = received->length;
    /* libevent does not keep an event whose timeout of zero has come. */
    event_remove_timer(&peer->event);
    event_add(&peer->event, nullptr);
    if (!receive(peer)) {
        /* A reply that a close ends would pass for whole if it were cut here. */
        if (unsent(peer).length > 0)
            send(fd, unsent(peer).at, unsent(peer).length, 0);
        shutdown(fd, SHUT_RDWR);
        event_del(&peer->event);
        if (peer == &stage->client)
            event_base_loopbreak(stage->base);
        return;
    }
    stage->silences = 0;
    await_silence(stage);
    if (peer == &stage->client)
        peer->is_last |= has_finished(peer);
    else if (speaks_http2(received) && received->length > before)
        answer_streams(peer);
    else if (!speaks_http2(received) && !peer->is_last && unsent(peer).length == 0)
        answer_if_asked(peer);
    send_piece(peer);
}

static void open_peer(struct stage *stage, struct peer *peer, int fd, struct tape *tape)
{
    *peer = (struct peer){.stage = stage, .tape = tape};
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
    buffer_add(&transcript->client.sent, script->has_frames ? PREFACE : script->requests);
    if (script->has_frames) {
        add_frames(&stage.client, TEXT("400"), 1);
        add_frames(&stage.client, script->requests, 1);
    }
    evtimer_assign(&stage.quiet, stage.base, on_silence, &stage);
    on_peer(fd, 0, &stage.client);
    worker_run(worker);
    on_connection(place->service_socket, 0, &stage);
    event_del(&accepting);
    event_del(&stage.quiet);
    close_peer(&stage.client);
    for (size_t i = 0; i < stage.connections; i++)
        close_peer(&stage.service[i]);
}

void stage_play(const struct script *script, struct transcript *transcript)
{
    struct settings *settings = load_settings(script);
    struct configuration *configuration = must(configuration_new(settings, 0));
    configuration_resolve(configuration, the_place()->resolver);
    struct shared shared = {.metrics = metrics_new(1),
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
    REQUIRE(shared.clients.connections == 0 && shared.clients.more_streams == 0);
    REQUIRE(shared.sessions == 0);
    worker_free(worker);
    metrics_free(shared.metrics);
    upstream_states_free(&shared.upstreams);
}

static void tape_free(struct tape *tape)
{
    buffer_free(&tape->received);
    buffer_free(&tape->sent);
    VECTOR_FREE(&tape->replies);
}

void transcript_free(struct transcript *transcript)
{
    tape_free(&transcript->client);
    for (size_t i = 0; i < CONNECTIONS_MOST; i++)
        tape_free(&transcript->service[i]);
}
