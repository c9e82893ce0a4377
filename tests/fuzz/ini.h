/* Loads fuzzed settings. They are only loaded: nothing opens the addresses or files they name. */
#ifndef RETRYD_FUZZ_INI_H
#define RETRYD_FUZZ_INI_H

#include "sim/engine/scenario.h"

/* The first part of `input` is a file: a scenario's, unless `scenario` is nullptr. Each line of the
 * second part is given to --set. Requires that what loads, once printed, loads to the same. */
struct settings *ini_load(struct text input, struct scenario *scenario);

#endif
