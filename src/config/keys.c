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

bool is_full_name(struct text name)
{
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (has_full_name(&SETTINGS[i], name))
            return true;
    return false;
}

static bool belongs(const struct setting *setting, struct section section)
{
    if (section.kind == SECTION_ROUTE)
        return setting->flag == PER_ROUTE;
    if (section.kind == SECTION_UPSTREAM)
        return setting->flag == PER_UPSTREAM;
    return section.kind == SECTION_PLAIN && strcmp(setting->section, section.name) == 0;
}

static bool answers_to(const struct setting *setting, struct section section, struct text key)
{
    return has_full_name(setting, key) ||
           (has_key(setting, key) &&
            (section.kind == SECTION_PLAIN || is_among(key, name_in_section(setting).text)));
}

/* Its setting is nullptr if there is none. */
static struct slot find_slot(const struct settings *settings, struct section section,
                             struct text key)
{
    for (enum route_key own = 0; section.kind == SECTION_ROUTE && own < ROUTE_KEY_COUNT; own++)
        if (has_key(&ROUTE_KEYS[own], key))
            return slot_of_route(settings, section.index, own);
    for (size_t i = 0; i < slot_count(settings); i++) {
        struct slot slot = slot_at(settings, i);
        if (belongs(slot.setting, section) && answers_to(slot.setting, section, key))
            return section.index > 0 ? slot_of(settings, section.index, (enum setting_id)i) : slot;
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
    const struct setting *nearest = &ROUTE_KEYS[KEY_PATH];
    size_t best = SIZE_MAX;
    for (size_t i = 0; section.kind == SECTION_ROUTE && i < ROUTE_KEY_COUNT; i++) {
        size_t rank = 2 * key_distance(key, &ROUTE_KEYS[i]);
        if (rank < best) {
            best = rank;
            nearest = &ROUTE_KEYS[i];
        }
    }
    for (size_t i = 0; i < slot_count(settings); i++) {
        const struct setting *setting = slot_at(settings, i).setting;
        size_t distance = key_distance(key, setting);
        bool foreign = !belongs(setting, section) && section.kind != SECTION_NONE;
        size_t rank = 2 * distance + (foreign ? 1 : 0);
        if (has_full_name(setting, key) && setting != &SETTINGS[ID_limits_idle_timeout])
            return setting;
        if (rank < best && (!foreign || distance <= SLIPS_MAX)) {
            best = rank;
            nearest = setting;
        }
    }
    return nearest;
}

static const char *scope_of(const struct setting *setting)
{
    if (setting->flag == PER_UPSTREAM)
        return "an upstream";
    return setting->flag == PER_ROUTE ? "a route" : "the whole process";
}

static void report_unknown(struct loading *loading, struct section section, struct text key,
                           struct origin origin)
{
    const struct setting *nearest = nearest_setting(loading->settings, section, key);
    const char *place = section.kind == SECTION_ROUTE ? "a route" : "an upstream";
    if (section.kind == SECTION_NONE)
        loading_error(loading, origin, "\"%.*s\" is outside any section; did you mean %s in [%s]?",
                      SHOWN(key), nearest->key, nearest->section);
    else if (section.kind == SECTION_PLAIN && belongs(nearest, section))
        loading_error(loading, origin, "unknown key \"%.*s\" in [%s]; did you mean %s?", SHOWN(key),
                      section.name, nearest->key);
    else if (section.kind == SECTION_PLAIN)
        loading_error(loading, origin, "unknown key \"%.*s\" in [%s]; did you mean %s in [%s]?",
                      SHOWN(key), section.name, nearest->key, nearest->section);
    else if (belongs(nearest, section))
        loading_error(loading, origin, "unknown key \"%.*s\" in %s; did you mean %s?", SHOWN(key),
                      place, name_in_section(nearest).text);
    else
        loading_error(loading, origin, "unknown key \"%.*s\" in %s; %s in [%s] holds for %s",
                      SHOWN(key), place, nearest->key, nearest->section, scope_of(nearest));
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
