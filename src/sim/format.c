#include "sim/format.h"

#include <math.h>
#include <stdio.h>

static struct label trimmed(double amount, int decimals, const char *unit)
{
    double scale = pow(10, decimals);
    struct label label;
    (void)snprintf(label.text, sizeof label.text, "%.15g%s", round(amount * scale) / scale, unit);
    return label;
}

static struct label three_digits(double amount, const char *unit)
{
    return trimmed(amount, (amount < 10) + (amount < 100), unit);
}

struct label format_amount(enum amount_unit unit, double amount)
{
    struct label label = {"-"};
    if (isnan(amount))
        return label;
    if (unit == UNIT_COUNT)
        return three_digits(amount, "");
    if (unit == UNIT_SHARE)
        return trimmed(100 * amount, 1, "%");
    if (unit == UNIT_TIME)
        return amount < (double)SECOND ? three_digits(amount / (double)MILLISECOND, "ms")
                                       : three_digits(amount / (double)SECOND, "s");
    (void)snprintf(label.text, sizeof label.text, "%.2f", amount);
    return label;
}

struct label format_time(duration length)
{
    return format_amount(UNIT_TIME, (double)length);
}

void format_number(struct buffer *out, enum amount_unit unit, double amount, const char *missing)
{
    struct label label = trimmed(unit == UNIT_TIME ? amount / (double)MILLISECOND : amount, 4, "");
    buffer_add(out, text_of(isnan(amount) ? missing : label.text));
}

double format_round_up(double amount)
{
    if (amount <= 0)
        return 1;
    double power = pow(10, floor(log10(amount)));
    if (amount <= power)
        return power;
    if (amount <= 2 * power)
        return 2 * power;
    return (amount <= 5 * power ? 5 : 10) * power;
}
