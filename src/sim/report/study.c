#include "sim/report/study.h"

#include <math.h>

#include "sim/engine/size.h"

const struct figure_name FIGURES[FIGURE_COUNT] = {
#define FIGURE(constant, key, unit, label) {key, label, unit},
#include "sim/report/figures.def"
#undef FIGURE
};

struct watch {
    const struct study *study;
    study_progress *progress;
    void *context;
};

static void tick(void *watcher)
{
    const struct watch *watch = watcher;
    const struct study *study = watch->study;
    const struct scenario *scenario = study->setup.scenario;
    double answered = 0;
    for (int i = 0; i < study->run_count; i++)
        answered += (double)study->runs[i].stats.requests;
    double all = (double)scenario_requests(scenario) * scenario->trials * study->run_count;
    watch->progress(watch->context, answered / all);
}

static void take_counts(struct run *run)
{
    const struct run_stats *stats = &run->stats;
    double trials = stats->trials;
    double *figures = run->figures;
    figures[FIGURE_REQUESTS] = (double)stats->requests / trials;
    figures[FIGURE_FAILED] = (double)stats->failed / trials;
    figures[FIGURE_FAILED_POSTS] = (double)stats->failed_posts / trials;
    figures[FIGURE_SAVED] = (double)stats->saved / trials;
    figures[FIGURE_RETRIES] = (double)stats->attempts[ATTEMPT_RETRY] / trials;
    figures[FIGURE_HEDGES] = (double)stats->attempts[ATTEMPT_HEDGE] / trials;
    figures[FIGURE_ATTEMPTS] = (double)stats->attempts[ATTEMPT_FIRST] / trials +
                               figures[FIGURE_RETRIES] + figures[FIGURE_HEDGES];
    figures[FIGURE_FAILED_CONNECTS] = (double)stats->failed_connects / trials;
    figures[FIGURE_FAULT_REQUESTS] = (double)stats->fault_requests / trials;
    figures[FIGURE_FAULT_ATTEMPTS] = (double)stats->fault_attempts / trials;
    figures[FIGURE_PEAK] = stats->peak / trials;
    figures[FIGURE_RETRY_PEAK] = stats->retry_peak / trials;
    figures[FIGURE_LOAD] = figures[FIGURE_ATTEMPTS] / figures[FIGURE_REQUESTS];
    figures[FIGURE_FAULT_LOAD] = stats->fault_requests > 0
                                     ? (double)stats->fault_attempts / (double)stats->fault_requests
                                     : NAN;
    for (int reason = 0; reason < STOP_REASON_COUNT; reason++)
        run->stops[reason] = (double)stats->stops[reason] / trials;
}

static void take_times(struct run *run)
{
    const struct run_stats *stats = &run->stats;
    double *figures = run->figures;
    bool faults_end = stats->faulty.to < NEVER;
    figures[FIGURE_P50] = (double)histogram_quantile(&stats->latencies, 0.5);
    figures[FIGURE_P99] = (double)histogram_quantile(&stats->latencies, 0.99);
    figures[FIGURE_RECOVERY] = faults_end ? stats->recovery / stats->trials : NAN;
    figures[FIGURE_LAST_FAILURE] = faults_end ? stats->last_failure / stats->trials : NAN;
    figures[FIGURE_DURATION] = stats->run_time / stats->trials;
}

/* Gives every run the same bins, so that their charts can share an axis. */
static void align_timelines(struct study *study)
{
    int doublings = 0;
    for (int i = 0; i < study->run_count; i++)
        doublings = (int)greatest(doublings, study->runs[i].stats.timeline.doublings);
    for (int i = 0; i < study->run_count; i++)
        while (study->runs[i].stats.timeline.doublings < doublings)
            timeline_double(&study->runs[i].stats.timeline);
}

bool study_play(struct study *study, bool compare, study_progress *progress, void *context)
{
    study->run_count = compare ? JITTER_COUNT : 1;
    if (!size_fits(&study->setup, study->run_count))
        return false;
    struct watch watch = {study, progress, context};
    struct setup setup = study->setup;
    setup.tick = progress != nullptr ? tick : nullptr;
    setup.watcher = &watch;
    for (int i = 0; i < study->run_count; i++) {
        struct run *run = &study->runs[i];
        run->jitter = compare ? (enum jitter)i : study->setup.policy.backoff.jitter;
        setup.policy.backoff.jitter = run->jitter;
        if (!engine_run(&setup, &run->stats)) {
            size_report_too_many_open(&setup);
            return false;
        }
        take_counts(run);
        take_times(run);
    }
    align_timelines(study);
    return true;
}

const char *study_stop_word(enum stop_reason reason)
{
    return reason == STOP_NONE ? "not_in_statuses" : stop_reason_word(reason);
}

bool study_shows_figure(const struct study *study, enum figure figure)
{
    return FIGURES[figure].label != nullptr && !isnan(study->runs[0].figures[figure]);
}

bool study_shows_stop(const struct study *study, enum stop_reason reason)
{
    for (int i = 0; i < study->run_count; i++)
        if (study->runs[i].stops[reason] > 0)
            return true;
    return false;
}
