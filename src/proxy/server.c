#include "proxy/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/process.h"
#include "net/admin.h"
#include "net/library_memory.h"
#include "net/listen_socket.h"
#include "proxy/worker.h"

static constexpr int EXIT_BAD_SETTINGS = 2;
static constexpr int SIGNAL_COUNT = 3;

static constexpr duration DRAIN_CHECK = 5 * MILLISECOND;

/* Runs on the first worker's thread and loop. */
struct server {
    const struct settings_sources *sources;
    struct commons commons;
    struct generation *first; /* its addresses and workers hold until a restart */
    struct generation *current;
    pthread_t *threads;
    struct admin *admin;
    struct event signals[SIGNAL_COUNT];
    struct timer drain_timer;
    instant drain_until; /* NEVER until a drain begins */
    uint64_t reloads, failed_reloads;
};

static struct settings *load(const struct settings_sources *sources,
                             struct certificates *certificates)
{
    struct settings *settings = settings_load(sources);
    if (settings == nullptr || certificates_load(certificates, settings))
        return settings;
    settings_free(settings);
    return nullptr;
}

bool server_check(const struct settings *settings)
{
    struct certificates certificates;
    if (!certificates_load(&certificates, settings))
        return false;
    certificates_free(&certificates);
    return true;
}

static void tell_workers(struct server *server, struct letter letter)
{
    for (int i = 0; i < server->commons.worker_count; i++) {
        if (letter.generation != nullptr)
            generation_hold(letter.generation);
        inbox_post(&server->commons.workers[i]->inbox, letter);
    }
}

static bool is_ready(void *owner)
{
    return ((struct server *)owner)->drain_until == NEVER;
}

static void reload(struct server *server)
{
    struct certificates certificates;
    struct settings *settings = load(server->sources, &certificates);
    if (settings == nullptr) {
        server->failed_reloads++;
        message("reload failed: the old settings stay in force");
        return;
    }
    settings_name_restarts(server->first->settings, settings);
    gate_configure(server->commons.gate, settings->budget, settings->breaker, clock_now());
    generation_release(server->current);
    server->current = generation_new(settings, certificates, &server->commons, ++server->reloads);
    tell_workers(server, (struct letter){.kind = LETTER_RELOAD, .generation = server->current});
    message("reloaded the settings");
}

static void check_drain(void *owner)
{
    struct server *server = owner;
    instant now = server->drain_timer.loop->now;
    bool has_stopped_accepting = server->commons.listeners == 0;
    if (has_stopped_accepting && (server->commons.sessions == 0 || now >= server->drain_until))
        tell_workers(server, (struct letter){.kind = LETTER_STOP});
    else
        timer_wake_by(&server->drain_timer, now + DRAIN_CHECK);
}

static void begin_drain(struct server *server)
{
    instant now = server->drain_timer.loop->now = clock_now();
    server->drain_until = instant_after(now, server->current->settings->listen.drain_timeout);
    listen_address_release(&server->first->settings->listen.address);
    tell_workers(server, (struct letter){.kind = LETTER_DRAIN});
    timer_wake_by(&server->drain_timer, now);
    message("draining");
}

static void on_signal(evutil_socket_t number, short, void *argument)
{
    struct server *server = argument;
    if (number == SIGHUP) {
        if (is_ready(server))
            reload(server);
    } else if (is_ready(server)) {
        begin_drain(server);
    } else {
        message("second signal: exiting at once");
        _exit(EXIT_SUCCESS);
    }
}

static void write_metrics(void *owner, struct buffer *page)
{
    struct server *server = owner;
    struct commons *commons = &server->commons;
    const struct endpoint_list *urls = &server->current->settings->upstream.url;
    instant now = clock_now();
    struct endpoint_reading endpoints[ENDPOINTS_MAX];
    for (size_t i = 0; i < urls->count; i++)
        endpoints[i] = (struct endpoint_reading){
            urls->items[i].address.text,
            gate_breaker_state(commons->gate, server->current->breakers[i], now)};
    struct readings readings = {.tokens_left = gate_tokens_left(commons->gate, now),
                                .endpoints = endpoints,
                                .endpoint_count = urls->count,
                                .waiting = gate_waiting(commons->gate),
                                .client_connections = commons->clients,
                                .upstream_connections = commons->upstreams,
                                .bytes_held = commons->bytes_held,
                                .log_lines_dropped = access_log_dropped(commons->log),
                                .reloads = server->reloads,
                                .failed_reloads = server->failed_reloads,
                                .accept_pauses = commons->accept_pauses,
                                .draining = !is_ready(server)};
    metrics_write(commons->metrics, &readings, page);
}

/* Half a process is of no use, and there is nothing yet to undo. */
static void must_start(bool started, int error)
{
    if (!started) {
        message("cannot start a worker: %s", strerror(error));
        _exit(EXIT_FAILURE);
    }
}

static void make_workers(struct server *server, const int *sockets)
{
    struct commons *commons = &server->commons;
    commons->workers = must(calloc((size_t)commons->worker_count, sizeof(void *)));
    for (int i = 0; i < commons->worker_count; i++) {
        commons->workers[i] = worker_new(commons, i, sockets[i], generation_hold(server->current));
        must_start(commons->workers[i] != nullptr, errno);
    }
}

static void start_threads(struct server *server)
{
    server->threads = must(calloc((size_t)server->commons.worker_count, sizeof(pthread_t)));
    for (int i = 1; i < server->commons.worker_count; i++) {
        int error =
            process_start_thread(&server->threads[i], worker_run, server->commons.workers[i]);
        must_start(error == 0, error);
    }
}

static void take_control(struct server *server, int admin_socket)
{
    static const int numbers[SIGNAL_COUNT] = {SIGTERM, SIGINT, SIGHUP};
    struct loop *loop = &server->commons.workers[0]->loop;
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        evsignal_assign(&server->signals[i], loop->base, numbers[i], on_signal, server);
        event_add(&server->signals[i], nullptr);
    }
    timer_open(&server->drain_timer, loop, (struct waker){check_drain, server});
    if (admin_socket >= 0)
        server->admin = admin_new(loop->base, admin_socket,
                                  (struct admin_source){write_metrics, is_ready, server});
}

static void finish(struct server *server)
{
    struct commons *commons = &server->commons;
    /* Removing the handlers lets a late signal kill the process while it writes out its log. */
    process_block_signals(nullptr);
    for (int i = 1; i < commons->worker_count; i++)
        pthread_join(server->threads[i], nullptr);
    if (commons->cut > 0)
        message("drain_timeout ran out: cut %zu request%s", commons->cut,
                commons->cut == 1 ? "" : "s");
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        event_del(&server->signals[i]);
    timer_close(&server->drain_timer);
    if (server->admin != nullptr)
        admin_free(server->admin);
    listen_address_release(&server->first->settings->admin.address);
    for (int i = 0; i < commons->worker_count; i++)
        worker_free(commons->workers[i]);
    free(commons->workers);
    free(server->threads);
}

static int serve(struct server *server)
{
    const struct settings *settings = server->first->settings;
    int count = server->commons.worker_count;
    int *sockets = must(calloc((size_t)count, sizeof *sockets));
    int admin_socket = -1;
    bool listens =
        listen_sockets_open(&settings->listen.address, "listen.address", sockets, count) &&
        (settings->admin.address.kind == ADDRESS_OFF ||
         listen_sockets_open(&settings->admin.address, "admin.address", &admin_socket, 1));
    if (listens)
        make_workers(server, sockets);
    free(sockets);
    if (!listens)
        return EXIT_FAILURE;
    take_control(server, admin_socket);
    start_threads(server);
    message("listening on %s", settings->listen.address.text);
    worker_run(server->commons.workers[0]);
    finish(server);
    return EXIT_SUCCESS;
}

int server_run(const struct settings_sources *sources)
{
    process_prepare();
    library_memory_install();
    struct certificates certificates;
    struct settings *settings = load(sources, &certificates);
    if (settings == nullptr)
        return EXIT_BAD_SETTINGS;
    struct server server = {.sources = sources, .drain_until = NEVER};
    struct commons *commons = &server.commons;
    commons->worker_count =
        settings->listen.workers > 0 ? settings->listen.workers : process_cpus();
    commons->gate =
        gate_new(settings->budget, settings->breaker, random_from_system().state, clock_now());
    commons->metrics = metrics_new(commons->worker_count);
    commons->log = access_log_new(STDOUT_FILENO);
    server.first = generation_new(settings, certificates, commons, 0);
    server.current = generation_hold(server.first);
    int status = serve(&server);
    generation_release(server.current);
    generation_release(server.first);
    access_log_free(commons->log);
    metrics_free(commons->metrics);
    gate_free(commons->gate);
    return status;
}
