/* One thread's event loop, its timers, and the working space that its connections share. */
#ifndef RETRYD_NET_LOOP_H
#define RETRYD_NET_LOOP_H

#include <event2/event.h>
#include <event2/event_struct.h>

#include "base/clock.h"
#include "base/freelist.h"
#include "http/fields.h"

constexpr size_t BLOCK_SIZE = 256 * 1024;
constexpr int SPARE_BLOCKS = 4;
constexpr size_t PIPE_SIZE = 1024 * 1024;

/* What splice moves bytes through. */
struct pipe {
    int out, in;
};

struct loop {
    struct event_base *base;
    instant now; /* read once for each callback */
    /* Reads land in a borrowed block, so that a connection at rest needs no buffer. */
    char *spare_blocks[SPARE_BLOCKS];
    size_t spare_block_count;
    struct freelist freelist;
    struct pipe spare_pipe;
    bool has_spare_pipe;
    int pipes_lent;
    size_t queued;        /* bytes that wait in this loop's streams for slow readers */
    struct fields fields; /* of the head being parsed */
    struct buffer head;   /* being written */
    struct bio_method_st *tls_method;
};

/* False, with errno, if descriptors have run out. */
[[nodiscard]] bool loop_open(struct loop *loop);
void loop_close(struct loop *loop);

char *loop_borrow_block(struct loop *loop);
void loop_return_block(struct loop *loop, char *block);

/* Whether a pipe can be borrowed now. There are only a few, since each takes two descriptors. */
bool loop_has_pipe(struct loop *loop);
struct pipe loop_borrow_pipe(struct loop *loop);
void loop_return_pipe(struct loop *loop, struct pipe pipe, bool is_empty);

/* Frees the working space, which comes back when it is needed. */
void loop_tidy(struct loop *loop);

/* Whom to tell that something happened. It may free whatever told it. */
struct waker {
    void (*wake)(void *owner);
    void *owner;
};

/* Wakes its owner no later than asked, and maybe sooner. Leaving an earlier time armed is what
 * makes a steady flow of requests cost no timer operations. */
struct timer {
    struct event event;
    struct loop *loop;
    struct waker waker;
    instant armed;
};

void timer_open(struct timer *timer, struct loop *loop, struct waker waker);
void timer_close(struct timer *timer);
void timer_arm(struct timer *timer, instant at);

static inline void timer_wake_by(struct timer *timer, instant at)
{
    if (at < timer->armed)
        timer_arm(timer, at);
}

#endif
