#include "sim/delays/schedule.h"

#include <stdlib.h>

#include "base/memory.h"
#include "policy/backoff.h"

static constexpr int REQUESTS_MOST = 200000;
static constexpr int DRAWS_MOST = 5000000;

struct sampler {
    struct random random;
    struct histogram delays, totals;
    size_t count;
    struct sample {
        duration previous, total;
    } samples[REQUESTS_MOST];
};

static void bound(const struct backoff_rules *rules, int retry, struct scheduled_retry *row)
{
    struct scheduled_retry before = retry > 1 ? row[-1] : (struct scheduled_retry){};
    duration low = backoff_range(rules, retry, before.delay[STATISTIC_LEAST]).low;
    duration high = backoff_range(rules, retry, before.delay[STATISTIC_GREATEST]).high;
    row->delay[STATISTIC_LEAST] = greatest(low, rules->min);
    row->delay[STATISTIC_GREATEST] = greatest(high, row->delay[STATISTIC_LEAST]);
    row->total[STATISTIC_LEAST] = before.total[STATISTIC_LEAST] + row->delay[STATISTIC_LEAST];
    row->total[STATISTIC_GREATEST] =
        before.total[STATISTIC_GREATEST] + row->delay[STATISTIC_GREATEST];
}

static void take_quantiles(struct histogram *histogram, duration *statistics)
{
    statistics[STATISTIC_MEDIAN] = histogram_quantile(histogram, 0.5);
    statistics[STATISTIC_P99] = histogram_quantile(histogram, 0.99);
    *histogram = (struct histogram){};
}

static void sample(struct schedule *schedule, struct sampler *sampler, int retry)
{
    size_t in_time = 0;
    for (struct sample *each = sampler->samples; each < sampler->samples + sampler->count; each++) {
        each->previous =
            backoff_delay(&schedule->policy.backoff, retry, each->previous, &sampler->random);
        each->total += each->previous;
        histogram_add(&sampler->delays, each->previous);
        histogram_add(&sampler->totals, each->total);
        if (each->total < schedule->policy.retry.deadline) {
            histogram_add(&schedule->delays, each->previous);
            in_time++;
        }
    }
    struct scheduled_retry *row = &schedule->retries[retry - 1];
    row->in_time = (double)in_time / (double)sampler->count;
    take_quantiles(&sampler->delays, row->delay);
    take_quantiles(&sampler->totals, row->total);
}

static int first_past_deadline(const struct schedule *schedule, enum statistic statistic)
{
    for (int i = 0; i < schedule->count; i++)
        if (schedule->retries[i].total[statistic] >= schedule->policy.retry.deadline)
            return i + 1;
    return 0;
}

struct schedule *schedule_new(const struct policy *policy)
{
    struct schedule *schedule = must_zeroed(sizeof *schedule);
    schedule->policy = *policy;
    schedule->count = policy->retry.max_attempts - 1;
    schedule->retries = must_zeroed((size_t)policy->retry.max_attempts * sizeof *schedule->retries);
    struct sampler *sampler = must_zeroed(sizeof *sampler);
    sampler->count = (size_t)least(REQUESTS_MOST, DRAWS_MOST / policy->retry.max_attempts);
    for (int retry = 1; retry <= schedule->count; retry++) {
        bound(&policy->backoff, retry, &schedule->retries[retry - 1]);
        sample(schedule, sampler, retry);
    }
    free(sampler);
    schedule->may_be_cut = first_past_deadline(schedule, STATISTIC_GREATEST);
    schedule->always_cut = first_past_deadline(schedule, STATISTIC_LEAST);
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->retries);
    free(schedule);
}
