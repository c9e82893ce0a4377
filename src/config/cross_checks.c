/* What follows from several settings together: inheritance, and values that contradict. */
#include "config/loading.h"
#include "config/words.h"

static bool is_set(struct slot slot)
{
    return slot.origin->source >= FROM_FILE;
}

static void inherit(const struct settings *settings, size_t route)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        struct slot own = slot_of(settings, route, id), general = slot_of(settings, 0, id);
        if (own.setting->flag == PER_ROUTE && !is_set(own)) {
            memcpy(own.value, general.value, own.setting->type->size);
            *own.origin = *general.origin;
            own.origin->inherited = true;
        }
    }
}

/* Under a small base, the default least delay would leave jitter no room. */
static void follow_base(const struct settings *settings, size_t route)
{
    struct backoff_rules *backoff = &settings->routes[route].policy.backoff;
    struct slot min = slot_of(settings, route, ID_backoff_min);
    if (!is_set(min) && !slot_of(settings, route, ID_backoff_base).origin->wrong &&
        backoff->base / 4 < backoff->min) {
        backoff->min = backoff->base / 4;
        *min.origin = (struct origin){.source = FROM_BASE};
    }
}

/* Of two settings that contradict, the one that was set last is the one to point at. */
static bool is_later(const struct origin *a, const struct origin *b)
{
    if (a->inherited != b->inherited)
        return b->inherited;
    return a->source != b->source ? a->source > b->source : a->line > b->line;
}

/* False too if a value is unreadable, or if the two were compared outside the route. */
static bool is_above(struct slot low, struct slot high)
{
    return !low.origin->wrong && !high.origin->wrong &&
           !(low.origin->inherited && high.origin->inherited) &&
           *(const duration *)low.value > *(const duration *)high.value;
}

/* An error, unless it has a harmless `effect` to warn of. */
static void report_above(struct loading *loading, struct slot low, struct slot high,
                         const char *effect)
{
    bool blames_low = is_later(low.origin, high.origin);
    struct slot blamed = blames_low ? low : high, other = blames_low ? high : low;
    struct buffer cause = {};
    slot_print(blamed, &cause);
    buffer_printf(&cause, " is %s %s.%s = ", blames_low ? "above" : "below", other.setting->section,
                  other.setting->key);
    slot_print(other, &cause);
    buffer_add(&cause, TEXT(" ("));
    origin_print(loading->settings, *other.origin, other.setting, &cause);
    if (effect == nullptr)
        slot_error(loading, blamed, "= %.*s)", (int)cause.length, cause.data);
    else
        slot_warning(loading, blamed, "= %.*s), so %s", (int)cause.length, cause.data, effect);
    buffer_free(&cause);
}

static void check_backoff(struct loading *loading, size_t route)
{
    struct slot min = slot_of(loading->settings, route, ID_backoff_min);
    struct slot base = slot_of(loading->settings, route, ID_backoff_base);
    struct slot max = slot_of(loading->settings, route, ID_backoff_max);
    if (is_set(min) && is_above(min, max))
        report_above(loading, min, max, nullptr);
    else if (is_above(min, base))
        report_above(loading, min, base, "early retries have no jitter");
    if (is_above(base, max))
        report_above(loading, base, max, nullptr);
}

static void index_route(struct loading *loading, size_t route)
{
    const struct route *routes = loading->settings->routes;
    struct settings_store *store = loading->settings->store;
    struct slot path = slot_of_path(loading->settings, route);
    if (!is_set(path)) {
        loading_error(loading, store->origins.items[route].heading, "[route %s] needs a path",
                      routes[route].name);
    } else if (!path.origin->wrong) {
        size_t owner = route_tree_add(&store->tree, &store->arena, routes[route].path, route);
        if (owner != route)
            loading_error(loading, *path.origin, "[route %s] has the same path as [route %s]",
                          routes[route].name, routes[owner].name);
    }
}

static bool is_filled(struct slot string)
{
    return !string.origin->wrong && **(char **)string.value != '\0';
}

static void check_needs(struct loading *loading, enum setting_id id, enum setting_id needed_id)
{
    struct slot slot = slot_of(loading->settings, 0, id);
    struct slot needed = slot_of(loading->settings, 0, needed_id);
    if (is_filled(slot) && !is_filled(needed) && !needed.origin->wrong)
        slot_error(loading, slot, "needs %s.%s as well", needed.setting->section,
                   needed.setting->key);
}

static void check_certificates(struct loading *loading)
{
    check_needs(loading, ID_listen_cert_file, ID_listen_key_file);
    check_needs(loading, ID_listen_key_file, ID_listen_cert_file);
    check_needs(loading, ID_listen_client_ca_file, ID_listen_cert_file);
    check_needs(loading, ID_upstream_cert_file, ID_upstream_key_file);
    check_needs(loading, ID_upstream_key_file, ID_upstream_cert_file);
}

/* Whoever sets these believes that the upstream leg is encrypted. */
static void check_upstream_tls_is_used(struct loading *loading)
{
    const struct endpoint_list *endpoints = &loading->settings->upstream.url;
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return;
    const enum setting_id ids[] = {ID_upstream_ca_file, ID_upstream_server_name,
                                   ID_upstream_cert_file};
    for (size_t i = 0; i < sizeof ids / sizeof ids[0]; i++)
        if (is_filled(slot_of(loading->settings, 0, ids[i])))
            slot_warning(loading, slot_of(loading->settings, 0, ids[i]),
                         "has no effect: no upstream.url starts with https://");
}

/* Whether a connection to `target` would reach `listener`, as far as their spelling shows. */
static bool reaches(const struct address *target, const struct address *listener)
{
    if (target->kind != listener->kind || target->port != listener->port ||
        (target->kind == ADDRESS_TCP && target->port == 0))
        return false;
    if (strcmp(target->host, listener->host) == 0)
        return true;
    struct text host = text_of(target->host);
    if (listener->host[0] == '\0')
        return is_among(host, "localhost, 127.0.0.1, 0.0.0.0, ::1");
    return is_among(text_of(listener->host), "localhost, 127.0.0.1, 0.0.0.0") &&
           is_among(host, "localhost, 127.0.0.1, 0.0.0.0");
}

static void check_addresses(struct loading *loading)
{
    const struct settings *settings = loading->settings;
    const struct address *own = &settings->listen.address, *admin = &settings->admin.address;
    struct slot admin_slot = slot_of(settings, 0, ID_admin_address);
    if (slot_of(settings, 0, ID_listen_address).origin->wrong)
        return;
    if (!admin_slot.origin->wrong && (reaches(admin, own) || reaches(own, admin)))
        slot_error(loading, admin_slot, "= %s is taken by listen.address", admin->text);
    for (size_t i = 0; i < settings->upstream.url.count; i++) {
        const struct address *target = &settings->upstream.url.items[i].address;
        if (reaches(target, own))
            slot_error(loading, slot_of(settings, 0, ID_upstream_url),
                       "= %s is retryd itself (listen.address = %s); give one of them another port",
                       target->text, own->text);
    }
}

static void check_upstream(struct loading *loading)
{
    struct slot url = slot_of(loading->settings, 0, ID_upstream_url);
    if (url.origin->wrong)
        return;
    if (loading->settings->upstream.url.count == 0)
        slot_error(loading, url,
                   "is required: give --upstream http://HOST:PORT, or url in [upstream]");
    else
        check_upstream_tls_is_used(loading);
    check_addresses(loading);
}

static void check_supplement(struct loading *loading)
{
    const struct settings_store *store = loading->settings->store;
    for (size_t i = 0; i < store->supplement.table.count; i++)
        if (store->supplement_origins[i].wrong)
            return;
    if (store->supplement.check != nullptr)
        store->supplement.check(loading, store->supplement.values);
}

void loading_finish(struct loading *loading, bool needs_upstream)
{
    const struct settings *settings = loading->settings;
    for (size_t route = 1; route < settings->route_count; route++)
        inherit(settings, route);
    for (size_t route = 0; route < settings->route_count; route++) {
        follow_base(settings, route);
        check_backoff(loading, route);
        if (route > 0)
            index_route(loading, route);
    }
    check_certificates(loading);
    if (needs_upstream)
        check_upstream(loading);
    check_supplement(loading);
}
