/* Counts events over a sliding window, in slices of time. Any thread may add, without a lock. */
#ifndef RETRYD_POLICY_SLIDING_COUNTER_H
#define RETRYD_POLICY_SLIDING_COUNTER_H

#include <stdatomic.h>

#include "base/clock.h"

constexpr int COUNTER_CELLS = 64;

/* The slice in which the window starts lies partly outside it. This says which way to err. */
enum counter_bias : uint8_t { COUNTER_NEVER_OVER, COUNTER_NEVER_UNDER };

struct sliding_counter {
    _Atomic duration slice;
    duration window;
    enum counter_bias bias;
    _Atomic uint64_t cells[COUNTER_CELLS]; /* a slice's number above, its count below */
};

void sliding_counter_init(struct sliding_counter *counter, duration window, enum counter_bias bias);
void sliding_counter_add(struct sliding_counter *counter, uint32_t count, instant now);
/* When the slice that holds `now` ends. */
instant sliding_counter_slice_end(const struct sliding_counter *counter, instant now);

/* One thread at a time may call these two. */
uint64_t sliding_counter_sum(const struct sliding_counter *counter, instant now);
void sliding_counter_set_window(struct sliding_counter *counter, duration window, instant now);

#endif
