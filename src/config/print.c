/* The settings in force, as a file that loads again. */
#include "config/store.h"
#include "config/words.h"

static constexpr int COMMENT_COLUMN = 40;

/* Whether the reader of files would take a part of it for a quote or a comment. */
static bool needs_quotes(struct text value)
{
    return has_any_of(text_first(value, 1), QUOTES ";#") ||
           (has_any_of(value, " \t") && has_any_of(value, ";#"));
}

static void print_value(struct slot slot, struct buffer *out)
{
    struct buffer value = {};
    slot_print(slot, &value);
    struct text text = buffer_text(&value), quote = TEXT("");
    if (needs_quotes(text))
        quote = has_any_of(text, "\"") ? TEXT("'") : TEXT("\"");
    buffer_add(out, quote);
    buffer_add(out, text);
    buffer_add(out, quote);
    buffer_free(&value);
}

static void print_line(const struct settings *settings, const char *name, struct slot slot,
                       struct buffer *out)
{
    size_t start = out->length;
    buffer_printf(out, "%s = ", name);
    print_value(slot, out);
    int padding = (int)greatest(1, COMMENT_COLUMN - (int64_t)(out->length - start));
    buffer_printf(out, "%*s; ", padding, "");
    if (slot.origin->inherited)
        buffer_add(out, TEXT("inherited"));
    else
        origin_print(settings, *slot.origin, slot.setting, out);
    buffer_add(out, TEXT("\n"));
}

static void print_owned(const struct settings *settings, enum setting_flag flag, size_t owner,
                        struct buffer *out)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        if (SETTINGS[id].flag == flag)
            print_line(settings, name_in_section(&SETTINGS[id]).text, slot_of(settings, owner, id),
                       out);
}

static void print_route(const struct settings *settings, size_t route, struct buffer *out)
{
    buffer_printf(out, "\n[route %s]\n", settings->routes[route].name);
    for (enum route_key key = 0; key < ROUTE_KEY_COUNT; key++)
        print_line(settings, ROUTE_KEYS[key].key, slot_of_route(settings, route, key), out);
    print_owned(settings, PER_ROUTE, route, out);
}

void settings_print(const struct settings *settings, struct buffer *out)
{
    const char *section = "";
    for (size_t i = 0; i < slot_count(settings); i++) {
        struct slot slot = slot_at(settings, i);
        if (strcmp(section, slot.setting->section) != 0) {
            section = slot.setting->section;
            buffer_printf(out, "%s[%s]\n", i > 0 ? "\n" : "", section);
        }
        print_line(settings, slot.setting->key, slot, out);
    }
    for (size_t upstream = 1; upstream < settings->upstream_count; upstream++) {
        buffer_printf(out, "\n[upstream %s]\n", settings->upstreams[upstream].name);
        print_owned(settings, PER_UPSTREAM, upstream, out);
    }
    for (size_t route = 1; route < settings->route_count; route++)
        print_route(settings, route, out);
}
