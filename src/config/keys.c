/* From a key within a section to its slot, or to the nearest name. */
#include "config/loading.h"
#include "config/words.h"

static bool has_key(const struct setting *setting, struct text key)
{
    return text_equals_any_case(key, text_of(setting->key));
}

/* Whether `name` is the setting's section.key. */
static bool has_full_name(const struct setting *setting, struct text name)
{
    return take_prefix(&name, text_of(setting->section)) && take_prefix(&name, TEXT(".")) &&
           has_key(setting, name);
}

static bool belongs(const struct setting *setting, struct section section)
{
    if (section.kind == SECTION_ROUTE)
        return setting->flag == PER_ROUTE;
    return section.kind == SECTION_PLAIN && strcmp(setting->section, section.name) == 0;
}

static bool answers_to(const struct setting *setting, struct section section, struct text key)
{
    bool needs_section = section.kind == SECTION_ROUTE && strcmp(setting->section, "retry") != 0;
    return (!needs_section && has_key(setting, key)) || has_full_name(setting, key);
}

/* Its setting is nullptr if there is none. */
static struct slot find_slot(const struct settings *settings, struct section section,
                             struct text key)
{
    bool in_route = section.kind == SECTION_ROUTE;
    if (in_route && is_among(key, "path"))
        return slot_of_path(settings, section.route);
    for (size_t i = 0; i < (in_route ? SETTING_COUNT : slot_count(settings)); i++) {
        struct slot slot = slot_at(settings, i);
        if (belongs(slot.setting, section) && answers_to(slot.setting, section, key))
            return in_route ? slot_of(settings, section.route, (enum setting_id)i) : slot;
    }
    return (struct slot){};
}

/* A part of a name, such as "attempts", is nearer to it than its missing letters say. */
static size_t key_distance(struct text key, const struct setting *setting)
{
    struct text rest = key;
    text_split(&rest, '.');
    if (rest.length > 0)
        key = rest;
    size_t distance = typing_distance(key, text_of(setting->key));
    bool is_part = key.length > SLIPS_MAX &&
                   memmem(setting->key, strlen(setting->key), key.at, key.length) != nullptr;
    return is_part && distance > SLIPS_MAX ? SLIPS_MAX + 1 : distance;
}

/* A key of another section is offered only if it is nearer, and looks misspelt at most. */
static const struct setting *nearest_setting(const struct settings *settings,
                                             struct section section, struct text key)
{
    const struct setting *nearest = slot_of_path(settings, 0).setting;
    size_t best = section.kind == SECTION_ROUTE ? 2 * key_distance(key, nearest) : SIZE_MAX;
    for (size_t i = 0; i < slot_count(settings); i++) {
        const struct setting *setting = slot_at(settings, i).setting;
        size_t distance = key_distance(key, setting);
        bool foreign = !belongs(setting, section) && section.kind != SECTION_NONE;
        size_t rank = 2 * distance + (foreign ? 1 : 0);
        if (has_full_name(setting, key))
            return setting;
        if (rank < best && (!foreign || distance <= SLIPS_MAX)) {
            best = rank;
            nearest = setting;
        }
    }
    return nearest;
}

static void report_unknown(struct loading *loading, struct section section, struct text key,
                           struct origin origin)
{
    const struct setting *nearest = nearest_setting(loading->settings, section, key);
    if (section.kind == SECTION_NONE)
        loading_error(loading, origin, "\"%.*s\" is outside any section; did you mean %s in [%s]?",
                      SHOWN(key), nearest->key, nearest->section);
    else if (section.kind == SECTION_PLAIN && belongs(nearest, section))
        loading_error(loading, origin, "unknown key \"%.*s\" in [%s]; did you mean %s?", SHOWN(key),
                      section.name, nearest->key);
    else if (section.kind == SECTION_PLAIN)
        loading_error(loading, origin, "unknown key \"%.*s\" in [%s]; did you mean %s in [%s]?",
                      SHOWN(key), section.name, nearest->key, nearest->section);
    else if (nearest->flag == PER_ROUTE || strcmp(nearest->section, "route") == 0)
        loading_error(loading, origin, "unknown key \"%.*s\" in a route; did you mean %s?",
                      SHOWN(key), name_in_route(nearest).text);
    else
        loading_error(loading, origin,
                      "unknown key \"%.*s\" in a route; %s in [%s] holds for the whole process",
                      SHOWN(key), nearest->key, nearest->section);
}

void loading_assign(struct loading *loading, struct section section, struct text key,
                    struct text value, struct origin origin)
{
    if (section.kind == SECTION_WRONG)
        return;
    struct slot slot = find_slot(loading->settings, section, key);
    if (slot.setting == nullptr)
        report_unknown(loading, section, key, origin);
    else if (origin.line > 0 && slot.origin->source == origin.source)
        loading_error(loading, origin, "%s.%s is given twice; the first is on line %u",
                      slot.setting->section, slot.setting->key, (unsigned)slot.origin->line);
    else
        loading_set(loading, slot, value, origin);
}
