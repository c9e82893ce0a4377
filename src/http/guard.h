/* Refuses a request head that two parsers could read differently, before evhttp sees it. */
#ifndef RETRYD_HTTP_GUARD_H
#define RETRYD_HTTP_GUARD_H

#include "base/text.h"
#include "http/faults.h"

struct request_line {
    struct text method, target;
    size_t origin_length; /* of "http://host" in an absolute-form target, else 0 */
    bool is_1_0;
};

/* Whether a head can begin with these bytes; a TLS handshake, for one, cannot. */
bool guard_may_begin(struct text bytes);

/* Checks a whole head. `field_lines` is what follows its first line.
 *
 * evhttp must not learn that a body follows, or it would read it. So the names Content-Length and
 * Transfer-Encoding are masked in place, which keeps their position and case. */
[[nodiscard]] enum fault guard_check(char *head, size_t length, struct request_line *line,
                                     struct text *field_lines);

/* Restores a name that guard_check may have masked. */
static inline void guard_unmask(char *name)
{
    name[0] &= 0x7f;
}

bool guard_is_host(struct text value);

#endif
