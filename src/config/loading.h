/* Settings while they are being loaded: what the readers of each source share. */
#ifndef RETRYD_CONFIG_LOADING_H
#define RETRYD_CONFIG_LOADING_H

#include "config/store.h"

constexpr int ERRORS_MAX = 100;
constexpr int ROUTES_MAX = 50000;
constexpr int UPSTREAMS_MAX = 10000;

struct loading {
    struct settings *settings;
    struct name_map route_names, upstream_names;
    int errors, warnings;
};

/* What keys are looked up in. */
struct section {
    enum { SECTION_NONE, SECTION_WRONG, SECTION_PLAIN, SECTION_ROUTE, SECTION_UPSTREAM } kind;
    const char *name; /* of a plain one */
    size_t index;     /* of a route or a named upstream */
};

/* sections.c */
size_t loading_add_route(struct loading *loading, const char *name, struct origin origin);
size_t loading_add_upstream(struct loading *loading, const char *name, struct origin origin);
struct section loading_section(struct loading *loading, struct text heading, struct origin origin);

/* keys.c */
/* Whether `name` is some setting's section.key. */
bool is_full_name(struct text name);
void loading_assign(struct loading *loading, struct section section, struct text key,
                    struct text value, struct origin origin);

/* loading.c */
void loading_set(struct loading *loading, struct slot slot, struct text value,
                 struct origin origin);
[[gnu::format(printf, 3, 4)]] void loading_error(struct loading *loading, struct origin origin,
                                                 const char *format, ...);

/* These start with the slot's origin and name. */
[[gnu::format(printf, 3, 4)]] void slot_error(struct loading *loading, struct slot slot,
                                              const char *format, ...);
[[gnu::format(printf, 3, 4)]] void slot_warning(struct loading *loading, struct slot slot,
                                                const char *format, ...);

/* ini_file.c. Reads `text`, or the file if that is nullptr. False if it was not read to its end. */
bool loading_read_file(struct loading *loading, enum source source, const char *file,
                       const char *text);

/* overrides.c */
void loading_read_environment(struct loading *loading);
void loading_read_flag(struct loading *loading, const char *assignment);

/* inheritance.c: fills in what routes and named upstreams leave unset. */
void loading_inherit(struct settings *settings);

/* route_checks.c: gives each route its upstream, and its place in the tree. */
void loading_link_routes(struct loading *loading);

/* upstream_checks.c. Without `needs_upstream`, URLs may be left out. */
void loading_check_connections(struct loading *loading, bool needs_upstream);

/* idle_settings.c: warns of those that cannot take effect. Every value must be sound. */
void loading_warn_of_idle_settings(struct loading *loading);

/* cross_checks.c: what can only be settled once every source has been read. */
void loading_finish(struct loading *loading, bool needs_upstream);

#endif
