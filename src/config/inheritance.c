/* What routes and named upstreams take from the general sections. */
#include "config/loading.h"

static void inherit(struct slot own, struct slot general)
{
    if (slot_is_set(own))
        return;
    memcpy(own.value, general.value, own.setting->type->size);
    *own.origin = *general.origin;
    own.origin->inherited = true;
}

/* Where a service is, and who trusts whom, must not pass from one service to another. */
static bool is_identity(enum setting_id id)
{
    return id == ID_upstream_url || id == ID_upstream_ca_file || id == ID_upstream_server_name ||
           id == ID_upstream_cert_file || id == ID_upstream_key_file;
}

static void inherit_all(const struct settings *settings, enum setting_flag flag, size_t owner)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        if (SETTINGS[id].flag == flag && !is_identity(id))
            inherit(slot_of(settings, owner, id), slot_of(settings, 0, id));
}

/* Under a small base, the default least delay would leave jitter no room. */
static void follow_base(const struct settings *settings, size_t route)
{
    struct backoff_rules *backoff = &settings->routes[route].policy.backoff;
    struct slot min = slot_of(settings, route, ID_backoff_min);
    if (!slot_is_set(min) && !slot_of(settings, route, ID_backoff_base).origin->wrong &&
        backoff->base / 4 < backoff->min) {
        backoff->min = backoff->base / 4;
        *min.origin = (struct origin){.source = FROM_BASE};
    }
}

void loading_inherit(struct settings *settings)
{
    for (size_t upstream = 1; upstream < settings->upstream_count; upstream++)
        inherit_all(settings, PER_UPSTREAM, upstream);
    for (size_t route = 1; route < settings->route_count; route++)
        inherit_all(settings, PER_ROUTE, route);
    for (size_t route = 0; route < settings->route_count; route++) {
        inherit(slot_of_route(settings, route, KEY_IDLE_TIMEOUT),
                slot_of(settings, 0, ID_limits_idle_timeout));
        follow_base(settings, route);
    }
}
