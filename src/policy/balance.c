#include "policy/balance.h"

#include "policy/gate_state.h"

/* Endpoints take turns. One loses its turn only to a rival that is this many times cheaper, so that
 * equal endpoints get equal shares. */
static constexpr int CLEARLY_CHEAPER = 2;
static constexpr int RIVALS = 3;

static struct endpoint_set usable_among(const struct call *call, struct endpoint_set set)
{
    return endpoint_set_without(endpoint_set_without(set, call->unavailable), call->deferred);
}

static struct endpoint_set usable_in(const struct call *call, enum breaker_state state)
{
    const struct plan *plan = call->plan;
    return usable_among(
        call, gate_survey(plan->gate, plan->endpoints, plan->endpoint_count)->in_state[state]);
}

bool balance_has(const struct call *call, enum breaker_state state)
{
    struct endpoint_set usable = usable_in(call, state);
    return !endpoint_set_is_empty(&usable);
}

/* The endpoints among which a choice is made. */
struct candidates {
    struct endpoint_set set;
    int count;
    bool is_whole_plan;
};

static int pick(const struct candidates *candidates, uint64_t number)
{
    int place = (int)(number % candidates->count);
    return candidates->is_whole_plan ? place : endpoint_set_nth(&candidates->set, place);
}

static int compare_with_rivals(const struct plan *plan, const struct candidates *candidates,
                               int own, struct random *random)
{
    int best = own;
    int64_t to_beat = load_cost(&plan->endpoints[own]->load) / CLEARLY_CHEAPER + 1;
    int rival = pick(candidates, random_next(random));
    for (int met = 0; met < least(RIVALS, candidates->count - 1);
         rival = endpoint_set_after(&candidates->set, rival)) {
        if (rival == own)
            continue;
        met++;
        int64_t cost = load_cost(&plan->endpoints[rival]->load);
        if (cost < to_beat) {
            best = rival;
            to_beat = cost;
        }
    }
    if (best != own)
        load_note_passed_over(&plan->endpoints[own]->load);
    return best;
}

static int choose_among(struct call *call, struct endpoint_set usable)
{
    const struct plan *plan = call->plan;
    if (endpoint_set_is_empty(&usable))
        return NO_ENDPOINT;
    if (plan->endpoint_count == 1)
        return 0;
    int preferred = call->preferred != nullptr ? plan_index_of(plan, call->preferred) : NO_ENDPOINT;
    if (preferred != NO_ENDPOINT && endpoint_set_has(&usable, preferred))
        return preferred;

    /* Retries stay out of the rotation, or a bad endpoint would get every first attempt. */
    uint64_t turn = endpoint_set_is_empty(&call->tried) ? atomic_fetch_add(&plan->gate->rotation, 1)
                                                        : random_next(call->random);
    struct endpoint_set untried = endpoint_set_without(usable, call->tried);
    bool has_tried_all = endpoint_set_is_empty(&untried);
    struct candidates candidates = {.set = has_tried_all ? usable : untried};
    candidates.count = endpoint_set_count(&candidates.set);
    candidates.is_whole_plan = candidates.count == plan->endpoint_count;
    int own = pick(&candidates, turn);
    return has_tried_all ? own
                         : compare_with_rivals(plan, &candidates, own, &(struct random){turn});
}

int balance_choose(struct call *call, enum breaker_state state)
{
    return choose_among(call, usable_in(call, state));
}

int balance_choose_any(struct call *call)
{
    int count = call->plan->endpoint_count;
    if (count == 1 && call_is_fresh(call))
        return 0;
    return choose_among(call, usable_among(call, endpoint_set_of_first(count)));
}
