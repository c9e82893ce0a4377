#include "server/worker.h"

#include "base/memory.h"
#include "net/acceptor.h"
#include "net/tcp.h"
#include "proxy/exchange.h"
#include "report/breaker_log.h"

/* By then the idle clients have had their grace, and been closed. */
static constexpr duration IDLE_CLIENTS_GONE = 2 * DRAIN_GRACE;
static constexpr duration STAND_IN_CHECK = 5 * MILLISECOND;

static void deliver_wake(struct worker *worker, uint64_t ticket)
{
    struct inbox *inbox = worker->shared->inboxes[ticket_worker(ticket)];
    if (inbox == &worker->inbox)
        ticket_wake(&worker->proxy.tickets, ticket);
    else
        inbox_post(inbox, (struct message){.kind = MESSAGE_WAKE, .ticket = ticket});
}

/* Whichever worker's timer comes first does the gate's work for all. */
static void on_gate_due(void *owner, struct upstream_state *upstream)
{
    struct worker *worker = owner;
    struct gate *gate = upstream->gate;
    for (struct gate_step step; (step = gate_next(gate, worker->loop.now)).action != GATE_SLEEP;) {
        if (step.action == GATE_WAKE)
            deliver_wake(worker, step.ticket);
        else if (step.action == GATE_PROBE)
            probe_start(&worker->probes, &worker->proxy, upstream, step.endpoint);
        else
            breaker_log_write(&step, upstream_log_name(upstream));
    }
    proxy_watch_gate(&worker->proxy, upstream);
}

/* An upstream that a reload has removed may still have requests, under an older view. */
static void watch_gates(struct proxy *proxy)
{
    for (struct view *view = LIST_FIRST(&proxy->views.all); view != nullptr;
         view = LIST_NEXT(view, link))
        for (size_t i = 0; i < view->routing->upstream_count; i++)
            if (view->routing->upstreams[i].state != nullptr)
                proxy_watch_gate(proxy, view->routing->upstreams[i].state);
}

static void configure_sessions(struct sessions *sessions, const struct snapshot *snapshot)
{
    sessions->context.limits = &snapshot->routing.settings->limits;
    sessions->context.allows_http2 = snapshot->routing.settings->listen.http2;
    sessions->tls = snapshot->configuration->credentials.items[LISTENER_CREDENTIALS].context;
}

void worker_take_snapshot(struct worker *worker, struct snapshot *snapshot)
{
    struct proxy *proxy = &worker->proxy;
    struct view *old = proxy->view;
    proxy->view = view_new(&proxy->views, &snapshot->routing);
    configure_sessions(&worker->sessions, snapshot);
    configure_sessions(&worker->latecomers, snapshot);
    if (old != nullptr)
        view_release(old);
    /* Those that wait follow it. */
    for (size_t ticket = 0; ticket < proxy->tickets.slots.count; ticket++)
        ticket_wake(&proxy->tickets, ticket);
    watch_gates(proxy);
}

static void begin_draining(struct sessions *sessions)
{
    sessions->context.is_draining = true;
    sessions->context.drain_began = sessions->loop->now;
    sessions_wake(sessions);
}

static void on_moved_off(void *owner)
{
    ((struct worker *)owner)->shared->moving_off--;
}

static void check_stand_in(void *owner)
{
    struct worker *worker = owner;
    if (LIST_EMPTY(&worker->sessions.all))
        worker->shared->standing_in--;
    else
        timer_wake_by(&worker->stand_in_timer, worker->loop.now + STAND_IN_CHECK);
}

/* Most drains are over within the pause, and a latecomer could only make them longer. */
static void stand_in(struct worker *worker)
{
    acceptor_pause(worker->socket, worker->loop.now + IDLE_CLIENTS_GONE);
    begin_draining(&worker->sessions);
    begin_draining(&worker->latecomers);
    worker->arrivals = &worker->latecomers;
    check_stand_in(worker);
}

static void stop_accepting(struct worker *worker)
{
    if (worker->arrivals == &worker->latecomers) {
        /* What is in the queue belongs to the next process. */
        acceptor_pause(worker->socket, NEVER);
        worker->shared->cut += sessions_cut(&worker->sessions);
    } else {
        begin_draining(&worker->sessions);
    }
    listener_stop(worker->listener);
}

static void on_message(void *owner, const struct message *message)
{
    struct worker *worker = owner;
    switch (message->kind) {
    case MESSAGE_WAKE:
        ticket_wake(&worker->proxy.tickets, message->ticket);
        break;
    case MESSAGE_YIELD:
        views_yield(&worker->proxy.views, message->key);
        break;
    case MESSAGE_SNAPSHOT:
        worker_take_snapshot(worker, message->snapshot);
        loop_note_work(&worker->loop);
        break;
    case MESSAGE_MOVE_OFF:
        begin_draining(&worker->sessions);
        watch_gates(&worker->proxy);
        timer_wake_by(&worker->move_off_timer, worker->loop.now + IDLE_CLIENTS_GONE);
        break;
    case MESSAGE_STAND_IN:
        stand_in(worker);
        break;
    case MESSAGE_STOP_ACCEPTING:
        stop_accepting(worker);
        break;
    default:
        event_base_loopbreak(worker->loop.base);
    }
}

static void on_starved(void *owner, const void *key)
{
    const struct shared *shared = ((struct worker *)owner)->shared;
    inbox_post_all(shared->inboxes, shared->worker_count,
                   (struct message){.kind = MESSAGE_YIELD, .key = key});
}

static void on_accepted(void *owner, struct accepted accepted)
{
    struct worker *worker = owner;
    /* The first ones connected before the listener had the options to pass on. */
    if (worker->shared->has_inherited_socket && worker->loop.now < worker->started + SECOND)
        tcp_prepare(accepted.fd);
    session_start(worker->arrivals, accepted);
}

/* Idle connections to the service are the descriptors that can be spared. */
static void on_accept_paused(void *owner)
{
    struct worker *worker = owner;
    worker->shared->accept_pauses++;
    views_close_idle(&worker->proxy.views);
}

static void on_accept_stopped(void *owner)
{
    ((struct worker *)owner)->shared->listeners--;
}

struct worker *worker_new(struct shared *shared, int index, int socket)
{
    struct worker *worker = must(malloc(sizeof *worker));
    struct loop *loop = &worker->loop;
    *worker = (struct worker){
        .shared = shared,
        .socket = socket,
        .sessions = {.loop = loop,
                     .shared = shared,
                     .context = {.handler = &EXCHANGE_HANDLER,
                                 .owner = &worker->proxy,
                                 .counts = &shared->clients}},
        .proxy = {.loop = loop,
                  .random = random_from_system(),
                  .log = shared->log,
                  .views.pool_context = {.loop = loop, .on_starved = on_starved, .owner = worker},
                  .gates = {.loop = loop, .on_due = on_gate_due, .owner = worker},
                  .tickets.worker = (uint32_t)index}};
    if (!loop_open(loop, &shared->quota, shared->worker_count) ||
        !inbox_open(&worker->inbox, loop, on_message, worker)) {
        free(worker);
        return nullptr;
    }
    timer_open(&worker->move_off_timer, loop, (struct waker){on_moved_off, worker});
    timer_open(&worker->stand_in_timer, loop, (struct waker){check_stand_in, worker});
    worker->latecomers = worker->sessions;
    worker->arrivals = &worker->sessions;
    shared->inboxes[index] = &worker->inbox;
    shared->listeners++;
    return worker;
}

void *worker_run(void *owner)
{
    struct worker *worker = owner;
    worker->started = clock_now();
    worker->listener = listener_new(
        &worker->loop, worker->socket,
        (struct listener_events){on_accepted, on_accept_paused, on_accept_stopped, worker});
    loop_run(&worker->loop);
    worker->shared->cut += sessions_cut(&worker->sessions) + sessions_cut(&worker->latecomers);
    probes_cancel(&worker->probes);
    listener_free(worker->listener);
    view_release(worker->proxy.view);
    return nullptr;
}

void worker_free(struct worker *worker)
{
    VECTOR_FREE(&worker->proxy.tickets.slots);
    gate_watches_close(&worker->proxy.gates);
    timer_close(&worker->move_off_timer);
    timer_close(&worker->stand_in_timer);
    inbox_close(&worker->inbox);
    loop_close(&worker->loop);
    free(worker);
}
