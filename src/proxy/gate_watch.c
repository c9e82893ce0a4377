#include "proxy/gate_watch.h"

#include "base/memory.h"

struct gate_watch {
    struct gate_watches *watches;
    struct upstream_state *upstream;
    struct timer timer;
};

static void on_timer(void *owner)
{
    struct gate_watch *watch = owner;
    watch->watches->on_due(watch->watches->owner, watch->upstream);
}

void gate_watches_arm(struct gate_watches *watches, struct upstream_state *upstream, instant due)
{
    while (watches->by_number.count <= upstream->number)
        *VECTOR_ADD(&watches->by_number) = nullptr;
    struct gate_watch *watch = watches->by_number.items[upstream->number];
    if (watch == nullptr) {
        watch = watches->by_number.items[upstream->number] = must(malloc(sizeof *watch));
        *watch = (struct gate_watch){.watches = watches, .upstream = upstream};
        timer_open(&watch->timer, watches->loop, (struct waker){on_timer, watch});
    }
    timer_wake_by(&watch->timer, due);
}

void gate_watches_close(struct gate_watches *watches)
{
    VECTOR_EACH(watch, &watches->by_number) {
        if (*watch != nullptr)
            timer_close(&(*watch)->timer);
        free(*watch);
    }
    VECTOR_FREE(&watches->by_number);
}
