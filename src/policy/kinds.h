/* Which kinds of request keep failing while others succeed. Nothing here takes a lock: a count that
 * is lost in a race only delays a verdict. */
#ifndef RETRYD_POLICY_KINDS_H
#define RETRYD_POLICY_KINDS_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/text.h"

constexpr int KIND_SLOTS = 256;

/* All zeros is a table in which nothing is broken. */
struct kinds {
    _Atomic bool last_succeeded;
    _Atomic uint32_t slots[KIND_SLOTS]; /* a kind's upper bits, and below them its strikes */
};

/* A hash of the first segments of a path, which leaves out the query and what looks like an id. */
uint32_t request_kind(struct text path);

void kinds_note_success(struct kinds *kinds, uint32_t kind);
void kinds_note_failure(struct kinds *kinds, uint32_t kind);
bool kinds_is_broken(const struct kinds *kinds, uint32_t kind);

#endif
