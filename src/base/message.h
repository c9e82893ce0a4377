/* Lines for the operator, on stderr. If it is full, a line is dropped: waiting for its reader would
 * stall traffic. */
#ifndef RETRYD_BASE_MESSAGE_H
#define RETRYD_BASE_MESSAGE_H

#include "base/text.h"

/* After "retryd: ". */
[[gnu::format(printf, 1, 2)]] void message(const char *format, ...);

void message_as_is(struct text line);

#endif
