/* Moves a body from a source to a sink with back-pressure: an upload, a response, or one direction
 * of a tunnel. It splices where both ends allow that. */
#ifndef RETRYD_PROXY_PUMP_H
#define RETRYD_PROXY_PUMP_H

#include "wire/body.h"

constexpr int STEPS_PER_TURN = 8; /* reads of one body; then other connections have their turn */

/* All zeros at first. */
struct pump {
    uint64_t moved; /* bytes */
    bool is_bulk;   /* the last read was large */
};

/* Moves what can be moved now. True if it stopped only to give others a turn. */
[[nodiscard]] bool pump_run(struct pump *pump, struct source *from, struct sink *to,
                            struct loop *loop);

#endif
