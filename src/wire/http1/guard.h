/* Refuses a request head that two parsers could read differently. */
#ifndef RETRYD_WIRE_HTTP1_GUARD_H
#define RETRYD_WIRE_HTTP1_GUARD_H

#include "base/text.h"
#include "http/faults.h"

/* Its parts point into the head. */
struct checked_head {
    struct text method, target;
    struct text field_lines; /* with the blank line */
    struct text
        framing_lines; /* from the first field that frames a body to the last; often empty */
    bool is_1_0;
};

/* Whether a head can begin with these bytes; a TLS handshake, for one, cannot. */
bool guard_may_begin(struct text bytes);

[[nodiscard]] enum fault guard_check(struct text head, struct checked_head *checked);

bool guard_is_framing_name(struct text name);

#endif
