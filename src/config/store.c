#include "config/store.h"

#include <stdio.h>

#include "config/types/types.h"
#include "config/words.h"

#define OWNER_WHOLE_PROCESS struct settings
#define OWNER_NEEDS_RESTART struct settings
#define OWNER_PER_ROUTE struct policy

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

static const struct setting ROUTE_PATH = {.section = "route", .key = "path", .type = &TYPE_PATH};

struct slot slot_of(const struct settings *settings, size_t route, enum setting_id id)
{
    const struct setting *setting = &SETTINGS[id];
    char *owner =
        setting->flag == PER_ROUTE ? (char *)&settings->routes[route].policy : (char *)settings;
    return (struct slot){setting, owner + setting->offset,
                         &settings->store->origins.items[route].of[id]};
}

struct slot slot_of_path(const struct settings *settings, size_t route)
{
    return (struct slot){&ROUTE_PATH, &settings->routes[route].path,
                         &settings->store->origins.items[route].path};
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
                         &store->supplement_origins[index - SETTING_COUNT]};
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

struct setting_name name_in_route(const struct setting *setting)
{
    struct setting_name name;
    if (setting == &ROUTE_PATH || strcmp(setting->section, "retry") == 0)
        snprintf(name.text, sizeof name.text, "%s", setting->key);
    else
        snprintf(name.text, sizeof name.text, "%s.%s", setting->section, setting->key);
    return name;
}
