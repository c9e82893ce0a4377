/* Retry-After. Input: a field's value; its first bytes also pick a date to write and read back. */
#include "http/retry_after.h"

#include <ctype.h>

#include "base/memory.h"
#include "target.h"

static constexpr time_t NOW = 1700000000;

static void check_value(struct text value)
{
    duration wait = retry_after_read(value, NOW);
    REQUIRE(wait >= 0 && wait <= NEVER);
    duration expected = 0;
    size_t digits = 0;
    for (; digits < value.length && isdigit((unsigned char)value.at[digits]); digits++)
        expected =
            expected > NEVER / 10 ? NEVER : 10 * expected + (value.at[digits] - '0') * SECOND;
    duration a_second_later = retry_after_read(value, NOW + 1);
    bool has_fraction = digits > 0 && digits + 1 < value.length && value.at[digits] == '.';
    for (size_t i = digits + 1; has_fraction && i < value.length; i++)
        has_fraction = isdigit((unsigned char)value.at[i]);
    if (expected > NEVER - SECOND)
        expected = NEVER;
    if (digits == value.length || has_fraction)
        REQUIRE(wait == a_second_later && wait >= expected &&
                wait - expected < (has_fraction ? SECOND : 1));
    else
        REQUIRE(a_second_later == greatest(wait - SECOND, 0));
    if (digits < value.length && !has_fraction && !contains(value, TEXT(":")))
        REQUIRE(wait == 0);
}

static void check_date(time_t when)
{
    struct tm parts;
    gmtime_r(&when, &parts);
    char dates[3][64];
    strftime(dates[0], sizeof dates[0], "%a, %d %b %Y %T GMT", &parts);
    strftime(dates[1], sizeof dates[1], "%A, %d-%b-%y %T GMT", &parts);
    strftime(dates[2], sizeof dates[2], "%a %b %e %T %Y", &parts);
    for (size_t i = 0; i < COUNT_OF(dates); i++)
        REQUIRE(retry_after_read(text_of(dates[i]), NOW) == greatest(when - NOW, 0) * SECOND);
}

void fuzz(struct text input)
{
    check_value(input);
    time_t when = 0;
    for (int i = 0; i < 4; i++)
        when = when * 256 + take_byte(&input);
    check_date(when % (NOW + NOW / 2)); /* until 2050, which two digits can name */
}
