/* The responses that retryd makes itself. Each returns the status that it sent. */
#ifndef RETRYD_PROXY_OWN_RESPONSE_H
#define RETRYD_PROXY_OWN_RESPONSE_H

#include "proxy/routing.h"
#include "wire/client.h"

/* The settings are there to name the limit that ran out. */
int own_response_send(struct client_stream *client, enum fault fault, struct verdict verdict,
                      const struct settings *settings, const struct bound_route *route);

/* To a TRACE or OPTIONS that may go no further. */
int own_response_as_last_hop(struct client_stream *client);

#endif
