/* The scenarios that are part of the binary. */
#ifndef RETRYD_SIM_ENGINE_BUILT_IN_H
#define RETRYD_SIM_ENGINE_BUILT_IN_H

#define BUILT_IN_NAMES "flaky, outage, blip, restart, overload, tail, herd, contention"

/* The text of the scenario file of that name, or nullptr. */
const char *built_in_scenario(const char *name);

#endif
