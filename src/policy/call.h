/* The decisions for one request. A driver tells the call what happened and when, and asks it what
 * to do. One thread drives a call. */
#ifndef RETRYD_POLICY_CALL_H
#define RETRYD_POLICY_CALL_H

#include "base/random.h"
#include "base/text.h"
#include "policy/gate.h"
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

struct request_facts {
    struct text method;   /* read by call_begin only */
    bool conditional;     /* has If-Match, If-None-Match or If-Unmodified-Since */
    bool idempotency_key; /* has that field */
    bool upgrade;         /* a handshake: never hedged */
    bool only_once;       /* it is not sent again, whatever the rules say */
    /* The body is still coming from the client. From an attempt's first byte until that attempt
     * ends or call_uploaded, neither the deadline nor the attempt timeout runs. */
    bool uploading;
    duration client_deadline; /* the client's own; NEVER: none */
};

enum outcome_kind : uint8_t {
    OUTCOME_RESPONSE,
    OUTCOME_UNREACHABLE,    /* no connection could be made */
    OUTCOME_BROKEN,         /* reset, closed, cut short or malformed; or a handshake that broke */
    OUTCOME_STALE,          /* a reused connection failed before any response byte */
    OUTCOME_NO_RESOURCES,   /* this process has no descriptor left: not the endpoint's fault */
    OUTCOME_BAD_CERTIFICATE /* ours or the service's was refused */
};

enum advice : uint8_t {
    ADVICE_NONE,
    ADVICE_STOP,       /* Retryd-Stop, Stripe-Should-Retry: false or X-Should-Retry: false */
    ADVICE_UNAVAILABLE /* Retryd-Stop: unavailable */
};

struct outcome {
    enum outcome_kind kind;
    int status; /* this and the rest: OUTCOME_RESPONSE only */
    enum advice advice;
    duration retry_after; /* 0: none, junk or past; at most NEVER */
    bool too_large;       /* it cannot be kept during a retry */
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
    bool holds_token;
    bool tests_reach; /* its endpoint was unreachable, so its connection is news */
};

/* It must not move in memory between call_begin and call_end. */
struct call {
    int attempts;    /* made so far; one that waited for an unreachable service is not counted */
    duration waited; /* time that a breaker has held it back */
    /* The rest is private to policy/. */
    const struct plan *plan;
    struct random *random;
    instant began, deadline;
    instant paused_at; /* since when its time limits stand still; NEVER while they run */
    struct flight flights[CALL_SLOTS];
    instant hedge_at;
    bool hedged;

    /* The request. */
    bool repeatable, only_once, write, body_lost, uploading, may_hedge, own_deadline, client_closed;

    /* What its attempts have come to. */
    bool sent;         /* a byte of some attempt */
    bool acted_on;     /* for all that is known, by the service */
    bool in_doubt;     /* a write went unanswered, and no response has come since */
    bool has_response; /* the driver holds one */
    bool failed;       /* and whether to retry is still to be decided */
    bool stale;        /* the last failure was a pooled connection's */
    bool decided;      /* `answer` and `reason` are final */
    enum answer answer;
    enum stop_reason reason; /* until decided: one that an outcome has made certain */
    /* Sets of endpoints, a bit for each. */
    uint64_t tried, unreached, unavailable;

    /* Its next attempt. */
    bool holds_token, asked_to_wait, parked, has_waited;
    int retries;
    duration delay;
    instant not_before;
    instant wait_began, parked_at;
    struct backlog *backlog; /* while it has a place in one */
    struct waiter waiter;
};

/* `ticket` comes back in GATE_WAKE. `random` belongs to the driving thread. */
void call_begin(struct call *call, const struct plan *plan, struct request_facts facts,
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

[[nodiscard]] struct step call_next(struct call *call, instant now);

/* Whether any outcome could have the request sent a second time, so that its body is worth
 * recording. */
bool call_may_resend(const struct call *call);
/* Whether a retry could follow this response, so that its body is worth keeping. */
bool call_may_retry(const struct call *call, struct outcome response);
/* What a service is to be told. */
duration call_time_left(const struct call *call, instant now);

/* Gives back its token and its place, answered or not. The call may be freed afterwards. */
void call_end(struct call *call, instant now);

#endif
