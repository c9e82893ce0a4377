#include "server/server.h"

#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/process.h"
#include "net/listen_socket.h"
#include "net/tls/memory.h"
#include "server/admin.h"
#include "server/readings.h"

static constexpr int EXIT_BAD_SETTINGS = 2;
static constexpr int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};
static constexpr duration DRAIN_CHECK = 5 * MILLISECOND;

/* Runs on the first worker's thread and loop. */
struct server {
    struct shared shared;
    struct updater updater;
    struct worker **workers;
    pthread_t *threads;
    struct admin *admin;
    struct event signals[COUNT_OF(SIGNALS)];
    struct timer drain_timer;
    instant drain_until; /* NEVER until a drain begins */
};

static void tell_workers(struct server *server, struct message message)
{
    for (int i = 0; i < server->shared.worker_count; i++)
        inbox_post(server->shared.inboxes[i], message);
}

static bool is_ready(void *owner)
{
    return ((struct server *)owner)->drain_until == NEVER;
}

static void check_drain(void *owner)
{
    struct server *server = owner;
    instant now = server->drain_timer.loop->now;
    bool has_stopped_accepting = server->shared.listeners == 0;
    if (has_stopped_accepting && (server->shared.sessions == 0 || now >= server->drain_until)) {
        updater_stop(&server->updater);
        tell_workers(server, (struct message){.kind = MESSAGE_STOP});
    } else {
        timer_wake_by(&server->drain_timer, now + DRAIN_CHECK);
    }
}

static void begin_drain(struct server *server)
{
    instant now = server->drain_timer.loop->now;
    server->drain_until =
        instant_after(now, server->updater.current->routing.settings->listen.drain_timeout);
    listen_address_release(&server->updater.first->settings->listen.address);
    tell_workers(server, (struct message){.kind = MESSAGE_DRAIN});
    timer_wake_by(&server->drain_timer, now);
    message("draining");
}

static void on_signal(evutil_socket_t number, short, void *argument)
{
    struct server *server = argument;
    server->drain_timer.loop->now = clock_now();
    if (number == SIGHUP) {
        if (is_ready(server))
            updater_reload(&server->updater);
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
    readings_write(&server->updater, server->workers, !is_ready(server), page);
}

/* Half a process is of no use, and there is nothing yet to undo. */
static void must_start(int error)
{
    if (error != 0) {
        message("cannot start a worker: %s", strerror(error));
        _exit(EXIT_FAILURE);
    }
}

static void make_workers(struct server *server, const struct settings_sources *sources,
                         struct configuration *first, const int *sockets)
{
    struct shared *shared = &server->shared;
    size_t count = (size_t)shared->worker_count;
    shared->gate = gate_new(first->settings->budget, first->settings->breaker,
                            random_from_system().state, clock_now());
    gate_want_news(shared->gate);
    shared->metrics = metrics_new(shared->worker_count);
    shared->log = access_log_new(STDOUT_FILENO);
    shared->inboxes = must(calloc(count, sizeof(struct inbox *)));
    server->workers = must(calloc(count, sizeof(struct worker *)));
    server->threads = must(calloc(count, sizeof(pthread_t)));
    for (int i = 0; i < shared->worker_count; i++) {
        server->workers[i] = worker_new(shared, i, sockets[i]);
        must_start(server->workers[i] != nullptr ? 0 : errno);
    }
    must_start(updater_open(&server->updater, sources, first, shared, &server->workers[0]->loop)
                   ? 0
                   : errno);
    for (size_t i = 0; i < count; i++)
        worker_take_snapshot(server->workers[i], snapshot_hold(server->updater.current));
}

static void take_control(struct server *server, int admin_socket)
{
    struct loop *loop = &server->workers[0]->loop;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        evsignal_assign(&server->signals[i], loop->base, SIGNALS[i], on_signal, server);
        event_add(&server->signals[i], nullptr);
    }
    timer_open(&server->drain_timer, loop, (struct waker){check_drain, server});
    if (admin_socket >= 0)
        server->admin =
            admin_new(loop, admin_socket, (struct admin_source){write_metrics, is_ready, server});
}

static void finish(struct server *server)
{
    struct shared *shared = &server->shared;
    /* Removing the handlers would let a late signal kill the process while it writes out its log.
     */
    process_block_signals(nullptr);
    for (int i = 1; i < shared->worker_count; i++)
        pthread_join(server->threads[i], nullptr);
    if (shared->cut > 0)
        message("drain_timeout ran out: cut %zu request%s", shared->cut,
                shared->cut == 1 ? "" : "s");
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        event_del(&server->signals[i]);
    timer_close(&server->drain_timer);
    admin_free(server->admin);
    listen_address_release(&server->updater.first->settings->admin.address);
    updater_close(&server->updater);
    for (int i = 0; i < shared->worker_count; i++)
        worker_free(server->workers[i]);
    access_log_free(shared->log);
    metrics_free(shared->metrics);
    gate_free(shared->gate);
    free(shared->inboxes);
    free(server->workers);
    free(server->threads);
}

static void serve(struct server *server)
{
    for (int i = 1; i < server->shared.worker_count; i++)
        must_start(process_start_thread(&server->threads[i], worker_run, server->workers[i]));
    message("listening on %s", server->updater.first->settings->listen.address.text);
    worker_run(server->workers[0]);
    finish(server);
}

int server_run(const struct settings_sources *sources)
{
    process_prepare();
    listener_install_allocator();
    tls_memory_install();
    struct configuration *first = configuration_new(settings_load(sources), 0);
    if (first == nullptr)
        return EXIT_BAD_SETTINGS;
    const struct settings *settings = first->settings;
    int count = settings->listen.workers > 0 ? settings->listen.workers : process_cpus();
    struct server server = {.shared.worker_count = count, .drain_until = NEVER};
    int *sockets = must(calloc((size_t)count, sizeof *sockets));
    int admin_socket = -1;
    bool listens =
        listen_sockets_open(&settings->listen.address, "listen.address", sockets, count) &&
        (settings->admin.address.kind == ADDRESS_OFF ||
         listen_sockets_open(&settings->admin.address, "admin.address", &admin_socket, 1));
    if (listens) {
        make_workers(&server, sources, first, sockets);
        take_control(&server, admin_socket);
        serve(&server);
    } else {
        configuration_release(first);
    }
    free(sockets);
    return listens ? EXIT_SUCCESS : EXIT_FAILURE;
}
