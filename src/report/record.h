/* What became of one request: all that the metrics and the access log are made from. */
#ifndef RETRYD_REPORT_RECORD_H
#define RETRYD_REPORT_RECORD_H

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "http/faults.h"
#include "http/protocol.h"
#include "policy/reasons.h"

/* An attempt with neither a status nor a fault was cancelled: its twin won, or the client left. */
struct attempt_record {
    const char *endpoint;
    int status; /* or, below 100, a gRPC error */
    enum fault fault;
    bool hedge, resume;
    duration delay; /* since the attempt before it ended, or since the request was ready */
    duration took;
};

/* How it ended, as one number: its status, its fault negated, or 0 if it was cancelled. */
int attempt_outcome(const struct attempt_record *attempt);

/* The same word in logs and metrics: 503, grpc_unavailable, connection_refused, cancelled. */
void attempt_outcome_print(int outcome, struct buffer *out);

/* Everything is borrowed, and may hold any bytes that a client chose. */
struct request_record {
    struct text method, path; /* no query; both empty if the head was refused */
    struct text request_id;   /* X-Request-Id */
    struct text traceparent;
    const char *route;
    const char *upstream; /* nullptr: the default */
    uint32_t resumes;     /* that went on with the response */
    int status;           /* 0: the client left, or the drain ran out, before any answer */
    enum fault fault;     /* why retryd made the response itself */
    enum stop_reason stop;
    bool cut;        /* the response began but did not end */
    duration took;   /* from the end of the request's head to the end of the response */
    duration waited; /* held back by a breaker */
    /* In order of starting; only those that count in Retryd-Attempts. */
    const struct attempt_record *attempts;
    size_t attempt_count;
    enum protocol protocol; /* the client's */
    bool has_grpc_status;
    uint8_t grpc_status;
};

static inline bool request_succeeded(const struct request_record *record)
{
    return record->status != 0 && record->stop == STOP_NONE && record->fault == FAULT_NONE &&
           !record->cut;
}

#endif
