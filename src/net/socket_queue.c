#include "net/socket_queue.h"

#include "net/tcp.h"

/* Inputs keep their places for longer, so some are left for outputs. */
static constexpr int WIDE_QUEUES_MOST = 8;
static constexpr int LEFT_FOR_OUTPUTS = 2;
/* Within a second. It is more than the narrow queues, a pipe and the peer's own queue take up. */
static constexpr size_t FAST_BURST = 3 * 1024 * 1024;

static void resize(struct socket_queue *queue, int fd, bool is_wide)
{
    (queue->is_input ? tcp_size_input : tcp_size_output)(fd, is_wide);
    queue->is_sized = true;
    queue->is_wide = is_wide;
}

void socket_queue_close(struct socket_queue *queue, struct loop *loop)
{
    if (queue->is_wide)
        loop->quota.quota->wide_queues--;
    queue->is_wide = false;
}

void socket_queue_rest(struct socket_queue *queue, struct loop *loop, int fd)
{
    queue->burst_bytes = 0;
    if (!queue->is_wide || queue->is_input)
        return;
    socket_queue_close(queue, loop);
    resize(queue, fd, false);
}

void socket_queue_note(struct socket_queue *queue, struct loop *loop, int fd, size_t moved)
{
    if (queue->is_input && !queue->is_sized)
        resize(queue, fd, false);
    if (loop->now - queue->burst_began > SECOND) {
        if (queue->burst_bytes < FAST_BURST)
            socket_queue_rest(queue, loop, fd);
        queue->burst_began = loop->now;
        queue->burst_bytes = 0;
    }
    queue->burst_bytes = (uint32_t)least((int64_t)(queue->burst_bytes + moved), FAST_BURST);
    _Atomic int *wide_queues = &loop->quota.quota->wide_queues;
    int most = WIDE_QUEUES_MOST - (queue->is_input ? LEFT_FOR_OUTPUTS : 0);
    if (queue->is_wide || queue->burst_bytes < FAST_BURST || *wide_queues >= most)
        return;
    ++*wide_queues;
    resize(queue, fd, true);
}
