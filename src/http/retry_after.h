#ifndef RETRYD_HTTP_RETRY_AFTER_H
#define RETRYD_HTTP_RETRY_AFTER_H

#include <time.h>

#include "base/clock.h"
#include "base/text.h"

/* The wait that a Retry-After value asks for: 0 for junk or a past date, and at most NEVER. */
duration retry_after_read(struct text value, time_t wall_clock);

/* The same for retry-after-ms. */
duration retry_after_read_ms(struct text value);

#endif
