#include "policy/sliding_counter.h"

/* The spare cells take the slices at both edges, and events from threads whose clock is ahead. */
static constexpr int SLICES_PER_WINDOW = COUNTER_CELLS - 4;
static constexpr int COUNT_BITS = 32;

/* Numbering starts one lap before time 0, so that a window never reaches a negative slice. */
static int64_t slice_at(instant when, duration slice)
{
    return (when + COUNTER_CELLS * slice) / slice;
}

static uint32_t count_in(uint64_t cell, int64_t number)
{
    return cell >> COUNT_BITS == (uint32_t)number ? (uint32_t)cell : 0;
}

static uint32_t count_of(const struct sliding_counter *counter, int64_t number)
{
    return count_in(counter->cells[(uint64_t)number % COUNTER_CELLS], number);
}

static int64_t first_slice(const struct sliding_counter *counter, instant now)
{
    return slice_at(now - counter->window, counter->slice) +
           (counter->bias == COUNTER_NEVER_OVER ? 1 : 0);
}

void sliding_counter_init(struct sliding_counter *counter, duration window, enum counter_bias bias)
{
    counter->slice = window / SLICES_PER_WINDOW + 1;
    counter->window = window;
    counter->bias = bias;
    for (int i = 0; i < COUNTER_CELLS; i++)
        atomic_store_explicit(&counter->cells[i], 0, memory_order_relaxed);
}

void sliding_counter_add(struct sliding_counter *counter, uint32_t count, instant now)
{
    int64_t number = slice_at(now, counter->slice);
    _Atomic uint64_t *cell = &counter->cells[(uint64_t)number % COUNTER_CELLS];
    uint64_t seen = *cell;
    uint64_t next = 0;
    do
        next = (uint64_t)number << COUNT_BITS | (count_in(seen, number) + count);
    while (!atomic_compare_exchange_weak(cell, &seen, next));
}

instant sliding_counter_slice_end(const struct sliding_counter *counter, instant now)
{
    duration slice = counter->slice;
    return (slice_at(now, slice) + 1 - COUNTER_CELLS) * slice;
}

uint64_t sliding_counter_sum(const struct sliding_counter *counter, instant now)
{
    uint64_t sum = 0;
    int64_t last = slice_at(now, counter->slice);
    for (int64_t number = first_slice(counter, now); number <= last; number++)
        sum += count_of(counter, number);
    return sum;
}

void sliding_counter_set_window(struct sliding_counter *counter, duration window, instant now)
{
    if (window == counter->window)
        return;
    duration slice = counter->slice;
    int64_t first = first_slice(counter, now);
    int64_t kept = slice_at(now, slice) - first + 1;
    uint32_t counts[COUNTER_CELLS];
    for (int i = 0; i < kept; i++)
        counts[i] = count_of(counter, first + i);

    sliding_counter_init(counter, window, counter->bias);
    for (int i = 0; i < kept; i++) {
        instant start = (first + i - COUNTER_CELLS) * slice;
        instant when = counter->bias == COUNTER_NEVER_OVER ? start : least(start + slice - 1, now);
        if (when > now - window)
            sliding_counter_add(counter, counts[i], when);
    }
}
