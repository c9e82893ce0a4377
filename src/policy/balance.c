#include "policy/balance.h"

#include "policy/gate_state.h"

/* Endpoints take turns. One loses its turn only to a rival that is this many times cheaper, so that
 * equal endpoints get equal shares. */
static constexpr int CLEARLY_CHEAPER = 2;
static constexpr int RIVALS = 3;

static bool is_usable(const struct call *call, int index, enum breaker_state state)
{
    return call->plan->endpoints[index]->state == state &&
           !endpoint_set_has(&call->unavailable, index) &&
           !endpoint_set_has(&call->deferred, index);
}

static bool is_fresh(const struct call *call, int index, enum breaker_state state)
{
    return is_usable(call, index, state) && !endpoint_set_has(&call->tried, index);
}

bool balance_has(const struct call *call, enum breaker_state state)
{
    for (int i = 0; i < call->plan->endpoint_count; i++)
        if (is_usable(call, i, state))
            return true;
    return false;
}

typedef bool endpoint_test(const struct call *call, int index, enum breaker_state state);

static int draw_among(const struct call *call, endpoint_test *fits, enum breaker_state state,
                      struct random *random)
{
    uint8_t found[ENDPOINTS_MAX];
    int count = 0;
    for (int i = 0; i < call->plan->endpoint_count; i++)
        if (fits(call, i, state))
            found[count++] = (uint8_t)i;
    return count > 0 ? found[random_next(random) % count] : NO_ENDPOINT;
}

static int compare_with_rivals(const struct call *call, int own, enum breaker_state state,
                               struct random *random)
{
    struct breaker *const *endpoints = call->plan->endpoints;
    int others = call->plan->endpoint_count - 1;
    int offset = (int)(random_next(random) % others);
    int best = own;
    int64_t to_beat = load_cost(&endpoints[own]->load) / CLEARLY_CHEAPER + 1;
    for (int i = 0; i < least(RIVALS, others); i++) {
        int rival = (own + 1 + (offset + i) % others) % (others + 1);
        int64_t cost = load_cost(&endpoints[rival]->load);
        if (cost < to_beat && is_fresh(call, rival, state)) {
            best = rival;
            to_beat = cost;
        }
    }
    if (best != own)
        load_note_passed_over(&endpoints[own]->load);
    return best;
}

int balance_choose(struct call *call, enum breaker_state state)
{
    const struct plan *plan = call->plan;
    if (plan->endpoint_count == 1)
        return is_usable(call, 0, state) ? 0 : NO_ENDPOINT;
    int preferred = call->preferred != nullptr ? plan_index_of(plan, call->preferred) : NO_ENDPOINT;
    if (preferred != NO_ENDPOINT && is_usable(call, preferred, state))
        return preferred;

    /* Retries stay out of the rotation, or a bad endpoint would get every first attempt. */
    uint64_t turn = endpoint_set_is_empty(&call->tried) ? atomic_fetch_add(&plan->gate->rotation, 1)
                                                        : random_next(call->random);
    struct random random = {turn};
    int own = (int)(turn % plan->endpoint_count);
    if (!is_fresh(call, own, state))
        own = draw_among(call, is_fresh, state, &random);
    if (own == NO_ENDPOINT)
        own = draw_among(call, is_usable, state, &random);
    return own == NO_ENDPOINT ? own : compare_with_rivals(call, own, state, &random);
}
