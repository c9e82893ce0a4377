#include "sim/ledger.h"

static void peak_add(struct peak *peak, instant now)
{
    int64_t millisecond = now / MILLISECOND;
    for (int64_t i = greatest(peak->millisecond, millisecond - PEAK_WINDOW_MS); i < millisecond;) {
        uint32_t *expired = &peak->counts[++i % PEAK_WINDOW_MS];
        peak->current -= *expired;
        *expired = 0;
    }
    peak->millisecond = millisecond;
    peak->counts[millisecond % PEAK_WINDOW_MS]++;
    if (++peak->current > peak->most)
        peak->most = peak->current;
}

static bool during_faults(const struct ledger *ledger, instant at)
{
    return at >= ledger->faulty.from && at < ledger->faulty.to;
}

void ledger_attempt(struct ledger *ledger, enum attempt_kind kind, instant now)
{
    ledger->attempts[kind]++;
    ledger->fault_attempts += during_faults(ledger, now);
    peak_add(&ledger->trial.peak, now);
    if (kind != ATTEMPT_FIRST)
        peak_add(&ledger->trial.retry_peak, now);
    timeline_add(&ledger->timeline, kind == ATTEMPT_FIRST ? SERIES_FIRST_ATTEMPTS : SERIES_RETRIES,
                 now);
}

void ledger_request(struct ledger *ledger, struct ending ending, instant now)
{
    enum series series = SERIES_SUCCEEDED;
    if (ending.failed) {
        series = SERIES_FAILED;
        ledger->failed++;
        ledger->failed_posts += ending.post;
        ledger->stops[ending.reason]++;
        ledger->trial.last_failure = now;
    } else if (ending.helped) {
        series = SERIES_SAVED;
        ledger->saved++;
    }
    if (series != SERIES_SUCCEEDED)
        ledger->trial.last_trouble = now;
    ledger->trial.last_answer = now;
    ledger->requests++;
    ledger->fault_requests += during_faults(ledger, ending.began);
    timeline_add(&ledger->timeline, series, now);
    histogram_add(&ledger->latencies, now - ending.began);
}

void ledger_end_trial(struct ledger *ledger)
{
    const struct ledger_trial *trial = &ledger->trial;
    ledger->peak += (double)trial->peak.most;
    ledger->retry_peak += (double)trial->retry_peak.most;
    ledger->run_time += (double)trial->last_answer;
    ledger->recovery += (double)greatest(trial->last_trouble - ledger->faulty.to, 0);
    ledger->last_failure += (double)greatest(trial->last_failure - ledger->faulty.to, 0);
    ledger->trials++;
    ledger->trial = (struct ledger_trial){};
}
