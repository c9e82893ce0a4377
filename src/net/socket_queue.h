/* The size of the kernel's queue in one direction of a socket.
 *
 * Whatever a stalled peer leaves in the queues counts against the container, but a narrow queue
 * makes a fast transfer cost a third more. So queues are narrow, and a few in the process are wide
 * once they prove to be fast. An output is so only while it stays fast. An input is so until its
 * socket closes: TCP has promised the peer that room, and would drop what came for it. */
#ifndef RETRYD_NET_SOCKET_QUEUE_H
#define RETRYD_NET_SOCKET_QUEUE_H

#include "net/loop.h"

/* All zeros at first, but for `is_input`. */
struct socket_queue {
    instant burst_began;
    uint32_t burst_bytes;
    bool is_input, is_sized, is_wide;
};

/* A smaller read or write is not worth noting. */
constexpr size_t BULK_MOVE = 16 * 1024;

void socket_queue_note(struct socket_queue *queue, struct loop *loop, int fd, size_t moved);
/* After a message. */
void socket_queue_rest(struct socket_queue *queue, struct loop *loop, int fd);
void socket_queue_close(struct socket_queue *queue, struct loop *loop);

#endif
