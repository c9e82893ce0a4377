/* The decisions for one request. A driver tells the call what happened and when, and asks it what
 * to do. One thread drives a call. */
#ifndef RETRYD_POLICY_CALL_H
#define RETRYD_POLICY_CALL_H

#include "base/random.h"
#include "base/text.h"
#include "policy/budget.h"
#include "policy/endpoint_set.h"
#include "policy/gate.h"
#include "policy/kinds.h"
#include "policy/reasons.h"
#include "policy/waiter.h"

constexpr int CALL_SLOTS = 2; /* attempts in flight at once: one and its hedge */

/* Where a route's requests go, and by what rules. It outlives the calls that use it. */
struct plan {
    struct gate *gate;
    const struct policy *policy;
    struct breaker *const *endpoints;
    int endpoint_count; /* 1 to ENDPOINTS_MAX */
    struct answer_times *answer_times;
};

constexpr int NO_ENDPOINT = -1;

static inline int plan_index_of(const struct plan *plan, const struct breaker *endpoint)
{
    for (int i = 0; i < plan->endpoint_count; i++)
        if (plan->endpoints[i] == endpoint)
            return i;
    return NO_ENDPOINT;
}

struct request_facts {
    struct text method;   /* read by call_begin only */
    bool conditional;     /* has If-Match, If-None-Match or If-Unmodified-Since */
    bool idempotency_key; /* has that field */
    bool upgrade;         /* a handshake: never hedged */
    /* The deadline then cuts no attempt that has been sent, and nothing stops the clock for its
     * body. Only `client_deadline` and the attempt timeout end such an attempt. */
    bool is_grpc;
    bool is_safe;   /* repeatable whatever its method */
    bool only_once; /* it is not sent again, whatever the rules say */
    /* The body is still coming from the client. From an attempt's first byte until that attempt
     * ends or call_uploaded, neither the deadline nor the attempt timeout runs. */
    bool uploading;
    duration client_deadline; /* the client's own; NEVER: none */
    uint32_t kind;            /* request_kind of its path */
    /* Where it goes if that breaker is closed, or nullptr. Only compared, so it need not be held.
     */
    const struct breaker *preferred;
};

enum outcome_kind : uint8_t {
    OUTCOME_RESPONSE,
    OUTCOME_UNREACHABLE,    /* no connection could be made */
    OUTCOME_BROKEN,         /* reset, closed, cut short or malformed; or a handshake that broke */
    OUTCOME_STALE,          /* a reused connection failed before any response byte */
    OUTCOME_NO_RESOURCES,   /* this process has no descriptor left: not the endpoint's fault */
    OUTCOME_UNPROCESSED,    /* it was sent, but HTTP/2 shows that the service did not take it */
    OUTCOME_REFUSED_STREAM, /* which promises the same, but not every server keeps that promise */
    OUTCOME_BAD_CERTIFICATE /* ours or the service's was refused */
};

enum advice : uint8_t {
    ADVICE_NONE,
    ADVICE_STOP,        /* Retryd-Stop, Stripe-Should-Retry: false or X-Should-Retry: false */
    ADVICE_UNAVAILABLE, /* Retryd-Stop: unavailable */
    ADVICE_RETRY        /* either field says true: any error is a failure, but no safer to repeat */
};

struct outcome {
    enum outcome_kind kind;
    bool is_known_fault; /* another attempt has reported the loss of the same connection */
    int status;          /* this and the rest: OUTCOME_RESPONSE only */
    int grpc_status;     /* 0: none, or OK; any other decides in place of `status` */
    enum advice advice;
    duration retry_after; /* 0: none, junk or past; at most NEVER */
    bool too_large;       /* it cannot be kept during a retry */
    bool unfinished;      /* its body is still to come: see call_finished */
};

/* Which pooled connection an attempt may take. */
enum reuse : uint8_t { REUSE_ANY, REUSE_RECENT, REUSE_NONE };

enum answer : uint8_t {
    ANSWER_RESPONSE,        /* the response that was reported last */
    ANSWER_BROKEN,          /* 502 */
    ANSWER_UNREACHABLE,     /* 503 */
    ANSWER_ATTEMPT_TIMEOUT, /* 504 */
    ANSWER_DEADLINE,        /* 504 */
    ANSWER_CLIENT_DEADLINE  /* 504, by the client's own shorter deadline */
};

/* What the driver does next. It asks until it is told to wait or to answer, and asks again after
 * each call_report, before it reports anything else. Asking early is harmless. */
struct step {
    enum { STEP_SEND, STEP_CANCEL, STEP_WAIT, STEP_ANSWER } action;
    int slot;           /* SEND, CANCEL. A cancelled attempt is not reported */
    bool timed_out;     /* CANCEL: it ran out of time, rather than lost to its twin */
    int attempt;        /* SEND: its number, from 1 */
    int endpoint;       /* SEND: an index into the plan's */
    enum reuse reuse;   /* SEND */
    bool hedge;         /* SEND */
    duration time_left; /* SEND: until the deadline */
    instant at;         /* WAIT: when to ask again, unless something happens first; may be NEVER */
    enum answer answer; /* ANSWER: every attempt in flight has been cancelled by now */
    enum stop_reason reason; /* ANSWER: STOP_NONE after a success */
};

/* An attempt in flight. Private to policy/. */
struct flight {
    instant began, timeout;
    instant moved_at; /* when a part of the body last went */
    uint8_t endpoint;
    bool active, sent;
    enum token token;
    bool counted; /* in its endpoint's load */
    bool is_trial;
    bool tests_reach; /* its endpoint was unreachable, so its connection is news */
};

/* It must not move in memory between call_begin and call_end. */
struct call {
    duration waited; /* time that a breaker or a pause has held it back */
    int attempts;    /* made so far; one that waited for an unreachable service is not counted */
    /* The rest is private to policy/. */
    uint32_t kind;
    const struct plan *plan;
    const struct policy *policy;
    struct answer_times *answer_times;
    struct random *random;
    instant began, deadline;
    instant expires;   /* when an attempt that has been sent is cut, if it is gRPC */
    duration allowed;  /* the deadline as it was given */
    instant paused_at; /* since when its time limits stand still; NEVER while they run */
    struct flight flights[CALL_SLOTS];
    instant hedge_at;

    /* The request. */
    const struct breaker *preferred;
    enum : uint8_t { REPEAT_NEVER, REPEAT_IF_REJECTED, REPEAT_FREELY } repeat;
    enum : uint8_t { HEDGE_FORBIDDEN, HEDGE_ALLOWED, HEDGE_USED } hedging;
    bool is_grpc, is_resume, has_resent_freely;
    bool write, body_lost, uploading, client_closed;

    /* What its attempts have come to. */
    enum : uint8_t {
        CALL_TRYING,
        CALL_FAILED,    /* and whether to retry is still to be decided */
        CALL_DECIDED,   /* `answer` and `reason` are final */
        CALL_UNFINISHED /* so they are, but the response has yet to be counted */
    } phase;
    enum : uint8_t {
        REACH_NOT_SENT,
        REACH_SENT,    /* a byte of some attempt */
        REACH_ACTED_ON /* for all that is known */
    } reach;
    bool in_doubt;     /* a write went unanswered, and no response has come since */
    bool has_response; /* the driver holds one */
    bool stale;        /* the last failure was a pooled connection's */
    enum answer answer;
    enum stop_reason reason; /* until decided: one that an outcome has made certain */
    uint8_t answered_by;     /* CALL_UNFINISHED: the endpoint */
    struct endpoint_set tried;
    struct endpoint_set unavailable; /* said so, and are not asked again */
    struct endpoint_set deferred; /* sent Retry-After, and are not asked before `deferred_until` */
    instant deferred_until;

    /* Its next attempt. */
    enum token token;
    enum : uint8_t { PARKED_NEVER, PARKED_NOW, PARKED_BEFORE } parked;
    uint16_t unreached; /* connections in a row that could not be made */
    int retries;
    duration delay;
    instant not_before;
    instant wait_began, parked_at;
    struct backlog *backlog; /* while it has a place in one */
    struct waiter waiter;
};

static_assert(sizeof(struct call) <= 408);

/* `ticket` comes back in GATE_WAKE. `random` belongs to the driving thread. */
void call_begin(struct call *call, const struct plan *plan, struct request_facts facts,
                struct random *random, uint64_t ticket, instant now);

/* The same for the rest of a response that was cut, so its first attempt is a retry already: it
 * takes a token, backs off if `attempts_before` > 0, and is never hedged. `attempts` goes on from
 * `attempts_before`, which is 0 after progress. False if the rules or the budget allow no retry.
 * The call then holds nothing, and call_next answers with the reason. */
[[nodiscard]] bool call_begin_resume(struct call *call, const struct plan *plan,
                                     struct request_facts facts, int attempts_before,
                                     struct random *random, uint64_t ticket, instant now);

/* The attempt in `slot` has a connection and wrote its first byte. */
void call_sent(struct call *call, int slot, instant now);
/* That attempt has sent more of a held body. The time since it last did is not counted. */
void call_body_moved(struct call *call, int slot, instant now);
/* A part of the body has gone without being recorded, so it cannot go again. */
void call_body_lost(struct call *call);
/* The last byte of a body that was `uploading` has arrived from the client. */
void call_uploaded(struct call *call, instant now);
/* The attempt in `slot` has ended; the slot is free. */
void call_report(struct call *call, int slot, struct outcome outcome, instant now);
/* The client sent a FIN: what is in flight finishes, and nothing follows it. */
void call_client_closed(struct call *call);

bool call_is_in_flight(const struct call *call);

/* Its next attempt is no retry, and needs no token. */
static inline bool call_is_fresh(const struct call *call)
{
    return call->attempts == 0 && !call->is_resume;
}

/* A breaker or a pause holds it back. */
static inline bool call_is_waiting(const struct call *call)
{
    return call->parked == PARKED_NOW;
}

/* For a call with no attempt in flight: it takes its endpoints from `newer`, of the same gate, from
 * now on. It keeps its policy, so its first plan must stay alive. One that waits keeps its age, and
 * leaves at a backlog's pace. The driver then asks call_next. */
void call_follow(struct call *call, const struct plan *newer, instant now);

[[nodiscard]] struct step call_next(struct call *call, instant now);

/* Whether any outcome could have the request sent a second time, so that its body is worth
 * recording. */
bool call_may_resend(const struct call *call);
/* Whether a retry could follow some failure that the service has yet to send. */
bool call_may_retry_later(const struct call *call);
/* Whether a retry could follow this response, so that its body is worth keeping. */
bool call_may_retry(const struct call *call, struct outcome response);
/* What a service is to be told. */
duration call_time_left(const struct call *call, instant now);

/* Gives back its token and its place, answered or not. The call may be freed afterwards, unless
 * call_finished is to come. */
void call_end(struct call *call, instant now);
/* An `unfinished` response has ended. It comes after call_end, with the plan still alive. Only now
 * does the response count as a success, or, if the service cut it, as a failure. It does nothing
 * if the response has been counted already. */
void call_finished(struct call *call, bool was_cut_by_service, instant now);

#endif
