#include "server/server.h"

#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/process.h"
#include "net/listen_socket.h"
#include "net/systemd.h"
#include "net/tls/memory.h"
#include "server/admin.h"
#include "server/control.h"
#include "server/control_name.h"
#include "server/drain.h"
#include "server/early_signals.h"
#include "server/readings.h"

static constexpr int EXIT_BAD_SETTINGS = 2;
static constexpr int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

/* Runs on the first worker's thread and loop. */
struct server {
    struct shared shared;
    struct updater updater;
    struct worker **workers;
    pthread_t *threads;
    struct admin *admin;
    struct event signals[COUNT_OF(SIGNALS)];
    struct control *control;
    struct drain drain;
    struct buffer address; /* that it listens on */
};

struct sockets {
    int *for_workers;
    int admin, control;
};

static bool is_stopping(const struct server *server)
{
    return server->drain.stage != STAGE_RUNNING;
}

static bool is_ready(void *owner)
{
    const struct server *server = owner;
    return !is_stopping(server) && !server->updater.has_ended_waiting;
}

static void on_reload_ended(void *owner, bool took_effect, struct text lines)
{
    struct server *server = owner;
    if (!is_stopping(server))
        systemd_notify("READY=1");
    control_finish(server->control, ORDER_RELOAD, took_effect ? EXIT_SUCCESS : EXIT_BAD_SETTINGS,
                   lines);
}

static void reload(struct server *server)
{
    systemd_notify("RELOADING=1");
    updater_reload(&server->updater);
}

static int obey(void *owner, enum order order)
{
    struct server *server = owner;
    if (is_stopping(server)) {
        message("it is already stopping");
        return order == ORDER_DRAIN ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (order == ORDER_RELOAD) {
        reload(server);
        return CONTROL_LATER;
    }
    message("moving clients off");
    updater_end_waiting(&server->updater);
    drain_move_off(&server->drain);
    return CONTROL_LATER;
}

static void on_moved_off(void *owner)
{
    control_finish(((struct server *)owner)->control, ORDER_DRAIN, EXIT_SUCCESS,
                   TEXT("retryd: no idle client is left\n"));
}

static void on_drained(void *owner)
{
    updater_stop(&((struct server *)owner)->updater);
}

static void begin_stopping(struct server *server)
{
    systemd_notify("STOPPING=1");
    control_stop(server->control);
    if (!server->shared.has_inherited_socket)
        listen_address_release(&server->updater.first->settings->listen.address);
    drain_to_stop(&server->drain, server->updater.current->routing.settings->listen.drain_timeout);
    message("draining");
}

static void on_signal(evutil_socket_t number, short, void *argument)
{
    struct server *server = argument;
    server->workers[0]->loop.now = clock_now();
    if (number == SIGHUP) {
        if (!is_stopping(server))
            reload(server);
    } else if (!is_stopping(server)) {
        begin_stopping(server);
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

static void take_control(struct server *server, const struct sockets *sockets)
{
    struct loop *loop = &server->workers[0]->loop;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        evsignal_assign(&server->signals[i], loop->base, SIGNALS[i], on_signal, server);
        event_add(&server->signals[i], nullptr);
    }
    early_signals_end();
    drain_open(&server->drain, loop, &server->shared, (struct waker){on_moved_off, server},
               (struct waker){on_drained, server});
    server->updater.handler = (struct reload_handler){on_reload_ended, server};
    server->control = control_new(loop, sockets->control, (struct control_handler){obey, server});
    if (sockets->admin >= 0)
        server->admin =
            admin_new(loop, sockets->admin, (struct admin_source){write_metrics, is_ready, server});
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
    drain_close(&server->drain);
    control_free(server->control);
    admin_free(server->admin);
    listen_address_release(&server->updater.first->settings->admin.address);
    /* A file may block for good, and exit would take OpenSSL away from the thread that reads it. */
    if (server->updater.loader.is_busy) {
        loader_abandon(&server->updater.loader);
        access_log_free(shared->log);
        _exit(EXIT_SUCCESS);
    }
    updater_close(&server->updater);
    for (int i = 0; i < shared->worker_count; i++)
        worker_free(server->workers[i]);
    access_log_free(shared->log);
    metrics_free(shared->metrics);
    upstream_states_free(&shared->upstreams);
    free(shared->inboxes);
    free(server->workers);
    free(server->threads);
}

static void serve(struct server *server)
{
    for (int i = 1; i < server->shared.worker_count; i++)
        must_start(process_start_thread(&server->threads[i], worker_run, server->workers[i]));
    message("listening on %.*s%s", (int)server->address.length, server->address.data,
            server->shared.has_inherited_socket ? ", from systemd" : "");
    systemd_notify("READY=1");
    worker_run(server->workers[0]);
    finish(server);
}

static bool open_listeners(struct server *server, const struct address *address, int *sockets)
{
    if (server->shared.has_inherited_socket)
        return listen_sockets_inherit(sockets, server->shared.worker_count, &server->address);
    buffer_add(&server->address, text_of(address->text));
    return listen_sockets_open(address, "listen.address", sockets, server->shared.worker_count);
}

static bool open_sockets(struct server *server, const struct settings_sources *sources,
                         const struct settings *settings, struct sockets *sockets)
{
    if (!open_listeners(server, &settings->listen.address, sockets->for_workers) ||
        (settings->admin.address.kind != ADDRESS_OFF &&
         !listen_sockets_open(&settings->admin.address, "admin.address", &sockets->admin, 1)))
        return false;
    sockets->control = control_listen(control_keys_of(sources, settings));
    return sockets->control >= 0;
}

int server_run(const struct settings_sources *sources)
{
    early_signals_begin();
    process_prepare();
    listener_install_allocator();
    tls_memory_install();
    struct configuration *first = configuration_new(settings_load(sources), 0);
    if (first == nullptr)
        return EXIT_BAD_SETTINGS;
    const struct settings *settings = first->settings;
    int count = settings->listen.workers > 0 ? settings->listen.workers : process_cpus();
    struct server server = {
        .shared = {.worker_count = count, .has_inherited_socket = systemd_socket_count() > 0}};
    struct sockets sockets = {.for_workers = must(calloc((size_t)count, sizeof(int))), .admin = -1};
    early_signals_hold_stop();
    bool listens = open_sockets(&server, sources, settings, &sockets);
    if (listens) {
        make_workers(&server, sources, first, sockets.for_workers);
        take_control(&server, &sockets);
        serve(&server);
    } else {
        configuration_release(first);
    }
    free(sockets.for_workers);
    buffer_free(&server.address);
    return listens ? EXIT_SUCCESS : EXIT_FAILURE;
}
