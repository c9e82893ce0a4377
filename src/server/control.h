/* The control socket, for the process's own user and root. A request is one packet with an order's
 * byte. The answer is one with an exit status's byte, and then lines for stderr. */
#ifndef RETRYD_SERVER_CONTROL_H
#define RETRYD_SERVER_CONTROL_H

#include "net/loop.h"

enum order : char { ORDER_NONE = 0, ORDER_DRAIN = 'd', ORDER_RELOAD = 'r' };

constexpr size_t CONTROL_ANSWER_MOST = 64 * 1024;
constexpr int CONTROL_LATER = -1;

struct control;

struct control_handler {
    /* Returns an exit status, or CONTROL_LATER. Its messages go to the caller too. */
    int (*obey)(void *owner, enum order order);
    void *owner;
};

/* Takes over the socket from control_listen. */
struct control *control_new(struct loop *loop, int socket, struct control_handler handler);

/* Answers those whose order was put off. */
void control_finish(struct control *control, enum order order, int status, struct text lines);

/* Gives up the name, so that commands find the process that follows this one. */
void control_stop(struct control *control);
void control_free(struct control *control);

#endif
