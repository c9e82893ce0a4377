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

duration retry_after_read(struct text value, time_t wall_clock)
{
    uint64_t seconds = 0;
    if (!number_read(value, &seconds))
        seconds = seconds_until(value, wall_clock);
    return seconds < (uint64_t)(NEVER / SECOND) ? (duration)seconds * SECOND : NEVER;
}
