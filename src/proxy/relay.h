/* Passes the chosen attempt's response to the client and, after a 101, bytes both ways. */
#ifndef RETRYD_PROXY_RELAY_H
#define RETRYD_PROXY_RELAY_H

#include "proxy/attempt.h"
#include "proxy/grpc_relay.h"
#include "proxy/resume.h"

struct relay {
    struct attempt *attempt;
    struct source *body;
    struct replay_reader kept;
    struct pump download;
    struct grpc_relay *grpc; /* nullptr unless the response is gRPC's */
    struct resume *resume;   /* nullptr until the response is first cut */
    bool is_tunnel;
};

enum relay_status : uint8_t { RELAY_RUNNING, RELAY_DONE, RELAY_CUT_BY_SERVICE, RELAY_CUT };

/* Takes over the attempt. Sends its head, with as much of its body as has come. */
void relay_begin(struct relay *relay, struct attempt *attempt, struct request_context *context,
                 struct verdict verdict);
enum relay_status relay_advance(struct relay *relay, struct request_context *context);

/* After a cut: lets go of the service, and returns whether the rest can be asked for. */
[[nodiscard]] bool relay_pause(struct relay *relay, const struct request_context *context);
/* Takes over the attempt. False unless its response is that rest. */
[[nodiscard]] bool relay_resume(struct relay *relay, struct attempt *attempt, struct loop *loop);

/* Whether the client has had all of the response, so that only the upload is left. */
bool relay_needs_no_client(const struct relay *relay, const struct request_context *context);

/* That the client has been sent, or GRPC_NO_STATUS. */
int relay_grpc_status(const struct relay *relay);

/* Takes one that never began. */
void relay_end(struct relay *relay, struct loop *loop);

#endif
