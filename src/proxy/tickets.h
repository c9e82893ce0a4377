/* Numbers by which the gate, on any thread, names one worker's requests. A number may have passed
 * to another request by the time that it is used; that one is then woken for nothing, which is
 * harmless. */
#ifndef RETRYD_PROXY_TICKETS_H
#define RETRYD_PROXY_TICKETS_H

#include "net/loop.h"

struct ticket_slot {
    struct waker waker; /* all zeros while it is free */
    uint32_t next_free; /* its number plus one; 0: none */
};

struct tickets {
    uint32_t worker;
    uint32_t first_free;
    VECTOR(struct ticket_slot) slots;
};

static inline uint64_t ticket_take(struct tickets *tickets, struct waker waker)
{
    struct ticket_slot *slot = nullptr;
    if (tickets->first_free > 0) {
        slot = &tickets->slots.items[tickets->first_free - 1];
        tickets->first_free = slot->next_free;
    } else {
        slot = VECTOR_ADD(&tickets->slots);
    }
    slot->waker = waker;
    return (uint64_t)tickets->worker << 32 | (uint64_t)(slot - tickets->slots.items);
}

static inline void ticket_return(struct tickets *tickets, uint64_t ticket)
{
    tickets->slots.items[(uint32_t)ticket] = (struct ticket_slot){.next_free = tickets->first_free};
    tickets->first_free = (uint32_t)ticket + 1;
}

static inline uint32_t ticket_worker(uint64_t ticket)
{
    return (uint32_t)(ticket >> 32);
}

static inline void ticket_wake(const struct tickets *tickets, uint64_t ticket)
{
    struct waker waker = tickets->slots.items[(uint32_t)ticket].waker;
    if (waker.wake != nullptr)
        waker.wake(waker.owner);
}

#endif
