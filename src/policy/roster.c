#include "policy/roster.h"

#include "base/memory.h"

static void set_alarm(struct heap *heap, struct alarm *alarm, instant at)
{
    if (alarm->is_set && heap->items[alarm->node.index].key == at)
        return;
    if (alarm->is_set)
        heap_remove(heap, &alarm->node);
    alarm->is_set = at != NEVER;
    if (alarm->is_set)
        heap_add(heap, (struct heap_entry){.key = at, .node = &alarm->node});
}

static void set_news(struct roster *roster, struct breaker *breaker, bool has_news)
{
    if (has_news && !breaker->has_news)
        TAILQ_INSERT_TAIL(&roster->with_news, breaker, link);
    else if (!has_news && breaker->has_news)
        TAILQ_REMOVE(&roster->with_news, breaker, link);
    breaker->has_news = has_news;
}

static void set_condition(struct roster *roster, struct breaker *breaker, struct condition now)
{
    struct condition was = breaker->known;
    if (now.state == was.state && now.like_restart == was.like_restart &&
        now.timed_out == was.timed_out)
        return;
    roster->open_count += (now.state != BREAKER_CLOSED) - (was.state != BREAKER_CLOSED);
    roster->changes++;
    breaker->known = now;
}

void roster_update(struct roster *roster, struct breaker *breaker, struct breaker_rules rules)
{
    set_condition(roster, breaker, breaker_condition(breaker));
    set_news(roster, breaker, breaker->untold_changes > 0);
    set_alarm(&roster->to_probe, &breaker->probe_alarm, breaker_probe_due(breaker));
    set_alarm(&roster->to_forget, &breaker->forget_alarm, breaker_forgotten_at(breaker, rules));
}

void roster_remove(struct roster *roster, struct breaker *breaker)
{
    set_condition(roster, breaker, (struct condition){.state = BREAKER_CLOSED});
    set_news(roster, breaker, false);
    set_alarm(&roster->to_probe, &breaker->probe_alarm, NEVER);
    set_alarm(&roster->to_forget, &breaker->forget_alarm, NEVER);
}

void roster_free(struct roster *roster)
{
    heap_free(&roster->to_probe);
    heap_free(&roster->to_forget);
}

static instant first_due(const struct heap *heap)
{
    return heap->count > 0 ? heap->items[0].key : NEVER;
}

instant roster_due(const struct roster *roster)
{
    return least(first_due(&roster->to_probe), first_due(&roster->to_forget));
}

struct breaker *roster_to_probe(const struct roster *roster, instant now)
{
    if (now < first_due(&roster->to_probe))
        return nullptr;
    return CONTAINER_OF(roster->to_probe.items[0].node, struct breaker, probe_alarm.node);
}

struct breaker *roster_to_forget(const struct roster *roster, instant now)
{
    if (now < first_due(&roster->to_forget))
        return nullptr;
    return CONTAINER_OF(roster->to_forget.items[0].node, struct breaker, forget_alarm.node);
}
