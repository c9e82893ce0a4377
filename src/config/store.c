#include "config/store.h"

#include <stdio.h>

#include "config/types/types.h"
#include "config/words.h"

#define OWNER_WHOLE_PROCESS struct settings
#define OWNER_NEEDS_RESTART struct settings
#define OWNER_PER_ROUTE struct policy
#define OWNER_PER_UPSTREAM struct upstream_settings

const struct setting SETTINGS[SETTING_COUNT] = {
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are not expressions */
#define SETTING(part, name, kind, initial, accepted, scope, line) \
    {.section = #part,                                            \
     .key = #name,                                                \
     .type = &TYPE_##kind,                                        \
     .offset = offsetof(OWNER_##scope, part.name),                \
     .preset = initial,                                           \
     accepted,                                                    \
     .flag = scope,                                               \
     .help = line},
/* NOLINTEND(bugprone-macro-parentheses) */
#include "config/settings.def"
#undef SETTING
};

#define ROUTE_KEY(name, member, kind)                        \
    .section = "route", .key = (name), .type = &TYPE_##kind, \
    .offset = offsetof(struct route, member), .flag = PER_ROUTE

const struct setting ROUTE_KEYS[ROUTE_KEY_COUNT] = {
    [KEY_HOST] = {ROUTE_KEY("host", host, HOST_PATTERN)},
    [KEY_PATH] = {ROUTE_KEY("path", path, PATH)},
    [KEY_UPSTREAM] = {ROUTE_KEY("upstream", upstream_name, NAME)},
    [KEY_STRIP_PATH] = {ROUTE_KEY("strip_path", strip_path, SWITCH)},
    [KEY_IDLE_TIMEOUT] = {ROUTE_KEY("idle_timeout", idle_timeout, DURATION), RANGE("1ms", "720h")},
};

struct slot slot_of(const struct settings *settings, size_t owner, enum setting_id id)
{
    const struct setting *setting = &SETTINGS[id];
    if (setting->flag == PER_UPSTREAM) {
        struct upstream_settings *upstream = &settings->upstreams[owner];
        return (struct slot){setting, (char *)upstream + setting->offset,
                             &settings->store->upstream_origins.items[owner].of[id],
                             owner > 0 ? upstream->name : nullptr};
    }
    char *values =
        setting->flag == PER_ROUTE ? (char *)&settings->routes[owner].policy : (char *)settings;
    return (struct slot){setting, values + setting->offset,
                         &settings->store->origins.items[owner].of[id], nullptr};
}

struct slot slot_of_route(const struct settings *settings, size_t route, enum route_key key)
{
    return (struct slot){&ROUTE_KEYS[key],
                         (char *)&settings->routes[route] + ROUTE_KEYS[key].offset,
                         &settings->store->origins.items[route].of_route[key], nullptr};
}

size_t slot_count(const struct settings *settings)
{
    return SETTING_COUNT + settings->store->supplement.table.count;
}

struct slot slot_at(const struct settings *settings, size_t index)
{
    if (index < SETTING_COUNT)
        return slot_of(settings, 0, (enum setting_id)index);
    const struct settings_store *store = settings->store;
    const struct setting *setting = &store->supplement.table.rows[index - SETTING_COUNT];
    return (struct slot){setting, (char *)store->supplement.values + setting->offset,
                         &store->supplement_origins[index - SETTING_COUNT], nullptr};
}

void slot_print(struct slot slot, struct buffer *out)
{
    slot.setting->type->print(slot.setting, slot.value, out);
}

void origin_print(const struct settings *settings, struct origin origin,
                  const struct setting *setting, struct buffer *out)
{
    const struct settings_store *store = settings->store;
    const char *const names[] = {[FROM_DEFAULT] = "default",
                                 [FROM_BASE] = "base / 4",
                                 [FROM_FILE] = store->file,
                                 [FROM_SUPPLEMENT] = store->supplement.file,
                                 [FROM_FLAG] = "command line"};
    if (origin.source == FROM_ENVIRONMENT)
        buffer_printf(out, "%s", variable_name(setting).text);
    else
        add_printable(out, text_of(names[origin.source]));
    if (origin.line > 0)
        buffer_printf(out, ":%u", (unsigned)origin.line);
}

struct setting_name variable_name(const struct setting *setting)
{
    struct setting_name name;
    snprintf(name.text, sizeof name.text, VARIABLE_PREFIX "%s_%s", setting->section, setting->key);
    to_upper_case(name.text);
    return name;
}

struct setting_name name_in_section(const struct setting *setting)
{
    struct setting_name name;
    if (is_among(text_of(setting->section), "route, retry, upstream"))
        snprintf(name.text, sizeof name.text, "%s", setting->key);
    else
        snprintf(name.text, sizeof name.text, "%s.%s", setting->section, setting->key);
    return name;
}
