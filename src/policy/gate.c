#include "policy/gate.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/answer_times.h"
#include "policy/gate_state.h"

/* One block of memory, with the name's text after the state. */
struct named {
    const char *name;
    uint64_t state[];
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static void *find_state(void *const *tree, const char *name)
{
    struct named **found = tfind(&(struct named){name}, tree, compare_names);
    return found != nullptr ? (*found)->state : nullptr;
}

static void *add_state(void **tree, const char *name, size_t size)
{
    size_t name_size = strlen(name) + 1;
    struct named *named = must_zeroed(sizeof *named + size + name_size);
    named->name = memcpy((char *)named->state + size, name, name_size);
    must(tsearch(named, tree, compare_names));
    return named->state;
}

struct gate *gate_new(struct budget_rules budget, struct breaker_rules breaker, uint64_t seed,
                      instant now)
{
    struct gate *gate = must_zeroed(sizeof *gate);
    pthread_mutex_init(&gate->lock, nullptr);
    gate->due = NEVER;
    gate->now = now;
    gate->rules = breaker;
    gate->random.state = seed;
    budget_init(&gate->budget, budget);
    return gate;
}

void gate_free(struct gate *gate)
{
    for (struct backlog *next = nullptr; gate->backlogs != nullptr; gate->backlogs = next) {
        next = gate->backlogs->next;
        backlog_free(gate->backlogs);
    }
    tdestroy(gate->endpoint_names, free);
    tdestroy(gate->route_names, free);
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

static void update(struct gate *gate)
{
    for (struct breaker *breaker = gate->breakers; breaker != nullptr; breaker = breaker->next) {
        breaker_forget(breaker, gate->rules, gate->now);
        breaker->has_backlog = false;
    }
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next)
        backlog_update(backlog, gate->rules.max_wait, gate->now);
}

void gate_lock(struct gate *gate, instant now)
{
    pthread_mutex_lock(&gate->lock);
    if (now > gate->now) {
        gate->now = now;
        update(gate);
    }
}

void gate_unlock(struct gate *gate)
{
    update(gate);
    instant due = NEVER;
    for (struct breaker *breaker = gate->breakers; breaker != nullptr; breaker = breaker->next)
        due = least(due, breaker_due(breaker, gate->rules));
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next)
        due = least(due, backlog_due(backlog, gate->rules.max_wait));
    atomic_store_explicit(&gate->due, due, memory_order_release);
    pthread_mutex_unlock(&gate->lock);
}

void gate_configure(struct gate *gate, struct budget_rules budget, struct breaker_rules breaker,
                    instant now)
{
    gate_lock(gate, now);
    gate->rules = breaker;
    budget_configure(&gate->budget, budget, gate->now);
    gate_unlock(gate);
}

struct breaker *gate_endpoint(struct gate *gate, const char *name)
{
    pthread_mutex_lock(&gate->lock);
    struct breaker *breaker = find_state(&gate->endpoint_names, name);
    if (breaker == nullptr) {
        breaker = add_state(&gate->endpoint_names, name, sizeof *breaker);
        breaker->next = gate->breakers;
        gate->breakers = breaker;
    }
    pthread_mutex_unlock(&gate->lock);
    return breaker;
}

struct answer_times *gate_route(struct gate *gate, const char *name)
{
    pthread_mutex_lock(&gate->lock);
    struct answer_times *times = find_state(&gate->route_names, name);
    if (times == nullptr) {
        times = add_state(&gate->route_names, name, sizeof *times);
        times->threshold = NEVER;
    }
    pthread_mutex_unlock(&gate->lock);
    return times;
}

struct backlog *gate_backlog(struct gate *gate, struct breaker *const *endpoints, int count)
{
    struct backlog **link = &gate->backlogs;
    for (; *link != nullptr; link = &(*link)->next)
        if (backlog_is_for(*link, endpoints, count))
            return *link;
    *link = backlog_new(endpoints, count);
    return *link;
}

instant gate_due(const struct gate *gate)
{
    return gate->due;
}

static struct gate_step find_work(struct gate *gate)
{
    for (struct breaker *breaker = gate->breakers; breaker != nullptr; breaker = breaker->next)
        if (breaker_start_probe(breaker, &gate->random, gate->now))
            return (struct gate_step){.action = GATE_PROBE, .endpoint = breaker};
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next) {
        const struct waiter *waiter =
            backlog_wake(backlog, gate->rules.max_wait, &gate->random, gate->now);
        if (waiter != nullptr)
            return (struct gate_step){.action = GATE_WAKE, .ticket = waiter->ticket};
    }
    return (struct gate_step){.action = GATE_SLEEP};
}

struct gate_step gate_next(struct gate *gate, instant now)
{
    gate_lock(gate, now);
    struct gate_step step = find_work(gate);
    gate_unlock(gate);
    step.at = gate_due(gate);
    return step;
}

void gate_probed(struct gate *gate, struct breaker *endpoint, bool connected, instant now)
{
    gate_lock(gate, now);
    breaker_end_probe(endpoint, connected, gate->now);
    gate_unlock(gate);
}

enum breaker_state gate_breaker_state(struct gate *gate, struct breaker *endpoint, instant now)
{
    gate_lock(gate, now);
    enum breaker_state state = endpoint->state;
    gate_unlock(gate);
    return state;
}

double gate_tokens_left(struct gate *gate, instant now)
{
    gate_lock(gate, now);
    double left = budget_left(&gate->budget, gate->now);
    gate_unlock(gate);
    return left;
}

size_t gate_waiting(struct gate *gate)
{
    size_t waiting = 0;
    pthread_mutex_lock(&gate->lock);
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next)
        waiting += backlog->by_age.count;
    pthread_mutex_unlock(&gate->lock);
    return waiting;
}
