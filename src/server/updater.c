#include "server/updater.h"

#include <poll.h>

#include "base/cgroup.h"
#include "base/message.h"
#include "base/process.h"
#include "server/early_signals.h"

static constexpr size_t MAX_BUFFERED_AUTO = 256 * 1024 * 1024;
static constexpr duration RENEWAL_GAP = 2 * SECOND;
/* Dozens of times what a snapshot takes for each route and destination. */
static constexpr duration REST_FOR_EACH_PART = 50;

static size_t max_buffered(const struct limits *limits)
{
    if (limits->max_buffered != SIZE_MAX)
        return limits->max_buffered;
    size_t share = cgroup_memory_limit() / 4;
    return share < MAX_BUFFERED_AUTO ? share : MAX_BUFFERED_AUTO;
}

static int64_t spare_descriptors(const struct shared *shared)
{
    constexpr int64_t own = 16;
    constexpr int64_t each_worker = 9;
    return greatest(process_descriptor_limit() - own - each_worker * shared->worker_count, 0);
}

static void apply_shared_settings(const struct updater *updater, const struct settings *settings)
{
    struct shared *shared = updater->shared;
    struct upstream_states *states = &shared->upstreams;
    int64_t descriptors = spare_descriptors(shared);
    shared->quota.limit = states->bulkhead.limit.bytes = (int64_t)max_buffered(&settings->limits);
    /* A request that a service leaves unanswered holds two descriptors. */
    states->bulkhead.limit.slots = least(settings->limits.max_connections, descriptors / 2);
    for (size_t i = 0; i < settings->upstream_count; i++) {
        const struct upstream_settings *each = &settings->upstreams[i];
        gate_configure(upstream_state_for(states, each)->gate, each->budget, each->breaker,
                       clock_now());
    }
    /* The rest is left for requests that can be served, and for probes and attempts. */
    size_t max_waiting = (size_t)least(settings->limits.max_connections, descriptors) * 3 / 4;
    VECTOR_EACH(state, &states->all)
        gate_limit_waiting((*state)->gate, updater->has_ended_waiting ? 0 : max_waiting);
}

/* Without files to watch, an idle process never wakes. */
static void watch_certificates(struct updater *updater)
{
    VECTOR_EACH(credentials, &updater->current->configuration->credentials)
        if (credentials_have_files(credentials))
            timer_wake_by(&updater->renewal_timer, updater->renewal_timer.loop->now + RENEWAL_GAP);
}

static void publish(struct updater *updater, struct configuration *configuration)
{
    struct snapshot *old = updater->current;
    updater->current = snapshot_new(configuration, updater->shared);
    snapshot_release(old);
    for (int i = 0; i < updater->shared->worker_count; i++)
        inbox_post(updater->shared->inboxes[i],
                   (struct message){.kind = MESSAGE_SNAPSHOT,
                                    .snapshot = snapshot_hold(updater->current)});
}

static void end_reload(struct updater *updater, bool took_effect)
{
    struct buffer *lines = &updater->loader.lines;
    ++*(took_effect ? &updater->reloads : &updater->failed_reloads);
    message_divert(lines, true);
    message(took_effect ? "reloaded the settings"
                        : "reload failed: the old settings stay in force");
    message_divert(nullptr, true);
    updater->handler.ended(updater->handler.owner, took_effect, buffer_text(lines));
}

/* Until a new name has its addresses, the old settings serve better. */
static void finish_reload(void *owner)
{
    struct updater *updater = owner;
    struct configuration *pending = updater->pending;
    if (pending == nullptr)
        return;
    instant since = updater->pending_since;
    duration patience = configuration_patience(pending, updater->timer.loop->now - since);
    if (timer_wait_until(&updater->timer, since + patience))
        return;
    updater->pending = nullptr;
    apply_shared_settings(updater, pending->settings);
    publish(updater, pending);
    configuration_release(pending);
    watch_certificates(updater);
    end_reload(updater, true);
}

static void take_loaded(struct updater *updater)
{
    struct configuration *loaded = loader_finish(&updater->loader);
    if (updater->must_load_again) {
        configuration_release(loaded);
        updater_reload(updater);
    } else if (loaded == nullptr) {
        end_reload(updater, false);
    } else {
        configuration_resolve(loaded, updater->resolver);
        updater->pending = loaded;
        updater->pending_since = updater->timer.loop->now;
        finish_reload(updater);
    }
}

/* A snapshot covers every name, so one for each change would cost the square of their number. The
 * larger it is, the longer the next changes gather. */
static void follow_addresses(void *owner)
{
    struct updater *updater = owner;
    publish(updater, updater->current->configuration);
    const struct routing *routing = &updater->current->routing;
    size_t parts = routing->settings->route_count + routing->destinations.count;
    updater->next_addresses = clock_now() + (duration)parts * REST_FOR_EACH_PART;
}

static void on_message(void *owner, const struct message *message)
{
    struct updater *updater = owner;
    if (updater->has_stopped)
        return;
    if (message->kind == MESSAGE_LOADED) {
        take_loaded(updater);
        return;
    }
    timer_wake_by(&updater->address_timer, updater->next_addresses);
    if (updater->pending != nullptr)
        timer_wake_by(&updater->timer, updater->timer.loop->now);
}

static void on_addresses_changed(void *owner)
{
    inbox_post(&((struct updater *)owner)->inbox, (struct message){.kind = MESSAGE_ADDRESSES});
}

static void renew_certificates(void *owner)
{
    struct updater *updater = owner;
    struct configuration *renewed = configuration_renew(
        updater->current->configuration, ++updater->serial, updater->renewal_timer.loop->now);
    if (renewed != nullptr) {
        configuration_resolve(renewed, updater->resolver);
        publish(updater, renewed);
        configuration_release(renewed);
        message("renewed the certificates");
    }
    watch_certificates(updater);
}

bool updater_open(struct updater *updater, const struct settings_sources *sources,
                  struct configuration *first, struct shared *shared, struct loop *loop)
{
    *updater = (struct updater){
        .shared = shared,
        .loader = {.sources = sources, .running = first->settings, .inbox = &updater->inbox},
        .first = first};
    if (!inbox_open(&updater->inbox, loop, on_message, updater))
        return false;
    timer_open(&updater->timer, loop, (struct waker){finish_reload, updater});
    timer_open(&updater->address_timer, loop, (struct waker){follow_addresses, updater});
    timer_open(&updater->renewal_timer, loop, (struct waker){renew_certificates, updater});
    updater->resolver = dns_resolver_new(on_addresses_changed, updater);
    configuration_resolve(first, updater->resolver);
    for (instant since = clock_now();
         configuration_patience(first, clock_now() - since) > 0 && !early_signals_have_stop();)
        poll(nullptr, 0, 1);
    apply_shared_settings(updater, first->settings);
    updater->current = snapshot_new(first, shared);
    watch_certificates(updater);
    return true;
}

static void drop_pending(struct updater *updater)
{
    configuration_release(updater->pending);
    updater->pending = nullptr;
}

void updater_reload(struct updater *updater)
{
    drop_pending(updater);
    /* A loading that is under way may have read the files before they changed. */
    updater->must_load_again = updater->loader.is_busy;
    if (updater->loader.is_busy)
        message("the last reload is still reading its files; this one follows it");
    else
        loader_start(&updater->loader, ++updater->serial);
}

void updater_end_waiting(struct updater *updater)
{
    updater->has_ended_waiting = true;
    apply_shared_settings(updater, updater->current->routing.settings);
}

void updater_stop(struct updater *updater)
{
    timer_close(&updater->renewal_timer);
    timer_close(&updater->address_timer);
    updater->has_stopped = true;
    drop_pending(updater);
}

void updater_close(struct updater *updater)
{
    loader_close(&updater->loader);
    snapshot_release(updater->current);
    configuration_release(updater->first);
    dns_resolver_free(updater->resolver);
    timer_close(&updater->timer);
    inbox_close(&updater->inbox);
}
