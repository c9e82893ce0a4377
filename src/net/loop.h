/* One thread's event loop, its timers and tasks, and the working space that its connections share.
 */
#ifndef RETRYD_NET_LOOP_H
#define RETRYD_NET_LOOP_H

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "base/bins.h"
#include "base/clock.h"
#include "base/freelist.h"
#include "base/quota.h"
#include "http/fields.h"
#include "net/accept_queue.h"
#include "net/moderation.h"

constexpr size_t BLOCK_SIZE = 256 * 1024;
constexpr size_t SPARE_BLOCKS = 4;
constexpr size_t PIPE_SIZE = 1024 * 1024;

/* Whom to tell that something happened. It may free whatever told it. */
struct waker {
    void (*wake)(void *owner);
    void *owner;
};

/* Wakes its owner no later than asked, and maybe sooner. An earlier time stays armed, so a steady
 * flow of requests costs no timer operations. */
struct timer {
    struct event event;
    struct loop *loop;
    struct waker waker;
    instant armed;
};

/* Wakes its owner later in this turn of the loop, after the events that are already due. */
struct task {
    struct waker waker;
    bool is_scheduled;
    TAILQ_ENTRY(task) link;
};

/* What splice moves bytes through. */
struct pipe {
    int out, in;
};

struct loop {
    struct event_base *base;
    instant now; /* read once for each callback */
    struct quota_share quota;
    int loop_count; /* in the process; they divide the memory that may lie spare */
    TAILQ_HEAD(, task) tasks;
    struct event run_tasks;
    struct timer tidy_timer;
    struct moderation moderation;
    struct accept_probe accept_probe;
    int stand_in; /* no socket; to be copied over one that must go while its number stays taken */

    /* Reads land in a borrowed block, so that a connection at rest needs no buffer. */
    char *spare_blocks[SPARE_BLOCKS];
    size_t spare_block_count;
    struct freelist freelist;
    struct bins bins;
    struct pipe spare_pipe;
    bool has_spare_pipe;
    int pipes_lent;
    size_t queued;        /* bytes that wait in this loop's connections for slow readers */
    struct fields fields; /* of the head being parsed */
    struct buffer head;   /* being written */
    struct bio_method_st *tls_method;
};

/* False, with errno, if descriptors have run out. */
[[nodiscard]] bool loop_open(struct loop *loop, struct quota *quota, int loop_count);
void loop_close(struct loop *loop);

/* Until event_base_loopbreak. */
void loop_run(struct loop *loop);

char *loop_borrow_block(struct loop *loop);
void loop_return_block(struct loop *loop, char *block);

/* Whether a pipe can be borrowed now. There are only a few, since each takes two descriptors. */
bool loop_has_pipe(struct loop *loop);
struct pipe loop_borrow_pipe(struct loop *loop);
void loop_return_pipe(struct loop *loop, struct pipe pipe, bool is_empty);

/* How much to move towards a peer in one step. What a slow reader leaves of it stays in memory. */
size_t loop_step_size(const struct loop *loop);

void timer_open(struct timer *timer, struct loop *loop, struct waker waker);
void timer_close(struct timer *timer);
void timer_arm(struct timer *timer, instant at);

static inline void timer_wake_by(struct timer *timer, instant at)
{
    if (at < timer->armed)
        timer_arm(timer, at);
}

/* Returns whether that time is still to come. If so, the timer is armed for it. */
static inline bool timer_wait_until(struct timer *timer, instant at)
{
    if (timer->loop->now >= at)
        return false;
    timer_wake_by(timer, at);
    return true;
}

/* Tasks run in the order in which they were scheduled. Scheduling one twice runs it once. */
void task_schedule(struct loop *loop, struct task *task);
void task_cancel(struct loop *loop, struct task *task);

/* After any work: the memory that it has freed will go back to the system. */
static inline void loop_note_work(struct loop *loop)
{
    timer_wake_by(&loop->tidy_timer, loop->now + 2 * SECOND);
}

#endif
