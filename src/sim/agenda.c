#include "sim/agenda.h"

#include <stdlib.h>

#include "base/memory.h"

static constexpr int FIRST_CAPACITY = 8;
static constexpr int KEPT_CAPACITY = 4096;
static constexpr int STALE_ALLOWED = 1 << 20;

/* One whose timer has since been moved or cleared is stale, and is dropped later. */
struct appointment {
    instant at;
    struct timer *timer;
};

static bool is_stale(struct appointment appointment)
{
    return !appointment.timer->is_set || appointment.timer->at != appointment.at;
}

/* Under a long deadline, stale appointments would otherwise pile up for the whole run. */
static void drop_stale(struct agenda *agenda)
{
    for (int level = 1; level < AGENDA_LEVELS; level++) {
        for (int digit = 0; digit < AGENDA_DIGITS; digit++) {
            struct agenda_slot *slot = &agenda->slots[level][digit];
            size_t kept = 0;
            for (size_t i = 0; i < slot->count; i++)
                if (!is_stale(slot->items[i]))
                    slot->items[kept++] = slot->items[i];
            agenda->count -= slot->count - kept;
            slot->count = kept;
            if (kept == 0) {
                free(slot->items);
                *slot = (struct agenda_slot){};
                agenda->filled[level] &= ~((uint64_t)1 << digit);
            }
        }
    }
    agenda->count_after_drop = agenda->count;
}

static inline void file(struct agenda *agenda, struct appointment appointment)
{
    uint64_t differing = (uint64_t)(appointment.at ^ agenda->now);
    int level = (63 - __builtin_clzll(differing | 1)) / AGENDA_DIGIT_BITS;
    int digit = (int)(appointment.at >> (level * AGENDA_DIGIT_BITS) & (AGENDA_DIGITS - 1));
    struct agenda_slot *slot = &agenda->slots[level][digit];
    if (slot->count == slot->capacity) {
        slot->capacity = 2 * slot->capacity + FIRST_CAPACITY;
        slot->items = must(reallocarray(slot->items, slot->capacity, sizeof *slot->items));
    }
    slot->items[slot->count++] = appointment;
    agenda->filled[level] |= (uint64_t)1 << digit;
}

void agenda_set(struct agenda *agenda, struct timer *timer, instant at)
{
    at = greatest(at, agenda->now);
    if (timer->is_set && timer->at == at)
        return;
    timer->at = at;
    timer->is_set = at < NEVER;
    if (!timer->is_set)
        return;
    file(agenda, (struct appointment){at, timer});
    if (++agenda->count > 2 * agenda->count_after_drop + STALE_ALLOWED)
        drop_stale(agenda);
}

static struct agenda_slot *first_slot(struct agenda *agenda, int level)
{
    return &agenda->slots[level][__builtin_ctzll(agenda->filled[level])];
}

/* A crowd passes through many slots, and must not leave its size behind in each. */
static inline void empty_first_slot(struct agenda *agenda, int level)
{
    struct agenda_slot *slot = first_slot(agenda, level);
    slot->taken = slot->count = 0;
    if (slot->capacity > KEPT_CAPACITY) {
        free(slot->items);
        *slot = (struct agenda_slot){};
    }
    agenda->filled[level] &= agenda->filled[level] - 1;
}

/* Moves the clock to the slot's earliest appointment, which sends all of them to lower levels. */
static void spread_first_slot(struct agenda *agenda, int level)
{
    const struct agenda_slot *slot = first_slot(agenda, level);
    agenda->now = NEVER;
    for (size_t i = 0; i < slot->count; i++)
        agenda->now = least(agenda->now, slot->items[i].at);
    for (size_t i = 0; i < slot->count; i++) {
        if (level == 1)
            __builtin_prefetch(slot->items[i].timer);
        file(agenda, slot->items[i]);
    }
    empty_first_slot(agenda, level);
}

static struct appointment take_earliest(struct agenda *agenda)
{
    int level = 0;
    while (agenda->filled[level] == 0)
        level++;
    if (level > 0 && first_slot(agenda, level)->count > 1) {
        spread_first_slot(agenda, level);
        level = 0;
    }
    struct agenda_slot *slot = first_slot(agenda, level);
    struct appointment earliest = slot->items[slot->taken++];
    if (slot->taken == slot->count)
        empty_first_slot(agenda, level);
    agenda->count--;
    return earliest;
}

struct timer *agenda_advance(struct agenda *agenda)
{
    struct appointment next = take_earliest(agenda);
    while (is_stale(next))
        next = take_earliest(agenda);
    agenda->now = next.at;
    next.timer->is_set = false;
    return next.timer;
}

void agenda_reset(struct agenda *agenda)
{
    for (int level = 0; level < AGENDA_LEVELS; level++)
        while (agenda->filled[level] != 0)
            empty_first_slot(agenda, level);
    agenda->now = 0;
    agenda->count = agenda->count_after_drop = 0;
}

void agenda_free(struct agenda *agenda)
{
    for (int level = 0; level < AGENDA_LEVELS; level++)
        for (int digit = 0; digit < AGENDA_DIGITS; digit++)
            free(agenda->slots[level][digit].items);
}
