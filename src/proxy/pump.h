/* Moves a body from one stream to another with back-pressure: an upload, a response, or one
 * direction of a tunnel. */
#ifndef RETRYD_PROXY_PUMP_H
#define RETRYD_PROXY_PUMP_H

#include "http/body.h"
#include "net/stream.h"

constexpr int STEPS_PER_TURN = 8; /* reads of one body; then other connections have their turn */

struct pump {
    struct body body;
    bool chunks_output;
    bool is_bulk;     /* the last read was large */
    enum fault fault; /* FAULT_INCOMPLETE, or what was wrong with the chunks */
};

static inline bool pump_is_running(const struct pump *pump)
{
    return !body_is_done(&pump->body) && pump->fault == FAULT_NONE;
}

/* The part of the body that is in the input of `from`, valid as long as that input. */
struct text pump_take(struct pump *pump, struct stream *from);

/* Writes `head` and `data` together, and after them the body's end if `is_last`. */
void pump_write(const struct pump *pump, struct stream *to, struct text head, struct text data,
                bool is_last);

/* Moves what can be moved now. */
void pump_run(struct pump *pump, struct stream *from, struct stream *to);

#endif
