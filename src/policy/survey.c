#include "policy/survey.h"

void survey_refresh(struct survey *survey, struct breaker *const *endpoints, int count,
                    uint64_t changes)
{
    if (survey->changes == changes && survey->endpoints == endpoints && survey->count == count)
        return;
    *survey = (struct survey){.endpoints = endpoints, .count = count, .changes = changes};
    struct outage *outage = &survey->outage;
    for (int i = 0; i < count; i++) {
        const struct breaker *breaker = endpoints[i];
        struct condition condition = breaker_condition(breaker);
        endpoint_set_add(&survey->in_state[condition.state], i);
        outage->like_restart |= condition.like_restart;
        outage->timed_out |= condition.timed_out;
        outage->began = greatest(outage->began, breaker->outage_began);
        outage->recovered_at = greatest(outage->recovered_at, breaker->recovered_at);
    }
    outage->is_total = !survey_has(survey, BREAKER_CLOSED);
}
