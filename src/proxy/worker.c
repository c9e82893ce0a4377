#include "proxy/worker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/probes.h"
#include "proxy/session.h"

static constexpr duration TIDY_AFTER = 2 * SECOND;

void worker_add_session(struct worker *worker, int fd, struct session *session)
{
    size_t room = worker->session_room;
    if ((size_t)fd >= room) {
        worker->session_room = 2 * (size_t)fd;
        worker->sessions =
            must(reallocarray(worker->sessions, worker->session_room, sizeof(void *)));
        memset(worker->sessions + room, 0, (worker->session_room - room) * sizeof(void *));
    }
    worker->sessions[fd] = session;
    worker->commons->sessions++;
}

void worker_remove_session(struct worker *worker, int fd)
{
    worker->sessions[fd] = nullptr;
    worker->commons->sessions--;
}

static void wake_client(struct worker *worker, size_t fd)
{
    if (fd < worker->session_room && worker->sessions[fd] != nullptr)
        session_advance(worker->sessions[fd]);
}

void worker_follow_up(struct worker *worker)
{
    timer_wake_by(&worker->gate_timer, gate_due(worker->commons->gate));
    timer_wake_by(&worker->tidy_timer, worker->loop.now + TIDY_AFTER);
}

static void deliver_wake(struct worker *worker, uint64_t ticket)
{
    struct worker *owner = worker->commons->workers[ticket >> 32];
    int fd = (int)(uint32_t)ticket;
    if (owner == worker)
        wake_client(worker, (size_t)fd);
    else
        inbox_post(&owner->inbox, (struct letter){.kind = LETTER_WAKE, .client_fd = fd});
}

/* Whichever worker's timer comes first does the gate's work for all. */
static void on_gate_due(void *owner)
{
    struct worker *worker = owner;
    for (;;) {
        struct gate_step step = gate_next(worker->commons->gate, worker->loop.now);
        if (step.action == GATE_SLEEP) {
            timer_wake_by(&worker->gate_timer, step.at);
            return;
        }
        if (step.action == GATE_WAKE)
            deliver_wake(worker, step.ticket);
        else
            probe_start(worker, step.endpoint);
    }
}

static void on_tidy_due(void *owner)
{
    loop_tidy(&((struct worker *)owner)->loop);
    memory_give_back();
}

static void take_generation(struct worker *worker, struct generation *generation)
{
    struct lease *old = worker->lease;
    worker->lease =
        lease_new(&worker->leases, generation, &worker->loop, worker->resolver, worker->commons);
    if (old != nullptr)
        lease_release(old);
}

static void begin_draining(struct worker *worker)
{
    worker->draining = true;
    listener_stop(worker->listener);
    for (size_t fd = 0; fd < worker->session_room; fd++)
        wake_client(worker, fd);
}

static void on_letter(void *owner, const struct letter *letter)
{
    struct worker *worker = owner;
    worker->loop.now = clock_now();
    switch (letter->kind) {
    case LETTER_WAKE:
        wake_client(worker, (size_t)letter->client_fd);
        break;
    case LETTER_RELOAD:
        take_generation(worker, letter->generation);
        worker_follow_up(worker);
        break;
    case LETTER_DRAIN:
        begin_draining(worker);
        break;
    case LETTER_STOP:
        event_base_loopbreak(worker->loop.base);
        break;
    }
}

static void on_accepted(void *owner, struct client client)
{
    session_start(owner, client);
}

/* Idle connections to the service are the descriptors that can be spared. */
static void on_accept_paused(void *owner)
{
    struct worker *worker = owner;
    worker->commons->accept_pauses++;
    for (size_t i = 0; i < worker->lease->settings->upstream.url.count; i++)
        pool_close_idle(&worker->lease->destinations[i].leased->pool);
}

static void on_accept_stopped(void *owner)
{
    ((struct worker *)owner)->commons->listeners--;
}

struct worker *worker_new(struct commons *commons, int index, int socket,
                          struct generation *generation)
{
    struct worker *worker = must(malloc(sizeof *worker));
    *worker = (struct worker){
        .commons = commons, .index = index, .socket = socket, .random = random_from_system()};
    if (!loop_open(&worker->loop) ||
        !inbox_open(&worker->inbox, &worker->loop, on_letter, worker)) {
        free(worker);
        return nullptr;
    }
    timer_open(&worker->gate_timer, &worker->loop, (struct waker){on_gate_due, worker});
    timer_open(&worker->tidy_timer, &worker->loop, (struct waker){on_tidy_due, worker});
    worker->resolver = resolver_new(worker->loop.base);
    take_generation(worker, generation);
    commons->listeners++;
    return worker;
}

void *worker_run(void *owner)
{
    struct worker *worker = owner;
    worker->listener = listener_new(
        &worker->loop, worker->socket,
        (struct listener_events){on_accepted, on_accept_paused, on_accept_stopped, worker});
    event_base_dispatch(worker->loop.base);
    for (size_t fd = 0; fd < worker->session_room; fd++)
        if (worker->sessions[fd] != nullptr && session_cut(worker->sessions[fd]))
            worker->commons->cut++;
    probes_cancel(worker);
    listener_free(worker->listener);
    return nullptr;
}

void worker_free(struct worker *worker)
{
    lease_release(worker->lease);
    resolver_free(worker->resolver);
    timer_close(&worker->gate_timer);
    timer_close(&worker->tidy_timer);
    inbox_close(&worker->inbox);
    loop_close(&worker->loop);
    free(worker->sessions);
    free(worker);
}
