/* Repairs the faults in a response that RFC 9110 and RFC 9112 let or tell a proxy to repair. Any
 * other fault is left as it is, for the parser to refuse. Each takes a section with its blank line.
 */
#ifndef RETRYD_WIRE_HTTP1_MEND_H
#define RETRYD_WIRE_HTTP1_MEND_H

#include "base/buffer.h"

void mend_response_head(struct text head, struct buffer *out);
void mend_field_lines(struct text lines, struct buffer *out);

#endif
