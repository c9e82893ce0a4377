#include "sim/engine/timer_queue.h"

#include <stdlib.h>

static constexpr int KEPT_CAPACITY = 4096;
static constexpr int STALE_ALLOWED = 1 << 20;

/* One whose timer has since been moved or cleared is stale, and is dropped later. */
struct timer_entry {
    instant at;
    struct sim_timer *timer;
};

static bool is_stale(struct timer_entry entry)
{
    return !entry.timer->is_set || entry.timer->at != entry.at;
}

/* Under a long deadline, stale entries would otherwise pile up for the whole run. */
static void drop_stale(struct timer_queue *queue)
{
    for (int level = 1; level < TIMER_LEVELS; level++) {
        for (int digit = 0; digit < TIMER_DIGITS; digit++) {
            struct timer_slot *slot = &queue->slots[level][digit];
            size_t kept = 0;
            for (size_t i = 0; i < slot->count; i++)
                if (!is_stale(slot->items[i]))
                    slot->items[kept++] = slot->items[i];
            queue->count -= slot->count - kept;
            slot->count = kept;
            if (kept == 0) {
                free(slot->items);
                *slot = (struct timer_slot){};
                queue->filled[level] &= ~((uint64_t)1 << digit);
            }
        }
    }
    queue->count_after_drop = queue->count;
}

static inline void file(struct timer_queue *queue, struct timer_entry entry)
{
    uint64_t differing = (uint64_t)(entry.at ^ queue->now);
    int level = (63 - __builtin_clzll(differing | 1)) / TIMER_DIGIT_BITS;
    int digit = (int)(entry.at >> (level * TIMER_DIGIT_BITS) & (TIMER_DIGITS - 1));
    struct timer_slot *slot = &queue->slots[level][digit];
    *VECTOR_ADD(slot) = entry;
    queue->filled[level] |= (uint64_t)1 << digit;
}

void timer_queue_set(struct timer_queue *queue, struct sim_timer *timer, instant at)
{
    at = greatest(at, queue->now);
    if (timer->is_set && timer->at == at)
        return;
    timer->at = at;
    timer->is_set = at < NEVER;
    if (!timer->is_set)
        return;
    file(queue, (struct timer_entry){at, timer});
    if (++queue->count > 2 * queue->count_after_drop + STALE_ALLOWED)
        drop_stale(queue);
}

static struct timer_slot *first_slot(struct timer_queue *queue, int level)
{
    return &queue->slots[level][__builtin_ctzll(queue->filled[level])];
}

/* A crowd passes through many slots, and must not leave its size behind in each. */
static inline void empty_first_slot(struct timer_queue *queue, int level)
{
    struct timer_slot *slot = first_slot(queue, level);
    slot->taken = slot->count = 0;
    if (slot->capacity > KEPT_CAPACITY) {
        free(slot->items);
        *slot = (struct timer_slot){};
    }
    queue->filled[level] &= queue->filled[level] - 1;
}

/* Moves the clock to the slot's earliest entry, which sends all of them to lower levels. */
static void spread_first_slot(struct timer_queue *queue, int level)
{
    const struct timer_slot *slot = first_slot(queue, level);
    queue->now = NEVER;
    for (size_t i = 0; i < slot->count; i++)
        queue->now = least(queue->now, slot->items[i].at);
    for (size_t i = 0; i < slot->count; i++) {
        if (level == 1)
            __builtin_prefetch(slot->items[i].timer);
        file(queue, slot->items[i]);
    }
    empty_first_slot(queue, level);
}

static struct timer_entry take_earliest(struct timer_queue *queue)
{
    int level = 0;
    while (queue->filled[level] == 0)
        level++;
    if (level > 0 && first_slot(queue, level)->count > 1) {
        spread_first_slot(queue, level);
        level = 0;
    }
    struct timer_slot *slot = first_slot(queue, level);
    struct timer_entry earliest = slot->items[slot->taken++];
    if (slot->taken == slot->count)
        empty_first_slot(queue, level);
    queue->count--;
    return earliest;
}

struct sim_timer *timer_queue_advance(struct timer_queue *queue)
{
    struct timer_entry next = take_earliest(queue);
    while (is_stale(next))
        next = take_earliest(queue);
    queue->now = next.at;
    next.timer->is_set = false;
    return next.timer;
}

void timer_queue_reset(struct timer_queue *queue)
{
    for (int level = 0; level < TIMER_LEVELS; level++)
        while (queue->filled[level] != 0)
            empty_first_slot(queue, level);
    queue->now = 0;
    queue->count = queue->count_after_drop = 0;
}

void timer_queue_free(struct timer_queue *queue)
{
    for (int level = 0; level < TIMER_LEVELS; level++)
        for (int digit = 0; digit < TIMER_DIGITS; digit++)
            free(queue->slots[level][digit].items);
}
