#include "policy/tally.h"

/* The spare cells take the slices at both edges, and events from threads whose clock is ahead. */
static constexpr int SLICES_PER_WINDOW = TALLY_CELLS - 4;
static constexpr int COUNT_BITS = 32;

/* Numbering starts one lap before time 0, so that a window never reaches a negative slice. */
static int64_t slice_at(instant when, duration slice)
{
    return (when + TALLY_CELLS * slice) / slice;
}

static uint32_t count_in(uint64_t cell, int64_t number)
{
    return cell >> COUNT_BITS == (uint32_t)number ? (uint32_t)cell : 0;
}

static uint32_t count_of(const struct tally *tally, int64_t number)
{
    return count_in(tally->cells[(uint64_t)number % TALLY_CELLS], number);
}

static int64_t first_slice(const struct tally *tally, instant now)
{
    return slice_at(now - tally->window, tally->slice) + (tally->bias == TALLY_NEVER_OVER ? 1 : 0);
}

void tally_init(struct tally *tally, duration window, enum tally_bias bias)
{
    tally->slice = window / SLICES_PER_WINDOW + 1;
    tally->window = window;
    tally->bias = bias;
    for (int i = 0; i < TALLY_CELLS; i++)
        atomic_store_explicit(&tally->cells[i], 0, memory_order_relaxed);
}

void tally_add(struct tally *tally, uint32_t count, instant now)
{
    int64_t number = slice_at(now, tally->slice);
    _Atomic uint64_t *cell = &tally->cells[(uint64_t)number % TALLY_CELLS];
    uint64_t seen = *cell;
    uint64_t next = 0;
    do
        next = (uint64_t)number << COUNT_BITS | (count_in(seen, number) + count);
    while (!atomic_compare_exchange_weak(cell, &seen, next));
}

uint64_t tally_sum(const struct tally *tally, instant now)
{
    uint64_t sum = 0;
    int64_t last = slice_at(now, tally->slice);
    for (int64_t number = first_slice(tally, now); number <= last; number++)
        sum += count_of(tally, number);
    return sum;
}

void tally_set_window(struct tally *tally, duration window, instant now)
{
    if (window == tally->window)
        return;
    duration slice = tally->slice;
    int64_t first = first_slice(tally, now);
    int64_t kept = slice_at(now, slice) - first + 1;
    uint32_t counts[TALLY_CELLS];
    for (int i = 0; i < kept; i++)
        counts[i] = count_of(tally, first + i);

    tally_init(tally, window, tally->bias);
    for (int i = 0; i < kept; i++) {
        instant start = (first + i - TALLY_CELLS) * slice;
        instant when = tally->bias == TALLY_NEVER_OVER ? start : least(start + slice - 1, now);
        if (when > now - window)
            tally_add(tally, counts[i], when);
    }
}
