/* Numbers with units, as people write them: 1.5s, 1500 ms, 64KiB, 20%. */
#ifndef RETRYD_BASE_UNITS_H
#define RETRYD_BASE_UNITS_H

#include "base/buffer.h"

/* Each is held as a whole number of its smallest part. */
enum quantity {
    QUANTITY_DURATION, /* microseconds */
    QUANTITY_SIZE,     /* bytes */
    QUANTITY_COUNT,    /* ones */
    QUANTITY_NUMBER,   /* millionths */
    QUANTITY_PERCENT,  /* millionths: 20% is 200000 */
};

constexpr int MILLION = 1000000;

/* Returns nullptr, or what is wrong with the text. An amount too great to hold becomes INT64_MAX,
 * or -INT64_MAX, which is outside any range. */
const char *units_read(enum quantity quantity, struct text text, int64_t *amount);

/* Exactly, in the largest unit that leaves a whole number. */
void units_print(enum quantity quantity, int64_t amount, struct buffer *out);

#endif
