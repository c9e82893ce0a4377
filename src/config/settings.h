/* Every setting in force, as typed values. Immutable once loaded. */
#ifndef RETRYD_CONFIG_SETTINGS_H
#define RETRYD_CONFIG_SETTINGS_H

#include "base/address.h"
#include "base/buffer.h"
#include "base/text.h"
#include "policy/policy.h"
#include "route/match.h"

struct endpoint_list {
    struct endpoint *items;
    size_t count; /* at most ENDPOINTS_MAX */
};

enum upstream_protocol : unsigned { UPSTREAM_AUTO, UPSTREAM_HTTP1, UPSTREAM_HTTP2 };
enum host_header : unsigned { HOST_HEADER_AUTO, HOST_HEADER_CLIENT, HOST_HEADER_UPSTREAM };
enum x_forwarded : unsigned { X_FORWARDED_AUTO, X_FORWARDED_ON, X_FORWARDED_OFF };
enum sharing : unsigned { SHARING_SAFE, SHARING_ALWAYS };
enum access_log_mode : unsigned { ACCESS_ERRORS, ACCESS_ALL, ACCESS_OFF };

struct upstream_rules {
    struct endpoint_list url;
    enum upstream_protocol protocol;
    duration connect_timeout;
    enum host_header host_header;
    enum x_forwarded x_forwarded;
    bool own_fields;
    enum sharing reuse;
    char *ca_file, *server_name, *cert_file, *key_file;
};

struct upstream_settings {
    char *name; /* "default" for [upstream] */
    struct upstream_rules upstream;
    struct budget_rules budget;
    struct breaker_rules breaker;
};

struct route {
    char *name; /* "default" for requests that no [route] matches */
    char *host; /* "": any */
    char *path;
    char *upstream_name;
    size_t upstream; /* an index into the settings' upstreams */
    bool strip_path;
    duration idle_timeout;
    struct policy policy;
};

/* A file name or other string that is not set is "". */
struct settings {
    struct {
        struct address address;
        int workers; /* 0: auto */
        duration drain_timeout;
        bool http2;
        char *cert_file, *key_file, *client_ca_file;
    } listen;
    struct limits {
        size_t max_head, max_replay;
        size_t max_buffered; /* SIZE_MAX: auto */
        int max_connections, max_streams;
        duration head_timeout, idle_timeout;
    } limits;
    struct {
        struct address address; /* ADDRESS_OFF: no admin port */
    } admin;
    struct {
        enum access_log_mode access;
    } log;
    struct route *routes; /* the first is the default, with [retry], [backoff] and [hedge] */
    size_t route_count;
    struct upstream_settings *upstreams; /* the first is the default, which alone may have no URL */
    size_t upstream_count;
    struct settings_store *store; /* private: memory, origins and the index of routes */
};

/* Where settings come from, beside the defaults and the environment. */
struct settings_sources {
    const char *file; /* nullptr: RETRYD_CONFIG, else none */
    char **overrides; /* each "section.key=value", from flags */
    size_t override_count;
    bool needs_upstream;
    const struct supplement *supplement; /* nullptr: none */
};

/* nullptr if anything is wrong, after every error has gone to stderr. */
[[nodiscard]] struct settings *settings_load(const struct settings_sources *sources);
void settings_free(struct settings *settings);

/* Every setting, a supplement's too, as an INI file with each value's origin in a comment. */
void settings_print(const struct settings *settings, struct buffer *out);

/* `authority` is the value of the Host field, or empty. `path` is the target without authority and
 * query. It may end in a fragment. */
struct route_match settings_match(const struct settings *settings, struct text authority,
                                  struct text path);
/* The same with no authority. */
struct route_match settings_match_route(const struct settings *settings, struct text path);

bool settings_have_hosts(const struct settings *settings);
/* How many bytes strip_path takes off a path that matched `route`; 0 if the route does not strip.
 * What is left starts with a slash, unless it is empty or a fragment. */
size_t settings_stripped_length(const struct settings *settings, size_t route, struct text path);

/* Names on stderr each setting that differs between the two and needs a restart. */
void settings_name_restarts(const struct settings *running, const struct settings *loaded);

#endif
