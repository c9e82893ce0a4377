#include "server/worker.h"

#include "base/memory.h"
#include "proxy/exchange.h"
#include "report/breaker_log.h"

static void deliver_wake(struct worker *worker, uint64_t ticket)
{
    struct inbox *inbox = worker->shared->inboxes[ticket_worker(ticket)];
    if (inbox == &worker->inbox)
        ticket_wake(&worker->proxy.tickets, ticket);
    else
        inbox_post(inbox, (struct message){.kind = MESSAGE_WAKE, .ticket = ticket});
}

/* Whichever worker's timer comes first does the gate's work for all. */
static void on_gate_due(void *owner)
{
    struct worker *worker = owner;
    struct gate *gate = worker->shared->gate;
    for (struct gate_step step; (step = gate_next(gate, worker->loop.now)).action != GATE_SLEEP;) {
        if (step.action == GATE_WAKE)
            deliver_wake(worker, step.ticket);
        else if (step.action == GATE_PROBE)
            probe_start(&worker->probes, &worker->proxy, gate, step.endpoint);
        else
            breaker_log_write(&step);
    }
    proxy_watch_gate(&worker->proxy, gate);
}

void worker_take_snapshot(struct worker *worker, struct snapshot *snapshot)
{
    struct proxy *proxy = &worker->proxy;
    struct view *old = proxy->view;
    proxy->view = view_new(&proxy->views, &snapshot->routing);
    worker->sessions.context.limits = &snapshot->routing.settings->limits;
    worker->sessions.context.allows_http2 = snapshot->routing.settings->listen.http2;
    worker->sessions.tls = snapshot->configuration->client_tls;
    if (old != nullptr)
        view_release(old);
    /* Those that wait follow it. */
    for (size_t ticket = 0; ticket < proxy->tickets.slots.count; ticket++)
        ticket_wake(&proxy->tickets, ticket);
    proxy_watch_gate(proxy, worker->shared->gate);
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
    case MESSAGE_DRAIN:
        worker->sessions.context.is_draining = true;
        worker->sessions.context.drain_began = worker->loop.now;
        listener_stop(worker->listener);
        sessions_wake(&worker->sessions);
        break;
    default:
        event_base_loopbreak(worker->loop.base);
    }
}

static void on_starved(void *owner, const void *key)
{
    const struct shared *shared = ((struct worker *)owner)->shared;
    for (int i = 0; i < shared->worker_count; i++)
        inbox_post(shared->inboxes[i], (struct message){.kind = MESSAGE_YIELD, .key = key});
}

static void on_accepted(void *owner, struct accepted accepted)
{
    session_start(&((struct worker *)owner)->sessions, accepted);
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
                  .tickets.worker = (uint32_t)index}};
    if (!loop_open(loop, &shared->quota, shared->worker_count) ||
        !inbox_open(&worker->inbox, loop, on_message, worker)) {
        free(worker);
        return nullptr;
    }
    timer_open(&worker->proxy.gate_timer, loop, (struct waker){on_gate_due, worker});
    shared->inboxes[index] = &worker->inbox;
    shared->listeners++;
    return worker;
}

void *worker_run(void *owner)
{
    struct worker *worker = owner;
    worker->listener = listener_new(
        &worker->loop, worker->socket,
        (struct listener_events){on_accepted, on_accept_paused, on_accept_stopped, worker});
    event_base_dispatch(worker->loop.base);
    worker->shared->cut += sessions_cut(&worker->sessions);
    probes_cancel(&worker->probes);
    listener_free(worker->listener);
    view_release(worker->proxy.view);
    return nullptr;
}

void worker_free(struct worker *worker)
{
    VECTOR_FREE(&worker->proxy.tickets.slots);
    timer_close(&worker->proxy.gate_timer);
    inbox_close(&worker->inbox);
    loop_close(&worker->loop);
    free(worker);
}
