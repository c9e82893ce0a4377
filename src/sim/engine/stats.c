#include "sim/engine/stats.h"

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

static bool during_faults(const struct run_stats *stats, instant at)
{
    return at >= stats->faulty.from && at < stats->faulty.to;
}

void stats_attempt(struct run_stats *stats, enum attempt_kind kind, instant now)
{
    stats->attempts[kind]++;
    stats->fault_attempts += during_faults(stats, now);
    peak_add(&stats->trial.peak, now);
    if (kind != ATTEMPT_FIRST)
        peak_add(&stats->trial.retry_peak, now);
    timeline_add(&stats->timeline, kind == ATTEMPT_FIRST ? SERIES_FIRST_ATTEMPTS : SERIES_RETRIES,
                 now);
}

void stats_request(struct run_stats *stats, struct ending ending, instant now)
{
    enum series series = SERIES_SUCCEEDED;
    if (ending.failed) {
        series = SERIES_FAILED;
        stats->failed++;
        stats->failed_posts += ending.post;
        stats->stops[ending.reason]++;
        stats->trial.last_failure = now;
    } else if (ending.helped) {
        series = SERIES_SAVED;
        stats->saved++;
    }
    if (series != SERIES_SUCCEEDED)
        stats->trial.last_trouble = now;
    stats->trial.last_answer = now;
    stats->requests++;
    stats->fault_requests += during_faults(stats, ending.began);
    timeline_add(&stats->timeline, series, now);
    histogram_add(&stats->latencies, now - ending.began);
}

void stats_end_trial(struct run_stats *stats)
{
    const struct trial_stats *trial = &stats->trial;
    stats->peak += (double)trial->peak.most;
    stats->retry_peak += (double)trial->retry_peak.most;
    stats->run_time += (double)trial->last_answer;
    stats->recovery += (double)greatest(trial->last_trouble - stats->faulty.to, 0);
    stats->last_failure += (double)greatest(trial->last_failure - stats->faulty.to, 0);
    stats->trials++;
    stats->trial = (struct trial_stats){};
}
