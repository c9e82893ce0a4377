/* One try at the service: it connects, sends the request, and reads until there is an outcome. */
#ifndef RETRYD_PROXY_ATTEMPT_H
#define RETRYD_PROXY_ATTEMPT_H

#include "proxy/pump.h"
#include "proxy/replay.h"
#include "proxy/view.h"
#include "wire/client.h"

/* What every attempt at one request works from. */
struct request_context {
    struct loop *loop;
    struct client_stream *client;
    struct replay body;
    struct claim claim; /* until its response begins */
    size_t stripped;    /* off the front of the path */
    struct text range;  /* field lines that ask for the rest of a response; else empty */
    instant expires;    /* a gRPC call's, by its own timeout; else NEVER */
    instant wake_at;    /* when to advance it, if nothing happens first */
};

static inline void request_wake_by(struct request_context *context, instant at)
{
    context->wake_at = least(context->wake_at, at);
}

struct attempt {
    const struct destination *destination;
    struct service_stream *service; /* nullptr once it is no longer needed */
    int number;
    instant began;
    enum : uint8_t {
        ATTEMPT_CONNECTING,
        ATTEMPT_ASKING,
        ATTEMPT_HOLDING,
        ATTEMPT_GATHERING,
        ATTEMPT_ENDED
    } state;
    enum fault fault; /* FAULT_NONE if it ended with a response */
    bool is_sent;     /* a byte of the request may have reached the service */

    struct replay_reader request_body;
    struct pump upload;
    instant invite_at; /* when to invite a body that the service has not */

    struct response response;
    int grpc_status; /* that came before any message; else GRPC_NO_STATUS */
    size_t charged;
    struct piece first; /* of its body, borrowed from the service's stream, unless it is kept */
    bool is_kept, may_be_retried;
    uint32_t keeps_most;
    instant gather_until;
    struct replay kept;
};

/* An upgrade needs HTTP/1, whatever the setting says. */
static inline enum protocol protocol_for(const struct request *request,
                                         enum upstream_protocol setting)
{
    bool is_http2 = setting == UPSTREAM_AUTO ? request->grpc.is_call : setting == UPSTREAM_HTTP2;
    return is_http2 && !request->upgrade ? PROTOCOL_HTTP2 : PROTOCOL_HTTP1;
}

struct attempt *attempt_new(struct request_context *context, struct view *view,
                            const struct destination *destination, const struct step *step);
void attempt_free(struct attempt *attempt, struct loop *loop); /* takes nullptr */

/* Sends and reads on. True when it has just ended. */
bool attempt_advance(struct attempt *attempt, struct request_context *context,
                     const struct call *call);
struct outcome attempt_outcome_of(const struct attempt *attempt);

/* Sends more of the request, which may go on while the response is relayed. */
void attempt_upload(struct attempt *attempt, struct request_context *context);

/* Changes its response to tell the client's own library not to retry it. */
void attempt_forbid_retry(struct attempt *attempt, const struct request_context *context);

/* Lets go of the connection, and keeps the head. */
void attempt_release_service(struct attempt *attempt);

/* Both take nullptr. A response that is not relayed at once must be kept before the turn ends. */
void attempt_keep(struct attempt *attempt, struct loop *loop);
void attempt_rest(struct attempt *attempt);

#endif
