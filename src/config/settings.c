#include "config/settings.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/message.h"
#include "config/loading.h"

static const char *file_of(const struct settings_sources *sources)
{
    if (sources->file != nullptr)
        return sources->file;
    const char *file = getenv(VARIABLE_PREFIX "CONFIG");
    return file != nullptr && file[0] != '\0' ? file : nullptr;
}

static struct settings *empty_settings(const char *file, const struct supplement *supplement)
{
    struct settings *settings = must_zeroed(sizeof *settings);
    struct settings_store *store = settings->store = must_zeroed(sizeof *store);
    if (file != nullptr)
        store->file = arena_string(&store->arena, text_of(file));
    if (supplement != nullptr) {
        store->supplement = *supplement;
        store->supplement.file = arena_string(&store->arena, text_of(supplement->file));
        store->supplement_origins =
            arena_zeroed(&store->arena, supplement->table.count * sizeof(struct origin));
    }
    return settings;
}

static void set_defaults(struct loading *loading)
{
    const struct origin origin = {.source = FROM_DEFAULT};
    loading_add_route(loading, "default", origin);
    loading_add_upstream(loading, "default", origin);
    for (size_t i = 0; i < slot_count(loading->settings); i++) {
        struct slot slot = slot_at(loading->settings, i);
        loading_set(loading, slot, text_of(slot.setting->preset), origin);
    }
}

/* False if a file could not be read to its end: comparing what is left would only mislead. */
static bool read_sources(struct loading *loading, const struct settings_sources *sources)
{
    const char *file = loading->settings->store->file;
    const struct supplement *supplement = sources->supplement;
    bool whole = file == nullptr || loading_read_file(loading, FROM_FILE, file, nullptr);
    loading_read_environment(loading);
    if (supplement != nullptr &&
        !loading_read_file(loading, FROM_SUPPLEMENT, supplement->file, supplement->text))
        whole = false;
    for (size_t i = 0; i < sources->override_count; i++)
        loading_read_flag(loading, sources->overrides[i]);
    return whole;
}

struct settings *settings_load(const struct settings_sources *sources)
{
    struct loading loading = {.settings = empty_settings(file_of(sources), sources->supplement)};
    set_defaults(&loading);
    if (read_sources(&loading, sources))
        loading_finish(&loading, sources->needs_upstream);
    name_map_free(&loading.route_names);
    name_map_free(&loading.upstream_names);
    if (loading.errors == 0)
        return loading.settings;
    settings_free(loading.settings);
    return nullptr;
}

void settings_free(struct settings *settings)
{
    if (settings == nullptr)
        return;
    route_tree_free(&settings->store->tree);
    arena_free(&settings->store->arena);
    VECTOR_FREE(&settings->store->routes);
    VECTOR_FREE(&settings->store->origins);
    VECTOR_FREE(&settings->store->upstreams);
    VECTOR_FREE(&settings->store->upstream_origins);
    free(settings->store);
    free(settings);
}

struct route_match settings_match_route(const struct settings *settings, struct text path)
{
    return settings_match(settings, TEXT(""), path);
}

struct route_match settings_match(const struct settings *settings, struct text authority,
                                  struct text path)
{
    return route_tree_match(&settings->store->tree, authority, path);
}

bool settings_have_hosts(const struct settings *settings)
{
    return settings->store->tree.hosts.count > 0;
}

size_t settings_stripped_length(const struct settings *settings, size_t route, struct text path)
{
    return route_tree_stripped_length(&settings->store->tree, route, path);
}

void settings_name_restarts(const struct settings *running, const struct settings *loaded)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        if (SETTINGS[id].flag != NEEDS_RESTART)
            continue;
        struct buffer old = {}, fresh = {};
        slot_print(slot_of(running, 0, id), &old);
        slot_print(slot_of(loaded, 0, id), &fresh);
        if (!text_equals(buffer_text(&old), buffer_text(&fresh)))
            message("%s.%s = %.*s needs a restart; it stays %.*s", SETTINGS[id].section,
                    SETTINGS[id].key, (int)fresh.length, fresh.data, (int)old.length, old.data);
        buffer_free(&old);
        buffer_free(&fresh);
    }
}
