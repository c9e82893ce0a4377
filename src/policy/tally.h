/* Counts events over a sliding window, in slices of time. Any thread may add, without a lock. */
#ifndef RETRYD_POLICY_TALLY_H
#define RETRYD_POLICY_TALLY_H

#include <stdatomic.h>

#include "base/clock.h"

constexpr int TALLY_CELLS = 64;

/* The slice in which the window starts lies partly outside it. This says which way to err. */
enum tally_bias : uint8_t { TALLY_NEVER_OVER, TALLY_NEVER_UNDER };

struct tally {
    _Atomic duration slice;
    duration window;
    enum tally_bias bias;
    _Atomic uint64_t cells[TALLY_CELLS]; /* a slice's number above, its count below */
};

void tally_init(struct tally *tally, duration window, enum tally_bias bias);
void tally_add(struct tally *tally, uint32_t count, instant now);

/* One thread at a time may call these two. */
uint64_t tally_sum(const struct tally *tally, instant now);
void tally_set_window(struct tally *tally, duration window, instant now);

#endif
