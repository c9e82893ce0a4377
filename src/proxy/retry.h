/* The attempts at one request. It does what policy/call decides, and tells it what came of that. */
#ifndef RETRYD_PROXY_RETRY_H
#define RETRYD_PROXY_RETRY_H

#include "proxy/attempt.h"
#include "proxy/proxy.h"

struct retry {
    struct proxy *proxy;
    struct view *view; /* whose endpoints the call uses; the owner holds the first */
    const struct upstream *upstream;
    VECTOR(struct view *) followed; /* held, since the history names their endpoints */
    struct call call;
    uint64_t ticket;
    bool is_active, is_uploading, told_half_closed;
    struct attempt *in_flight[CALL_SLOTS];
    struct attempt *responder; /* of the last real response */
    enum fault last_broken, last_unreachable;
    instant quiet_since; /* when the last attempt ended */
    VECTOR(struct attempt_record) history;
    size_t earlier; /* records from before the call counted its first */
};

/* How the retrying ended. */
struct retry_result {
    bool is_final;
    enum stop_reason stop;
    struct attempt *responder; /* now the caller's; or nullptr, and then */
    enum fault fault;          /* why retryd must answer by itself */
};

/* `retry` starts as zeros. */
void retry_begin(struct retry *retry, struct proxy *proxy, struct view *view,
                 const struct bound_route *route, struct request_context *context, bool only_once);

/* Begins again, after retry_note_finish, for the rest of a response. `view` is the first again. */
void retry_resume(struct retry *retry, struct view *view, const struct bound_route *route,
                  struct request_context *context, bool only_once, bool has_progressed);

/* Bytes that a kept response holds. */
static inline size_t retry_bytes_kept(const struct retry *retry)
{
    return retry->responder != nullptr ? retry->responder->charged + retry->responder->kept.charged
                                       : 0;
}

/* Does all that can be done now, and lets the attempts rest unless the result is final. */
struct retry_result retry_advance(struct retry *retry, struct request_context *context,
                                  bool is_half_closed);

/* The attempt to which a body goes as it comes from the client, or nullptr. */
const struct attempt *retry_uploader(const struct retry *retry);

/* Cancels what is in flight, and gives back the call's token and place. Does nothing a second time.
 */
void retry_stop(struct retry *retry);

/* The responder's body has ended, one way or another. */
void retry_note_finish(struct retry *retry, bool was_cut_by_service);

/* Each takes one that never began. */
void retry_describe(const struct retry *retry, struct request_record *record);
void retry_free(struct retry *retry);

#endif
