/* systemd starts the next process only once this one has gone, and new clients wait in its socket
 * meanwhile. So while a long request keeps this process alive, it stands in for the next and serves
 * them itself, as latecomers. They then wait only for the last latecomer. */
#include "server/drain.h"

static constexpr duration CHECK_GAP = 5 * MILLISECOND;

static void tell_workers(const struct drain *drain, struct message message)
{
    inbox_post_all(drain->shared->inboxes, drain->shared->worker_count, message);
}

static void begin_finishing(struct drain *drain)
{
    drain->stage = STAGE_FINISHING;
    drain->until = instant_after(drain->timer.loop->now, drain->timeout);
    tell_workers(drain, (struct message){.kind = MESSAGE_STOP_ACCEPTING});
}

static void check(void *owner)
{
    struct drain *drain = owner;
    const struct shared *shared = drain->shared;
    instant now = drain->timer.loop->now;
    if (drain->stage == STAGE_STANDING_IN && (shared->standing_in == 0 || now >= drain->until))
        begin_finishing(drain);
    bool has_ended = drain->stage == STAGE_FINISHING && shared->listeners == 0 &&
                     (shared->sessions == 0 || now >= drain->until);
    if (drain->is_moving_off && (shared->moving_off == 0 || has_ended)) {
        drain->is_moving_off = false;
        drain->moved_off.wake(drain->moved_off.owner);
    }
    if (has_ended) {
        drain->ended.wake(drain->ended.owner);
        tell_workers(drain, (struct message){.kind = MESSAGE_STOP});
    } else if (drain->is_moving_off || drain->stage != STAGE_RUNNING) {
        timer_wake_by(&drain->timer, now + CHECK_GAP);
    }
}

void drain_open(struct drain *drain, struct loop *loop, struct shared *shared,
                struct waker moved_off, struct waker ended)
{
    *drain = (struct drain){.shared = shared, .moved_off = moved_off, .ended = ended};
    timer_open(&drain->timer, loop, (struct waker){check, drain});
}

void drain_close(struct drain *drain)
{
    timer_close(&drain->timer);
}

void drain_move_off(struct drain *drain)
{
    if (drain->is_moving_off)
        return;
    drain->is_moving_off = true;
    drain->shared->moving_off = (size_t)drain->shared->worker_count;
    tell_workers(drain, (struct message){.kind = MESSAGE_MOVE_OFF});
    timer_wake_by(&drain->timer, drain->timer.loop->now);
}

void drain_to_stop(struct drain *drain, duration timeout)
{
    struct shared *shared = drain->shared;
    instant now = drain->timer.loop->now;
    drain->timeout = timeout;
    if (shared->has_inherited_socket) {
        drain->stage = STAGE_STANDING_IN;
        drain->until = instant_after(now, timeout);
        shared->standing_in = (size_t)shared->worker_count;
        tell_workers(drain, (struct message){.kind = MESSAGE_STAND_IN});
    } else {
        begin_finishing(drain);
    }
    timer_wake_by(&drain->timer, now);
}
