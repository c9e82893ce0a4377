/* Addresses and certificates, of the listener and of each upstream. */
#include <stdlib.h>

#include "base/memory.h"
#include "config/loading.h"
#include "config/words.h"

static bool is_filled(struct slot string)
{
    return !string.origin->wrong && **(char **)string.value != '\0';
}

static void check_needs(struct loading *loading, size_t owner, enum setting_id id,
                        enum setting_id needed_id)
{
    struct slot slot = slot_of(loading->settings, owner, id);
    struct slot needed = slot_of(loading->settings, owner, needed_id);
    if (is_filled(slot) && !is_filled(needed) && !needed.origin->wrong)
        slot_error(loading, slot, "needs %s%s.%s as well",
                   needed.upstream != nullptr ? "its own " : "", needed.setting->section,
                   needed.setting->key);
}

/* Whoever sets these believes that the upstream leg is encrypted. */
static void check_upstream_tls_is_used(struct loading *loading, size_t upstream)
{
    const struct endpoint_list *endpoints = &loading->settings->upstreams[upstream].upstream.url;
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return;
    const enum setting_id ids[] = {ID_upstream_ca_file, ID_upstream_server_name,
                                   ID_upstream_cert_file};
    for (size_t i = 0; i < sizeof ids / sizeof ids[0]; i++)
        if (is_filled(slot_of(loading->settings, upstream, ids[i])))
            slot_warning(loading, slot_of(loading->settings, upstream, ids[i]),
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

static bool has_listen_address(const struct settings *settings)
{
    return !slot_of(settings, 0, ID_listen_address).origin->wrong;
}

static void check_admin_address(struct loading *loading)
{
    const struct settings *settings = loading->settings;
    const struct address *own = &settings->listen.address, *admin = &settings->admin.address;
    struct slot slot = slot_of(settings, 0, ID_admin_address);
    if (has_listen_address(settings) && !slot.origin->wrong &&
        (reaches(admin, own) || reaches(own, admin)))
        slot_error(loading, slot, "= %s is taken by listen.address", admin->text);
}

static void check_url(struct loading *loading, size_t upstream)
{
    const struct settings *settings = loading->settings;
    const struct address *own = &settings->listen.address;
    struct slot url = slot_of(settings, upstream, ID_upstream_url);
    const struct endpoint_list *endpoints = url.value;
    if (url.origin->wrong)
        return;
    if (endpoints->count > 0)
        check_upstream_tls_is_used(loading, upstream);
    else if (upstream > 0)
        loading_error(loading, settings->store->upstream_origins.items[upstream].heading,
                      "[upstream %s] needs a url", url.upstream);
    for (size_t i = 0; has_listen_address(settings) && i < endpoints->count; i++)
        if (reaches(&endpoints->items[i].address, own))
            slot_error(loading, url,
                       "= %s is retryd itself (listen.address = %s); give one of them another port",
                       endpoints->items[i].address.text, own->text);
}

static bool names_upstream(const struct settings *settings, size_t route)
{
    return settings->routes[route].upstream > 0 ||
           slot_of_route(settings, route, KEY_UPSTREAM).origin->wrong;
}

static void check_default_is_not_needed(struct loading *loading)
{
    const struct settings *settings = loading->settings;
    bool any_names_one = false;
    for (size_t route = 1; route < settings->route_count; route++)
        any_names_one |= names_upstream(settings, route);
    if (!any_names_one)
        slot_error(loading, slot_of(settings, 0, ID_upstream_url),
                   "is required: give --upstream http://HOST:PORT, or url in [upstream]%s",
                   settings->upstream_count > 1 ? ", or a route with upstream = NAME" : "");
    for (size_t route = 1; any_names_one && route < settings->route_count; route++)
        if (!names_upstream(settings, route))
            loading_error(
                loading, settings->store->origins.items[route].heading,
                "[route %s] leads to [upstream], which has no url; give it upstream = NAME",
                settings->routes[route].name);
}

static void warn_of_unused_upstreams(struct loading *loading)
{
    const struct settings *settings = loading->settings;
    bool *is_used = must_zeroed(settings->upstream_count * sizeof *is_used);
    for (size_t route = 0; route < settings->route_count; route++)
        is_used[settings->routes[route].upstream] = true;
    for (size_t i = 0; i < settings->upstream_count; i++)
        if (!is_used[i])
            slot_warning(
                loading,
                (struct slot){.origin = &settings->store->upstream_origins.items[i].heading},
                "[upstream %s] has no effect: no route leads to it", settings->upstreams[i].name);
    free(is_used);
}

void loading_check_connections(struct loading *loading, bool needs_upstream)
{
    const struct settings *settings = loading->settings;
    check_needs(loading, 0, ID_listen_cert_file, ID_listen_key_file);
    check_needs(loading, 0, ID_listen_key_file, ID_listen_cert_file);
    check_needs(loading, 0, ID_listen_client_ca_file, ID_listen_cert_file);
    for (size_t upstream = 0; upstream < settings->upstream_count; upstream++) {
        check_needs(loading, upstream, ID_upstream_cert_file, ID_upstream_key_file);
        check_needs(loading, upstream, ID_upstream_key_file, ID_upstream_cert_file);
        if (needs_upstream)
            check_url(loading, upstream);
    }
    if (needs_upstream && settings->upstreams[0].upstream.url.count == 0 &&
        !slot_of(settings, 0, ID_upstream_url).origin->wrong)
        check_default_is_not_needed(loading);
    if (needs_upstream)
        check_admin_address(loading);
    if (loading->errors == 0)
        warn_of_unused_upstreams(loading);
}
