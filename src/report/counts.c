#include "report/counts.h"

#include <stdlib.h>

#include "base/memory.h"

static const duration latency_bounds[LATENCY_BUCKETS] = {
    1000,   2500,   5000,           10000,      25000,       50000,       100000, 250000,
    500000, SECOND, 5 * SECOND / 2, 5 * SECOND, 10 * SECOND, 30 * SECOND, NEVER};

duration counts_latency_bound(int bucket)
{
    return latency_bounds[bucket];
}

static inline void add(counter *count, uint64_t amount)
{
    uint64_t before = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, before + amount, memory_order_relaxed);
}

static inline counter *counter_for(struct counts *counts, enum breakdown breakdown, int key)
{
    struct keyed_count *_Atomic *link = &counts->breakdowns[breakdown];
    for (struct keyed_count *entry = *link; entry != nullptr; entry = *link) {
        if (entry->key == key)
            return &entry->count;
        link = &entry->next;
    }
    struct keyed_count *entry = must_zeroed(sizeof *entry);
    entry->key = key;
    *link = entry;
    return &entry->count;
}

static void add_retries_and_hedges(struct counts *counts, const struct request_record *record)
{
    bool retried = false;
    int cause = 0;
    for (size_t i = 0; i < record->attempt_count; i++) {
        const struct attempt_record *attempt = &record->attempts[i];
        int outcome = attempt_outcome(attempt);
        if (attempt->hedge) {
            add(&counts->totals[TOTAL_HEDGES], 1);
            if (request_succeeded(record) && outcome > 0 &&
                (outcome == record->status || outcome == record->grpc_status))
                add(&counts->totals[TOTAL_HEDGES_WON], 1);
        } else if (attempt->resume) {
            retried = true;
        } else if (i > 0) {
            add(counter_for(counts, BREAKDOWN_RETRY_CAUSE, cause), 1);
            retried = true;
        }
        cause = outcome != 0 ? outcome : cause;
    }
    add(&counts->totals[TOTAL_RESUMES], record->resumes);
    if (request_succeeded(record) && (retried || record->waited > 0))
        add(&counts->totals[retried ? TOTAL_SAVED_BY_RETRY : TOTAL_SAVED_BY_WAIT], 1);
}

static void add_failure(struct counts *counts, const struct request_record *record)
{
    if (record->stop != STOP_NONE)
        add(&counts->totals[TOTAL_STOPS + record->stop], 1);
    if (record->cut)
        add(&counts->totals[TOTAL_CUT], 1);
    if (record->fault != FAULT_NONE) {
        bool refused = record->fault >= FAULT_FIRST_REFUSAL;
        enum breakdown breakdown = refused ? BREAKDOWN_REFUSAL : BREAKDOWN_OWN_RESPONSE;
        add(counter_for(counts, breakdown, (int)record->fault), 1);
    }
}

/* The codes that mean what a 5xx does, but for `unimplemented`, which asks for the wrong thing. */
static bool is_grpc_failure(int code)
{
    enum { UNKNOWN = 2, DEADLINE_EXCEEDED = 4, INTERNAL = 13, UNAVAILABLE = 14, DATA_LOSS = 15 };
    return code == UNKNOWN || code == DEADLINE_EXCEEDED || code == INTERNAL ||
           code == UNAVAILABLE || code == DATA_LOSS;
}

/* A client that leaves unanswered has failed: that is how a hung service looks. One that leaves a
 * stream has not. */
static enum total result_of(const struct request_record *record)
{
    if (record->fault >= FAULT_FIRST_REFUSAL)
        return record->status == 503 ? TOTAL_FAILED : TOTAL_CLIENT_FAULT;
    if (record->status == 0 || record->status >= 500 ||
        (record->has_grpc_status && is_grpc_failure(record->grpc_status)))
        return TOTAL_FAILED;
    if (record->stop == STOP_CLIENT_CLOSED)
        return TOTAL_CLIENT_FAULT;
    return request_succeeded(record) ? TOTAL_SERVED : TOTAL_FAILED;
}

void counts_add_request(struct counts *counts, const struct request_record *record)
{
    int bucket = 0;
    while (record->took > latency_bounds[bucket])
        bucket++;
    add(&counts->totals[TOTAL_LATENCY + bucket], 1);
    add(&counts->totals[TOTAL_MICROSECONDS], (uint64_t)record->took);
    add(&counts->totals[TOTAL_ATTEMPTS], record->attempt_count);
    if (record->attempt_count > 1 || record->waited > 0)
        add_retries_and_hedges(counts, record);
    if (!request_succeeded(record))
        add_failure(counts, record);
    add(&counts->totals[result_of(record)], 1);
    add(&counts->totals[TOTAL_HTTP1 + record->protocol], 1);
    if (record->has_grpc_status)
        add(counter_for(counts, BREAKDOWN_GRPC_STATUS, record->grpc_status), 1);
    add(counter_for(counts, BREAKDOWN_STATUS, record->status), 1);
}

void counts_merge(struct counts *sum, const struct counts *counts)
{
    for (int i = 0; i < TOTAL_COUNT; i++)
        add(&sum->totals[i], counts->totals[i]);
    for (enum breakdown i = 0; i < BREAKDOWN_COUNT; i++)
        for (const struct keyed_count *entry = counts->breakdowns[i]; entry != nullptr;
             entry = entry->next)
            add(counter_for(sum, i, entry->key), entry->count);
}

void counts_free(struct counts *counts)
{
    for (int i = 0; counts != nullptr && i < BREAKDOWN_COUNT; i++) {
        struct keyed_count *next = nullptr;
        for (struct keyed_count *entry = counts->breakdowns[i]; entry != nullptr; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(counts);
}
