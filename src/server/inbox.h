/* How any thread tells a loop something. */
#ifndef RETRYD_SERVER_INBOX_H
#define RETRYD_SERVER_INBOX_H

#include <pthread.h>

#include "net/loop.h"

struct message {
    enum : uint8_t {
        MESSAGE_WAKE,     /* the request that has `ticket` */
        MESSAGE_YIELD,    /* the pool that has `key` */
        MESSAGE_SNAPSHOT, /* with a hold for the reader */
        MESSAGE_MOVE_OFF, /* these three are steps of server/drain.c */
        MESSAGE_STAND_IN,
        MESSAGE_STOP_ACCEPTING,
        MESSAGE_STOP,
        MESSAGE_ADDRESSES, /* of some name have changed */
        MESSAGE_LOADED,
    } kind;
    union {
        uint64_t ticket;
        const void *key;
        struct snapshot *snapshot;
    };
};

struct messages {
    VECTOR_MEMBERS(struct message);
};

struct inbox {
    pthread_mutex_t lock;
    struct messages messages;
    int eventfd;
    struct event event;
    struct loop *loop;
    void (*read)(void *owner, const struct message *message);
    void *owner;
};

/* False, with errno, if descriptors have run out. */
[[nodiscard]] bool inbox_open(struct inbox *inbox, struct loop *loop,
                              void (*read)(void *owner, const struct message *message),
                              void *owner);
void inbox_close(struct inbox *inbox);
void inbox_post(struct inbox *inbox, struct message message);
void inbox_post_all(struct inbox *const *inboxes, int count, struct message message);

#endif
