/* The parts of a URL that say where a request is meant to go. */
#ifndef RETRYD_HTTP_URI_H
#define RETRYD_HTTP_URI_H

#include "base/text.h"

/* Whether it can stand as a Host field. */
bool uri_is_authority(struct text text);

/* The authority of an http or https URL, which points into it; empty for any other text. */
struct text uri_authority(struct text url);

struct host_and_port {
    struct text host; /* without brackets or a final dot */
    int port;         /* 0: none; -1: not a port */
};

struct host_and_port uri_split_authority(struct text authority);

/* Whether the authority has this host, in any letter case, and either this port or none. */
bool uri_names(struct host_and_port authority, const char *host, int port);

/* Whether a reference is a path from the root, or a URL of this scheme and authority. If so, `rest`
 * is what follows its authority. */
[[nodiscard]] bool uri_is_on_origin(struct text reference, bool is_https, struct text authority,
                                    struct text *rest);

#endif
