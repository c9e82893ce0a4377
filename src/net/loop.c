#include "net/loop.h"

#include <fcntl.h>
#include <openssl/bio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

static constexpr int PIPES_MOST = 8;

bool loop_open(struct loop *loop)
{
    *loop = (struct loop){.now = clock_now()};
    if (!loop_has_pipe(loop))
        return false;
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_require_features(config, EV_FEATURE_ET);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    return loop->base != nullptr;
}

static void close_pipe(struct pipe pipe)
{
    close(pipe.out);
    close(pipe.in);
}

void loop_tidy(struct loop *loop)
{
    while (loop->spare_block_count > 0)
        free(loop->spare_blocks[--loop->spare_block_count]);
    freelist_clear(&loop->freelist);
    fields_free(&loop->fields);
    buffer_free(&loop->head);
}

void loop_close(struct loop *loop)
{
    event_base_free(loop->base);
    loop_tidy(loop);
    if (loop->has_spare_pipe)
        close_pipe(loop->spare_pipe);
    BIO_meth_free(loop->tls_method);
}

bool loop_has_pipe(struct loop *loop)
{
    int ends[2];
    if (!loop->has_spare_pipe && loop->pipes_lent < PIPES_MOST &&
        pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0) {
        /* A pipe that stays small only takes more calls. */
        (void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        loop->spare_pipe = (struct pipe){.out = ends[0], .in = ends[1]};
        loop->has_spare_pipe = true;
    }
    return loop->has_spare_pipe;
}

struct pipe loop_borrow_pipe(struct loop *loop)
{
    loop->has_spare_pipe = false;
    loop->pipes_lent++;
    return loop->spare_pipe;
}

void loop_return_pipe(struct loop *loop, struct pipe pipe, bool is_empty)
{
    loop->pipes_lent--;
    if (is_empty && !loop->has_spare_pipe) {
        loop->spare_pipe = pipe;
        loop->has_spare_pipe = true;
    } else {
        close_pipe(pipe);
        loop_has_pipe(loop);
    }
}

char *loop_borrow_block(struct loop *loop)
{
    if (loop->spare_block_count == 0)
        return must(malloc(BLOCK_SIZE));
    return loop->spare_blocks[--loop->spare_block_count];
}

void loop_return_block(struct loop *loop, char *block)
{
    if (loop->spare_block_count == SPARE_BLOCKS)
        free(block);
    else
        loop->spare_blocks[loop->spare_block_count++] = block;
}

static void on_timer(evutil_socket_t, short, void *argument)
{
    struct timer *timer = argument;
    timer->armed = NEVER;
    timer->loop->now = clock_now();
    timer->waker.wake(timer->waker.owner);
}

void timer_open(struct timer *timer, struct loop *loop, struct waker waker)
{
    timer->loop = loop;
    timer->waker = waker;
    timer->armed = NEVER;
    evtimer_assign(&timer->event, loop->base, on_timer, timer);
}

void timer_close(struct timer *timer)
{
    event_del(&timer->event);
}

void timer_arm(struct timer *timer, instant at)
{
    duration wait = greatest(at - timer->loop->now, 0);
    timer->armed = at;
    event_add(&timer->event, &(struct timeval){wait / SECOND, wait % SECOND});
}
