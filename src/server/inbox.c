#include "server/inbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void on_readable(evutil_socket_t fd, short, void *argument)
{
    struct inbox *inbox = argument;
    eventfd_t count = 0;
    eventfd_read(fd, &count);
    pthread_mutex_lock(&inbox->lock);
    struct messages messages = inbox->messages;
    inbox->messages = (struct messages){};
    pthread_mutex_unlock(&inbox->lock);
    inbox->loop->now = clock_now();
    VECTOR_EACH(message, &messages)
        inbox->read(inbox->owner, message);
    VECTOR_FREE(&messages);
}

bool inbox_open(struct inbox *inbox, struct loop *loop,
                void (*read)(void *owner, const struct message *message), void *owner)
{
    *inbox = (struct inbox){.eventfd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                            .loop = loop,
                            .read = read,
                            .owner = owner};
    pthread_mutex_init(&inbox->lock, nullptr);
    event_assign(&inbox->event, loop->base, inbox->eventfd, EV_READ | EV_PERSIST, on_readable,
                 inbox);
    return inbox->eventfd >= 0 && event_add(&inbox->event, nullptr) == 0;
}

void inbox_close(struct inbox *inbox)
{
    event_del(&inbox->event);
    close(inbox->eventfd);
    VECTOR_FREE(&inbox->messages);
    pthread_mutex_destroy(&inbox->lock);
}

void inbox_post(struct inbox *inbox, struct message message)
{
    pthread_mutex_lock(&inbox->lock);
    bool was_empty = inbox->messages.count == 0;
    *VECTOR_ADD(&inbox->messages) = message;
    pthread_mutex_unlock(&inbox->lock);
    if (was_empty)
        eventfd_write(inbox->eventfd, 1);
}

void inbox_post_all(struct inbox *const *inboxes, int count, struct message message)
{
    for (int i = 0; i < count; i++)
        inbox_post(inboxes[i], message);
}
