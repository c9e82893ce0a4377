#include "policy/gate.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/answer_times.h"
#include "policy/gate_state.h"

static constexpr duration NEWS_GAP = SECOND;
static constexpr int NEWS_BURST = 10;

/* One block of memory, with the name's text after the state. */
struct named {
    const char *name;
    uint64_t state[];
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static struct named *find_named(void *const *tree, const char *name)
{
    struct named **found = tfind(&(struct named){name}, tree, compare_names);
    return found != nullptr ? *found : nullptr;
}

/* A new one's state is `size` zeros. */
static struct named *find_or_add_named(void **tree, const char *name, size_t size)
{
    struct named *named = find_named(tree, name);
    if (named != nullptr)
        return named;
    size_t name_size = strlen(name) + 1;
    named = must_zeroed(sizeof *named + size + name_size);
    named->name = memcpy((char *)named->state + size, name, name_size);
    must(tsearch(named, tree, compare_names));
    return named;
}

struct gate *gate_new(struct budget_rules budget, struct breaker_rules breaker, uint64_t seed,
                      instant now)
{
    struct gate *gate = must_zeroed(sizeof *gate);
    pthread_mutex_init(&gate->lock, nullptr);
    gate->due = NEVER;
    gate->next_news = NEVER;
    gate->waiting_most = SIZE_MAX;
    TAILQ_INIT(&gate->roster.with_news);
    gate->now = now;
    gate->rules = breaker;
    gate->random.state = seed;
    budget_init(&gate->budget, budget);
    return gate;
}

static void free_route(void *named)
{
    answer_times_free(&((struct route_state *)((struct named *)named)->state)->times);
    free(named);
}

void gate_free(struct gate *gate)
{
    for (struct backlog *next = nullptr; gate->backlogs != nullptr; gate->backlogs = next) {
        next = gate->backlogs->next;
        backlog_free(gate->backlogs);
    }
    roster_free(&gate->roster);
    tdestroy(gate->endpoint_names, free);
    tdestroy(gate->route_names, free_route);
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

void gate_watch(struct gate *gate, struct breaker *breaker)
{
    if (breaker->known.state == BREAKER_CLOSED && !breaker->has_news)
        breaker->turned_away_before = gate->turned_away;
    if (breaker->state == BREAKER_FAILING && breaker->known.state != BREAKER_FAILING)
        gate->attempted_at = gate->now;
    roster_update(&gate->roster, breaker, gate->rules);
}

const struct survey *gate_survey(struct gate *gate, struct breaker *const *endpoints, int count)
{
    survey_refresh(&gate->survey, endpoints, count, gate->roster.changes);
    return &gate->survey;
}

static instant news_due(const struct gate *gate)
{
    return TAILQ_EMPTY(&gate->roster.with_news) ? NEVER : gate->next_news;
}

/* Frees those that are idle, and those of an endpoint that is `gone`, which may be nullptr. */
static void drop_backlogs(struct gate *gate, const struct breaker *gone)
{
    for (struct backlog **link = &gate->backlogs; *link != nullptr;) {
        struct backlog *backlog = *link;
        if (backlog_is_needed(backlog, gone)) {
            link = &backlog->next;
        } else {
            *link = backlog->next;
            backlog_free(backlog);
        }
    }
}

/* Endpoints are probed for as long as a call waits for them. */
static void tell_endpoints(struct gate *gate, struct backlog *backlog)
{
    bool is_awaiting = backlog->by_age.count > 0;
    if (is_awaiting == backlog->is_awaiting)
        return;
    backlog->is_awaiting = is_awaiting;
    for (int i = 0; i < backlog->endpoint_count; i++) {
        backlog->endpoints[i]->awaited += is_awaiting ? 1 : -1;
        backlog->endpoints[i]->missed = true;
        gate_watch(gate, backlog->endpoints[i]);
    }
}

static void survey_backlog(const struct gate *gate, struct backlog *backlog)
{
    survey_refresh(&backlog->survey, backlog->endpoints, backlog->endpoint_count,
                   gate->roster.changes);
}

static void update(struct gate *gate)
{
    for (struct breaker *breaker;
         (breaker = roster_to_forget(&gate->roster, gate->now)) != nullptr;) {
        breaker_forget(breaker, gate->now);
        gate_watch(gate, breaker);
    }
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next) {
        tell_endpoints(gate, backlog);
        survey_backlog(gate, backlog);
        backlog_update(backlog, gate->now);
    }
    drop_backlogs(gate, nullptr);
}

void gate_lock(struct gate *gate, instant now)
{
    pthread_mutex_lock(&gate->lock);
    if (now > gate->now) {
        gate->now = now;
        update(gate);
    }
}

static bool dismisses(const struct gate *gate, const struct backlog *backlog)
{
    return gate->waiting_most == 0 && backlog_is_stuck(backlog);
}

void gate_unlock(struct gate *gate)
{
    update(gate);
    instant due = least(roster_due(&gate->roster), news_due(gate));
    bool is_pressed = false;
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next) {
        due = least(due, dismisses(gate, backlog) ? gate->now
                                                  : backlog_due(backlog, gate->attempted_at));
        is_pressed |= backlog_is_pressed(backlog);
    }
    atomic_store_explicit(&gate->is_pressed, is_pressed, memory_order_release);
    atomic_store_explicit(&gate->due, due, memory_order_release);
    pthread_mutex_unlock(&gate->lock);
}

static void watch_named(const void *node, VISIT visit, void *gate)
{
    if (visit == postorder || visit == leaf)
        gate_watch(gate, (struct breaker *)(*(struct named *const *)node)->state);
}

void gate_configure(struct gate *gate, struct budget_rules budget, struct breaker_rules breaker,
                    instant now)
{
    gate_lock(gate, now);
    gate->rules = breaker;
    twalk_r(gate->endpoint_names, watch_named, gate);
    budget_configure(&gate->budget, budget, gate->now);
    gate_unlock(gate);
}

void gate_limit_waiting(struct gate *gate, size_t most)
{
    gate_lock(gate, 0);
    gate->waiting_most = most;
    gate_unlock(gate);
}

void gate_want_news(struct gate *gate)
{
    gate_lock(gate, 0);
    gate->next_news = least(gate->next_news, gate->now - NEWS_BURST * NEWS_GAP);
    gate_unlock(gate);
}

struct breaker *gate_endpoint(struct gate *gate, const char *name)
{
    pthread_mutex_lock(&gate->lock);
    struct named *named = find_or_add_named(&gate->endpoint_names, name, sizeof(struct breaker));
    struct breaker *breaker = (struct breaker *)named->state;
    breaker->name = named->name;
    breaker->holds++;
    pthread_mutex_unlock(&gate->lock);
    return breaker;
}

static void drop_hold(struct gate *gate, struct breaker *breaker)
{
    if (--breaker->holds > 0)
        return;
    drop_backlogs(gate, breaker);
    roster_remove(&gate->roster, breaker);
    struct named *named = find_named(&gate->endpoint_names, breaker->name);
    tdelete(named, &gate->endpoint_names, compare_names);
    free(named);
}

void gate_endpoint_release(struct gate *gate, struct breaker *endpoint)
{
    gate_lock(gate, 0);
    gate->roster.changes++; /* another list may now take the address of the one surveyed */
    drop_hold(gate, endpoint);
    gate_unlock(gate);
}

struct answer_times *gate_route(struct gate *gate, const char *name)
{
    pthread_mutex_lock(&gate->lock);
    bool is_new = find_named(&gate->route_names, name) == nullptr;
    struct named *named = find_or_add_named(&gate->route_names, name, sizeof(struct route_state));
    struct answer_times *times = &((struct route_state *)named->state)->times;
    if (is_new)
        times->threshold = NEVER;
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
    survey_backlog(gate, *link);
    return *link;
}

struct backlog *gate_pause_backlog(struct gate *gate, struct pause *pause)
{
    struct backlog **link = &gate->backlogs;
    while (*link != nullptr && (*link)->pause != pause)
        link = &(*link)->next;
    if (*link == nullptr)
        *link = backlog_for_pause(pause);
    return *link;
}

instant gate_due(const struct gate *gate)
{
    return gate->due;
}

static struct gate_step tell_news(struct gate *gate, struct breaker *breaker)
{
    struct gate_step step = {.action = GATE_NEWS,
                             .news = {.event = NEWS_OPENED,
                                      .cause = breaker->cause,
                                      .failures = breaker->failures,
                                      .waiting = gate_count_waiting(gate),
                                      .merged = breaker->untold_changes - 1}};
    snprintf(step.news.endpoint, sizeof step.news.endpoint, "%s", breaker->name);
    if (breaker->state == BREAKER_CLOSED) {
        step.news.event = breaker->forgotten ? NEWS_FORGOTTEN : NEWS_RECOVERED;
        step.news.lasted = breaker->closed_at - breaker->outage_began;
        step.news.turned_away = gate->turned_away - breaker->turned_away_before;
    }
    breaker->untold_changes = 0;
    gate->next_news = greatest(gate->next_news, gate->now - (NEWS_BURST - 1) * NEWS_GAP) + NEWS_GAP;
    gate_watch(gate, breaker);
    return step;
}

static struct gate_step find_work(struct gate *gate)
{
    if (gate->now >= news_due(gate))
        return tell_news(gate, TAILQ_FIRST(&gate->roster.with_news));
    struct breaker *breaker = roster_to_probe(&gate->roster, gate->now);
    if (breaker != nullptr) {
        breaker_start_probe(breaker, gate->roster.open_count, &gate->random, gate->now);
        gate_watch(gate, breaker);
        breaker->holds++;
        return (struct gate_step){.action = GATE_PROBE, .endpoint = breaker};
    }
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next) {
        const struct waiter *waiter =
            dismisses(gate, backlog)
                ? backlog_dismiss(backlog)
                : backlog_wake(backlog, &gate->attempted_at, &gate->random, gate->now);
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
    gate_watch(gate, endpoint);
    drop_hold(gate, endpoint);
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

size_t gate_count_waiting(const struct gate *gate)
{
    size_t waiting = 0;
    for (struct backlog *backlog = gate->backlogs; backlog != nullptr; backlog = backlog->next)
        waiting += backlog->by_age.count;
    return waiting;
}

size_t gate_waiting(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    size_t waiting = gate_count_waiting(gate);
    pthread_mutex_unlock(&gate->lock);
    return waiting;
}
