#include "proxy/inbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void on_bell(evutil_socket_t fd, short, void *argument)
{
    struct inbox *inbox = argument;
    eventfd_t rings = 0;
    eventfd_read(fd, &rings);
    pthread_mutex_lock(&inbox->lock);
    struct buffer letters = inbox->letters;
    inbox->letters = (struct buffer){};
    pthread_mutex_unlock(&inbox->lock);
    for (size_t i = 0; i < letters.length / sizeof(struct letter); i++)
        inbox->read(inbox->owner, (const struct letter *)letters.data + i);
    buffer_free(&letters);
}

bool inbox_open(struct inbox *inbox, struct loop *loop,
                void (*read)(void *owner, const struct letter *letter), void *owner)
{
    *inbox = (struct inbox){
        .bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), .read = read, .owner = owner};
    pthread_mutex_init(&inbox->lock, nullptr);
    event_assign(&inbox->event, loop->base, inbox->bell, EV_READ | EV_PERSIST, on_bell, inbox);
    return inbox->bell >= 0 && event_add(&inbox->event, nullptr) == 0;
}

void inbox_close(struct inbox *inbox)
{
    event_del(&inbox->event);
    close(inbox->bell);
    buffer_free(&inbox->letters);
    pthread_mutex_destroy(&inbox->lock);
}

void inbox_post(struct inbox *inbox, struct letter letter)
{
    pthread_mutex_lock(&inbox->lock);
    bool was_empty = inbox->letters.length == 0;
    buffer_add(&inbox->letters, (struct text){(const char *)&letter, sizeof letter});
    pthread_mutex_unlock(&inbox->lock);
    if (was_empty)
        eventfd_write(inbox->bell, 1);
}
