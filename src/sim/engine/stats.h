/* What one run has counted, summed over its trials. */
#ifndef RETRYD_SIM_ENGINE_STATS_H
#define RETRYD_SIM_ENGINE_STATS_H

#include "base/histogram.h"
#include "policy/reasons.h"
#include "sim/engine/fault.h"
#include "sim/engine/timeline.h"

constexpr int PEAK_WINDOW_MS = 50;

/* The most events in any window, which slides by the millisecond. */
struct peak {
    uint64_t most, current;
    int64_t millisecond;
    uint32_t counts[PEAK_WINDOW_MS];
};

enum attempt_kind { ATTEMPT_FIRST, ATTEMPT_RETRY, ATTEMPT_HEDGE, ATTEMPT_KIND_COUNT };

/* How a request ended. */
struct ending {
    instant began;
    bool post, failed;
    bool helped; /* it was retried, or a breaker held it */
    enum stop_reason reason;
};

struct run_stats {
    struct period faulty;
    int trials;
    uint64_t requests, failed, failed_posts, saved;
    uint64_t stops[STOP_REASON_COUNT];     /* STOP_NONE: errors that the policy calls a success */
    uint64_t attempts[ATTEMPT_KIND_COUNT]; /* that reached the service */
    uint64_t failed_connects;              /* probes too */
    uint64_t fault_requests, fault_attempts;
    double peak, retry_peak, run_time, recovery, last_failure;
    struct histogram latencies, delays;
    struct timeline timeline;
    struct trial_stats {
        struct peak peak, retry_peak;
        instant last_answer, last_trouble, last_failure;
    } trial;
};

void stats_attempt(struct run_stats *stats, enum attempt_kind kind, instant now);
void stats_request(struct run_stats *stats, struct ending ending, instant now);
void stats_end_trial(struct run_stats *stats);

#endif
