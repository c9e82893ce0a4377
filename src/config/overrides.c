/* Settings from the environment and from flags. */
#include <unistd.h>

#include "base/message.h"
#include "config/loading.h"
#include "config/words.h"

/* RETRYD_DEADLINE and RETRYD_UPSTREAM are as near to a setting as a slip of the fingers is. */
static size_t variable_distance(struct text name, const struct setting *setting)
{
    struct text bare = text_after(name, strlen(VARIABLE_PREFIX));
    if (is_among(bare, setting->key) || is_among(bare, setting->section))
        return 1;
    return typing_distance(name, text_of(variable_name(setting).text));
}

/* Kubernetes sets RETRYD_PORT and the like for a service named retryd, so a name that is far from
 * every setting passes in silence. */
static void read_variable(struct loading *loading, struct text name, struct text value)
{
    struct setting_name meant = {VARIABLE_PREFIX "CONFIG"};
    size_t shortest = typing_distance(name, text_of(meant.text));
    if (text_equals(name, text_of(meant.text)))
        return;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t distance = variable_distance(name, &SETTINGS[i]);
        if (distance == 0) {
            loading_set(loading, slot_at(loading->settings, i), unquoted(value),
                        (struct origin){.source = FROM_ENVIRONMENT});
            return;
        }
        if (distance < shortest) {
            shortest = distance;
            meant = variable_name(&SETTINGS[i]);
        }
    }
    if (shortest <= SLIPS_MAX)
        message("warning: %.*s names no setting; did you mean %s?", SHOWN(name), meant.text);
}

void loading_read_environment(struct loading *loading)
{
    for (char **variable = environ; *variable != nullptr; variable++) {
        if (strncmp(*variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0) {
            struct text value = text_of(*variable);
            struct text name = text_split(&value, '=');
            read_variable(loading, name, value);
        }
    }
}

/* Takes "retry" off retry.deadline, "route.pay" off route.pay.backoff.base, and "upstream.api" off
 * upstream.api.url. */
static struct text take_heading(struct text *name)
{
    struct text whole = *name;
    struct text heading = text_split(name, '.');
    if (is_among(heading, "route") ||
        (is_among(heading, "upstream") && has_any_of(*name, ".") && !is_full_name(*name)))
        heading = text_first(whole, heading.length + 1 + text_split(name, '.').length);
    return heading;
}

void loading_read_flag(struct loading *loading, const char *assignment)
{
    const struct origin origin = {.source = FROM_FLAG};
    struct text value = text_of(assignment);
    if (!has_any_of(value, "=")) {
        loading_error(loading, origin, "--set takes section.key=value, not \"%.*s\"", SHOWN(value));
        return;
    }
    struct text key = text_trim(text_split(&value, '='));
    struct section section = {.kind = SECTION_NONE};
    if (has_any_of(key, "."))
        section = loading_section(loading, take_heading(&key), origin);
    loading_assign(loading, section, key, unquoted(value), origin);
}
