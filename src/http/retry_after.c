#include "http/retry_after.h"

#include "base/memory.h"
#include "http/fields.h"

static uint64_t seconds_until(struct text value, time_t wall_clock)
{
    /* The three forms of RFC 9110, 5.6.7. */
    static const char *const forms[] = {"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT",
                                        "%a %b %d %H:%M:%S %Y"};
    char date[64] = "";
    if (value.length == 0 || value.length >= sizeof date)
        return 0;
    memcpy(date, value.at, value.length);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct tm parts = {};
        if (strptime(date, forms[i], &parts) == date + value.length)
            return (uint64_t)greatest(timegm(&parts) - wall_clock, 0);
    }
    return 0;
}

/* Digits, perhaps with a fraction. */
static bool read_decimal(struct text value, duration unit, duration *wait)
{
    uint64_t whole = 0, digits = 0;
    bool has_point = value.length > 0 && memchr(value.at, '.', value.length) != nullptr;
    if (!number_read(text_split(&value, '.'), &whole) ||
        (has_point && !number_read(value, &digits)))
        return false;
    bool is_endless = whole >= (uint64_t)(NEVER / unit);
    *wait = is_endless ? NEVER : (duration)whole * unit;
    for (size_t i = 0; has_point && !is_endless && i < value.length && (unit /= 10) > 0; i++)
        *wait += (value.at[i] - '0') * unit;
    return true;
}

duration retry_after_read(struct text value, time_t wall_clock)
{
    duration wait = 0;
    return read_decimal(value, SECOND, &wait) ? wait
                                              : (duration)seconds_until(value, wall_clock) * SECOND;
}

duration retry_after_read_ms(struct text value)
{
    duration wait = 0;
    return read_decimal(value, MILLISECOND, &wait) ? wait : 0;
}
