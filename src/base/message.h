/* Lines for the operator, on stderr. If it is full, a line is dropped: waiting for its reader would
 * stall traffic. */
#ifndef RETRYD_BASE_MESSAGE_H
#define RETRYD_BASE_MESSAGE_H

#include "base/buffer.h"

/* After "retryd: ". */
[[gnu::format(printf, 1, 2)]] void message(const char *format, ...);

void message_as_is(struct text line);

/* Adds this thread's lines to `lines`, until that is nullptr. */
void message_divert(struct buffer *lines, bool also_to_stderr);

#endif
