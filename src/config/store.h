/* Where each setting's value lives, and where it came from. */
#ifndef RETRYD_CONFIG_STORE_H
#define RETRYD_CONFIG_STORE_H

#include "config/supplement.h"
#include "route/tree.h"

enum setting_id {
#define SETTING(section, key, ...) ID_##section##_##key,
#include "config/settings.def"
#undef SETTING
    SETTING_COUNT
};

extern const struct setting SETTINGS[SETTING_COUNT];

/* The keys that only a route has. */
enum route_key {
    KEY_HOST,
    KEY_PATH,
    KEY_UPSTREAM,
    KEY_STRIP_PATH,
    KEY_IDLE_TIMEOUT,
    ROUTE_KEY_COUNT
};

extern const struct setting ROUTE_KEYS[ROUTE_KEY_COUNT];

/* From the weakest to the strongest. */
enum source {
    FROM_DEFAULT,
    FROM_BASE, /* backoff.min, when it follows backoff.base */
    FROM_FILE,
    FROM_ENVIRONMENT,
    FROM_SUPPLEMENT,
    FROM_FLAG
};

struct origin {
    uint32_t line; /* in a file; 0: the file as a whole */
    uint8_t source;
    bool inherited; /* by a route or a named upstream */
    bool wrong;     /* it could not be read, so the value means nothing */
};

struct section_origins {
    struct origin heading, of_route[ROUTE_KEY_COUNT], of[SETTING_COUNT];
};

struct settings_store {
    struct arena arena;
    const char *file;
    VECTOR(struct route) routes;            /* which the settings show */
    VECTOR(struct section_origins) origins; /* of each route; the first has the process's too */
    VECTOR(struct upstream_settings) upstreams;
    VECTOR(struct section_origins) upstream_origins;
    struct route_tree tree;
    struct supplement supplement; /* with an empty table if there is none */
    struct origin *supplement_origins;
};

/* One setting of one route, of one upstream or of the whole process. */
struct slot {
    const struct setting *setting;
    void *value;
    struct origin *origin;
    const char *upstream; /* its name, if it is a named one */
};

/* `owner` is the index of a route or of an upstream, as the setting's flag says, or else 0. */
struct slot slot_of(const struct settings *settings, size_t owner, enum setting_id id);
struct slot slot_of_route(const struct settings *settings, size_t route, enum route_key key);

static inline bool slot_is_set(struct slot slot)
{
    return slot.origin->source >= FROM_FILE;
}

/* The slots outside named sections: first those of SETTINGS, then the supplement's. */
size_t slot_count(const struct settings *settings);
struct slot slot_at(const struct settings *settings, size_t index);

void slot_print(struct slot slot, struct buffer *out);

/* Such as "retryd.ini:12" or "RETRYD_RETRY_DEADLINE". `setting` may be nullptr for a file or flag.
 */
void origin_print(const struct settings *settings, struct origin origin,
                  const struct setting *setting, struct buffer *out);

#define VARIABLE_PREFIX "RETRYD_"

constexpr size_t SETTING_NAME_SIZE = 64;

struct setting_name {
    char text[SETTING_NAME_SIZE];
};

struct setting_name variable_name(const struct setting *setting);

/* As a named section writes it: "deadline", "backoff.base", "url", "budget.ratio". */
struct setting_name name_in_section(const struct setting *setting);

#endif
