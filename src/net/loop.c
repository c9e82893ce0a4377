#include "net/loop.h"

#include <fcntl.h>
#include <openssl/bio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

static constexpr int PIPES_MOST = 8;

/* For all loops together. */
static constexpr size_t SPARE_BLOCKS_MOST = 16;
static constexpr int SPARE_PIECES_MOST = 4096;
static constexpr size_t SPARE_IN_BINS_MOST = 1024 * 1024;
static constexpr size_t MUCH_QUEUED = 16 * 1024 * 1024;

static constexpr size_t SMALL_STEP = 16 * 1024;
static constexpr size_t USUAL_OWNER_SIZE = 768; /* of a task: an HTTP/2 stream */
static constexpr duration TIMER_SLACK = 50;     /* by which the kernel lengthens a sleep */

static void on_tasks_due(evutil_socket_t, short, void *argument)
{
    struct loop *loop = argument;
    for (struct task *task; (task = TAILQ_FIRST(&loop->tasks)) != nullptr;) {
        task_cancel(loop, task);
        if (!TAILQ_EMPTY(&loop->tasks))
            memory_prefetch(TAILQ_FIRST(&loop->tasks)->waker.owner, USUAL_OWNER_SIZE);
        task->waker.wake(task->waker.owner);
    }
}

void task_schedule(struct loop *loop, struct task *task)
{
    if (task->is_scheduled)
        return;
    if (TAILQ_EMPTY(&loop->tasks))
        event_active(&loop->run_tasks, 0, 0);
    task->is_scheduled = true;
    TAILQ_INSERT_TAIL(&loop->tasks, task, link);
}

void task_cancel(struct loop *loop, struct task *task)
{
    if (task->is_scheduled)
        TAILQ_REMOVE(&loop->tasks, task, link);
    task->is_scheduled = false;
}

static void free_working_space(struct loop *loop)
{
    while (loop->spare_block_count > 0)
        free(loop->spare_blocks[--loop->spare_block_count]);
    freelist_clear(&loop->freelist);
    bins_clear(&loop->bins);
    VECTOR_FREE(&loop->fields);
    buffer_free(&loop->head);
}

static void on_tidy_due(void *loop)
{
    free_working_space(loop);
    memory_give_back();
}

bool loop_open(struct loop *loop, struct quota *quota, int loop_count)
{
    *loop = (struct loop){.now = clock_now(),
                          .quota.quota = quota,
                          .loop_count = loop_count,
                          .bins.room = SPARE_IN_BINS_MOST / (size_t)loop_count,
                          .freelist.room =
                              (size_t)least(FREELIST_ROOM, SPARE_PIECES_MOST / loop_count)};
    TAILQ_INIT(&loop->tasks);
    loop->stand_in = eventfd(0, EFD_CLOEXEC);
    if (loop->stand_in < 0 || !loop_has_pipe(loop))
        return false;
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_require_features(config, EV_FEATURE_ET | EV_FEATURE_EARLY_CLOSE);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    if (loop->base == nullptr)
        return false;
    event_assign(&loop->run_tasks, loop->base, -1, 0, on_tasks_due, loop);
    timer_open(&loop->tidy_timer, loop, (struct waker){on_tidy_due, loop});
    accept_probe_open(&loop->accept_probe);
    return true;
}

static void moderate(struct loop *loop, instant turn_began)
{
    struct moderation *moderation = &loop->moderation;
    if (moderation_is_due(moderation, loop->now))
        moderation_judge(moderation, loop->now, clock_thread_cpu());
    duration pause = moderation->gap > 0 ? turn_began + moderation->gap - clock_now() : 0;
    if (pause > TIMER_SLACK)
        usleep((useconds_t)(pause - TIMER_SLACK));
}

void loop_run(struct loop *loop)
{
    for (;;) {
        instant began = loop->moderation.gap > 0 ? clock_now() : 0;
        if (event_base_loop(loop->base, EVLOOP_ONCE) != 0 || event_base_got_break(loop->base))
            return;
        moderate(loop, began);
    }
}

static void close_pipe(struct pipe pipe)
{
    close(pipe.out);
    close(pipe.in);
}

void loop_close(struct loop *loop)
{
    timer_close(&loop->tidy_timer);
    event_del(&loop->run_tasks);
    event_base_free(loop->base);
    accept_probe_close(&loop->accept_probe);
    close(loop->stand_in);
    free_working_space(loop);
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
    if (loop->spare_block_count == SPARE_BLOCKS ||
        loop->spare_block_count == SPARE_BLOCKS_MOST / loop->loop_count)
        free(block);
    else
        loop->spare_blocks[loop->spare_block_count++] = block;
}

size_t loop_step_size(const struct loop *loop)
{
    if (!quota_has_room(&loop->quota, QUOTA_TRANSIT, BLOCK_SIZE))
        return QUOTA_EXEMPT;
    return loop->queued * loop->loop_count < MUCH_QUEUED ? BLOCK_SIZE : SMALL_STEP;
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
