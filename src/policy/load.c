#include "policy/load.h"

/* Differences below this are the scheduler's noise. */
static constexpr duration NOISE = 10 * MILLISECOND;
static constexpr int SMOOTHING = 8;
static constexpr int LONG_PAST_USUAL = 4;
/* Stands for an answer that never came. It fades in about 60 turns. */
static constexpr duration HUNG = 30 * SECOND;

static void set(_Atomic duration *time, duration value)
{
    atomic_store_explicit(time, value, memory_order_relaxed);
}

static void note_time(struct endpoint_load *load, duration taken)
{
    duration last = load->last;
    set(&load->expected, least(taken, least(last, load->before_last)));
    set(&load->before_last, last);
    set(&load->last, taken);
}

void load_note_answer(struct endpoint_load *load, duration taken)
{
    duration usual = load->usual;
    set(&load->usual, usual + (taken - usual) / SMOOTHING);
    note_time(load, taken);
}

void load_note_abandoned(struct endpoint_load *load, duration taken)
{
    if (taken > LONG_PAST_USUAL * load->usual + NOISE)
        note_time(load, greatest(taken, HUNG));
}

int64_t load_cost(const struct endpoint_load *load)
{
    return (load->expected + NOISE) * (load->in_flight + 1);
}

void load_note_passed_over(struct endpoint_load *load)
{
    duration expected = load->expected;
    if (load->in_flight == 0)
        set(&load->expected, expected - expected / SMOOTHING);
}
