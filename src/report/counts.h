/* One worker's counters for one route. That worker alone writes them, so adding needs no locked
 * instruction; any thread may read them meanwhile. */
#ifndef RETRYD_REPORT_COUNTS_H
#define RETRYD_REPORT_COUNTS_H

#include <stdatomic.h>

#include "report/record.h"

typedef _Atomic uint64_t counter;

enum total : uint8_t {
    TOTAL_ATTEMPTS,
    TOTAL_HEDGES,
    TOTAL_HEDGES_WON,
    TOTAL_CUT,
    TOTAL_RESUMES,
    TOTAL_SAVED_BY_RETRY,
    TOTAL_SAVED_BY_WAIT,
    TOTAL_HTTP1,
    TOTAL_HTTP2,
    TOTAL_SERVED,
    TOTAL_FAILED,
    TOTAL_CLIENT_FAULT,
    TOTAL_MICROSECONDS,
    TOTAL_STOPS, /* plus a stop reason */
};

constexpr int LATENCY_BUCKETS = 15;
constexpr int TOTAL_LATENCY = TOTAL_STOPS + STOP_REASON_COUNT; /* plus a bucket; not cumulative */
constexpr int TOTAL_COUNT = TOTAL_LATENCY + LATENCY_BUCKETS;

/* Of the many keys that these could have, a route meets few, so each is a list that only grows. */
enum breakdown : uint8_t {
    BREAKDOWN_STATUS,
    BREAKDOWN_RETRY_CAUSE, /* an attempt's outcome */
    BREAKDOWN_OWN_RESPONSE,
    BREAKDOWN_REFUSAL,
    BREAKDOWN_GRPC_STATUS,
    BREAKDOWN_COUNT
};

struct keyed_count {
    int key;
    counter count;
    struct keyed_count *_Atomic next;
};

struct counts {
    counter totals[TOTAL_COUNT];
    struct keyed_count *_Atomic breakdowns[BREAKDOWN_COUNT];
};

/* A bucket's greatest latency; NEVER for the last. */
duration counts_latency_bound(int bucket);

void counts_add_request(struct counts *counts, const struct request_record *record);

/* Adds `counts` to `sum`, which belongs to the caller. */
void counts_merge(struct counts *sum, const struct counts *counts);

void counts_free(struct counts *counts);

#endif
