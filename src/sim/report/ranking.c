#include "sim/report/ranking.h"

#include <math.h>

#include "sim/jitter.h"

static constexpr double LEVEL_WITHIN = 0.03;

static const char *const TITLES[FIGURE_COUNT] = {
    [FIGURE_FAILED] = "Fewest failures",
    [FIGURE_ATTEMPTS] = "Fewest attempts",
    [FIGURE_RETRY_PEAK] = "Lowest peak of retries",
    [FIGURE_P99] = "Lowest p99 latency",
    [FIGURE_RECOVERY] = "Quickest recovery",
    [FIGURE_DURATION] = "First to finish",
};

static unsigned all_runs(const struct study *study)
{
    return (1U << study->run_count) - 1;
}

/* Counts that differ by their square root, the scatter of chance, are no evidence either way. */
static bool is_level(const struct study *study, enum figure figure, double value, double lowest)
{
    double chance = FIGURES[figure].unit == UNIT_COUNT ? sqrt(value / study->setup.scenario->trials)
                                                       : (double)MILLISECOND;
    return value - lowest <= fmax(LEVEL_WITHIN * value, chance);
}

static bool is_judged(const struct study *study, enum figure figure)
{
    /* Where there is a recovery time, it says the same as the time to finish, and more sharply. */
    if (figure == FIGURE_DURATION)
        return !study_shows_figure(study, FIGURE_RECOVERY);
    return TITLES[figure] != nullptr && study_shows_figure(study, figure);
}

static unsigned best_on(const struct study *study, enum figure figure)
{
    double lowest = INFINITY;
    for (int i = 0; i < study->run_count; i++)
        lowest = fmin(lowest, study->runs[i].figures[figure]);
    unsigned best = 0;
    for (int i = 0; i < study->run_count; i++)
        if (is_level(study, figure, study->runs[i].figures[figure], lowest))
            best |= 1U << i;
    return best == all_runs(study) ? 0 : best;
}

/* How far a run is from the worst on each figure that separates the runs, as a share of the worst.
 * Counting wins instead would let two narrow ones outweigh a tenfold difference. */
static double score_of(const struct study *study, const struct ranking *ranking, int index)
{
    double score = 0;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        double worst = 0;
        for (int i = 0; i < study->run_count; i++)
            worst = fmax(worst, study->runs[i].figures[figure]);
        if (ranking->best[figure] != 0)
            score += 1 - study->runs[index].figures[figure] / worst;
    }
    return score;
}

static unsigned best_overall(const struct study *study, const struct ranking *ranking)
{
    unsigned failing_least = ranking->best[FIGURE_FAILED];
    double scores[JITTER_COUNT];
    double top = 0;
    for (int i = 0; i < study->run_count; i++) {
        bool eligible = failing_least == 0 || (failing_least >> i & 1) != 0;
        scores[i] = eligible ? score_of(study, ranking, i) : -1;
        top = fmax(top, scores[i]);
    }
    unsigned best = 0;
    for (int i = 0; i < study->run_count; i++)
        if (scores[i] >= top - LEVEL_WITHIN)
            best |= 1U << i;
    return best == all_runs(study) ? 0 : best;
}

struct ranking ranking_of(const struct study *study)
{
    struct ranking ranking = {};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (is_judged(study, figure))
            ranking.best[figure] = best_on(study, figure);
    ranking.overall = best_overall(study, &ranking);
    return ranking;
}

/* What follows the run at `index` in a list of the runs in `set`. */
static const char *separator_after(unsigned set, int index)
{
    int left = __builtin_popcount(set >> (index + 1));
    if (left == 0)
        return "";
    return left == 1 ? " and " : ", ";
}

void ranking_headline(const struct study *study, const struct ranking *ranking, struct buffer *out)
{
    buffer_add(out, text_of(ranking->overall == 0 ? "No jitter does best here" : "Best overall: "));
    for (int i = 0; i < study->run_count; i++)
        if ((ranking->overall >> i & 1) != 0)
            buffer_printf(out, "%s%s", jitter_word(study->runs[i].jitter),
                          separator_after(ranking->overall, i));
    buffer_add(out, TEXT("."));
}

void ranking_finding(const struct study *study, const struct ranking *ranking, enum figure figure,
                     struct buffer *out)
{
    enum amount_unit unit = FIGURES[figure].unit;
    const struct run *worst = &study->runs[0];
    buffer_printf(out, "%s: ", TITLES[figure]);
    for (int i = 0; i < study->run_count; i++) {
        const struct run *run = &study->runs[i];
        if (run->figures[figure] > worst->figures[figure])
            worst = run;
        if ((ranking->best[figure] >> i & 1) != 0)
            buffer_printf(out, "%s (%s)%s", jitter_word(run->jitter),
                          format_amount(unit, run->figures[figure]).text,
                          separator_after(ranking->best[figure], i));
    }
    buffer_printf(out, ", against %s with %s.", format_amount(unit, worst->figures[figure]).text,
                  jitter_word(worst->jitter));
}
