/* The line on stderr for a breaker that opens or closes. The gate limits their rate. */
#ifndef RETRYD_REPORT_BREAKER_LOG_H
#define RETRYD_REPORT_BREAKER_LOG_H

#include "policy/gate.h"

/* `step` is a GATE_NEWS. Any thread may call it. */
void breaker_log_write(const struct gate_step *step,
                       const char *upstream /* nullptr: the default */);

#endif
