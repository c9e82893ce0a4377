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
    bool inherited; /* by a route */
    bool wrong;     /* it could not be read, so the value means nothing */
};

struct route_origins {
    struct origin heading, path, of[SETTING_COUNT];
};

struct settings_store {
    struct arena arena;
    const char *file;
    VECTOR(struct route) routes;          /* which the settings show */
    VECTOR(struct route_origins) origins; /* of each route; the first has all other settings too */
    struct route_tree tree;
    struct supplement supplement; /* with an empty table if there is none */
    struct origin *supplement_origins;
};

/* One setting of one route or of the whole process. */
struct slot {
    const struct setting *setting;
    void *value;
    struct origin *origin;
};

struct slot slot_of(const struct settings *settings, size_t route, enum setting_id id);
struct slot slot_of_path(const struct settings *settings, size_t route);

/* The slots outside [route] sections: first those of SETTINGS, then the supplement's. */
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

/* As a [route] section writes it: "deadline", "backoff.base". */
struct setting_name name_in_route(const struct setting *setting);

#endif
