/* Numbers as the reports write them. */
#ifndef RETRYD_SIM_FORMAT_H
#define RETRYD_SIM_FORMAT_H

#include "base/buffer.h"
#include "base/clock.h"

enum amount_unit { UNIT_COUNT, UNIT_RATIO, UNIT_SHARE, UNIT_TIME /* microseconds */ };

struct label {
    char text[32];
};

/* For people: rounded, with a unit. NAN is "-". */
struct label format_amount(enum amount_unit unit, double amount);
struct label format_time(duration length);

/* For programs: times in milliseconds, and at most four decimals. NAN is `missing`. */
void format_number(struct buffer *out, enum amount_unit unit, double amount, const char *missing);

/* The least of 1, 2 and 5 times a power of ten that is at least `amount`. */
double format_round_up(double amount);

#endif
