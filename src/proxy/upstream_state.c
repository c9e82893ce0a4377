#include "proxy/upstream_state.h"

#include <search.h>

#include "base/memory.h"
#include "base/random.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct upstream_state *)a)->name,
                  ((const struct upstream_state *)b)->name);
}

struct upstream_state *upstream_state_for(struct upstream_states *states,
                                          const struct upstream_settings *settings)
{
    struct upstream_state **known =
        tfind(&(struct upstream_state){.name = settings->name}, &states->by_name, compare_names);
    if (known != nullptr)
        return *known;
    struct upstream_state *state = must_zeroed(sizeof *state);
    state->name = must(strdup(settings->name));
    state->number = states->all.count;
    state->gate =
        gate_new(settings->budget, settings->breaker, random_from_system().state, clock_now());
    gate_want_news(state->gate);
    must(tsearch(state, &states->by_name, compare_names));
    return *VECTOR_ADD(&states->all) = state;
}

static void free_state(void *item)
{
    struct upstream_state *state = item;
    gate_free(state->gate);
    free(state->name);
    free(state);
}

void upstream_states_free(struct upstream_states *states)
{
    tdestroy(states->by_name, free_state);
    VECTOR_FREE(&states->all);
}
