/* Tells before a run whether it could take too long or hold too much. */
#ifndef RETRYD_SIM_ENGINE_SIZE_H
#define RETRYD_SIM_ENGINE_SIZE_H

#include "sim/engine/engine.h"

/* True if `runs` runs are within the limits. If not, says on stderr which limit they pass. */
bool size_fits(const struct setup *setup, int runs);

void size_report_too_many_open(const struct setup *setup);

#endif
