#include "server/configuration.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/name_map.h"
#include "net/tls/context.h"

static bool has_tls_endpoint(const struct endpoint_list *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return true;
    return false;
}

/* Upstreams with the same settings share a context. */
struct shared_contexts {
    struct name_map indexes; /* into the credentials */
    struct arena keys;
};

/* Returns their index. */
static size_t add_upstream_credentials(struct configuration *configuration, size_t upstream,
                                       struct shared_contexts *known)
{
    const struct upstream_settings *settings = &configuration->settings->upstreams[upstream];
    const struct upstream_rules *rules = &settings->upstream;
    const struct credentials wanted = {
        .use = has_tls_endpoint(&rules->url) ? CREDENTIALS_FOR_UPSTREAM : CREDENTIALS_UNUSED,
        .cert_file = rules->cert_file,
        .key_file = rules->key_file,
        .ca_file = rules->ca_file,
        .server_name = rules->server_name,
        .upstream = upstream > 0 ? settings->name : nullptr};
    struct buffer key = {}; /* no value holds a line break */
    buffer_printf(&key, "%s\n%s\n%s\n%s", wanted.server_name, wanted.ca_file, wanted.cert_file,
                  wanted.key_file);
    size_t index = name_map_find(&known->indexes, wanted.use, buffer_text(&key));
    if (index == 0) {
        index = configuration->credentials.count;
        *VECTOR_ADD(&configuration->credentials) = wanted;
        name_map_add(&known->indexes, wanted.use,
                     text_of(arena_string(&known->keys, buffer_text(&key))), (uint32_t)index);
    }
    buffer_free(&key);
    return index;
}

/* Every file that the settings name. Loading and renewal both go by this list. */
static void list_credentials(struct configuration *configuration)
{
    const struct settings *settings = configuration->settings;
    *VECTOR_ADD(&configuration->credentials) = (struct credentials){
        .use = settings->listen.cert_file[0] != '\0' ? CREDENTIALS_FOR_CLIENTS : CREDENTIALS_UNUSED,
        .cert_file = settings->listen.cert_file,
        .key_file = settings->listen.key_file,
        .ca_file = settings->listen.client_ca_file,
        .offers_http2 = settings->listen.http2};
    struct shared_contexts known = {};
    for (size_t i = 0; i < settings->upstream_count; i++)
        *VECTOR_ADD(&configuration->upstream_credentials) =
            add_upstream_credentials(configuration, i, &known);
    name_map_free(&known.indexes);
    arena_free(&known.keys);
}

struct configuration *configuration_new(struct settings *settings, uint64_t serial)
{
    if (settings == nullptr)
        return nullptr;
    struct configuration *configuration = must(malloc(sizeof *configuration));
    *configuration = (struct configuration){.settings = settings, .holders = 1};
    list_credentials(configuration);
    bool is_loaded = true;
    const struct tls_context *system_trust = nullptr;
    VECTOR_EACH(credentials, &configuration->credentials) {
        bool trusts_system = credentials_trust_system(credentials);
        is_loaded &= credentials_load(credentials, serial, trusts_system ? system_trust : nullptr);
        if (trusts_system && system_trust == nullptr)
            system_trust = credentials->context;
    }
    if (is_loaded)
        return configuration;
    configuration_release(configuration);
    return nullptr;
}

struct configuration *configuration_renew(struct configuration *old, uint64_t serial, instant now)
{
    struct configuration *renewed = must(malloc(sizeof *renewed));
    *renewed = (struct configuration){
        .settings = old->settings,
        .lender = configuration_hold(old->lender != nullptr ? old->lender : old),
        .holders = 1};
    VECTOR_EACH(index, &old->upstream_credentials)
        *VECTOR_ADD(&renewed->upstream_credentials) = *index;
    bool has_news = false;
    VECTOR_EACH(credentials, &old->credentials) {
        struct credentials *next = VECTOR_ADD(&renewed->credentials);
        if (credentials_renew(credentials, next, serial, now)) {
            has_news = true;
        } else {
            *next = *credentials;
            tls_context_hold(next->context);
        }
    }
    if (has_news)
        return renewed;
    configuration_release(renewed);
    return nullptr;
}

void configuration_resolve(struct configuration *configuration, struct dns_resolver *resolver)
{
    for (size_t upstream = 0; upstream < configuration->settings->upstream_count; upstream++) {
        const struct endpoint_list *urls =
            &configuration->settings->upstreams[upstream].upstream.url;
        for (size_t i = 0; i < urls->count; i++)
            *VECTOR_ADD(&configuration->names) = dns_name_hold(resolver, &urls->items[i].address);
    }
}

duration configuration_patience(const struct configuration *configuration, duration waited)
{
    struct dns_name **name = configuration->names.items;
    for (size_t upstream = 0; upstream < configuration->settings->upstream_count; upstream++) {
        const struct upstream_rules *rules = &configuration->settings->upstreams[upstream].upstream;
        for (size_t i = 0; i < rules->url.count; i++, name++)
            if (rules->connect_timeout > waited && !dns_name_is_settled(*name))
                return rules->connect_timeout;
    }
    return 0;
}

struct configuration *configuration_hold(struct configuration *configuration)
{
    configuration->holders++;
    return configuration;
}

void configuration_release(struct configuration *configuration)
{
    while (configuration != nullptr && --configuration->holders == 0) {
        struct configuration *lender = configuration->lender;
        VECTOR_EACH(name, &configuration->names)
            dns_name_release(*name);
        VECTOR_FREE(&configuration->names);
        VECTOR_EACH(credentials, &configuration->credentials)
            tls_context_free(credentials->context);
        VECTOR_FREE(&configuration->credentials);
        VECTOR_FREE(&configuration->upstream_credentials);
        if (lender == nullptr)
            settings_free(configuration->settings);
        free(configuration);
        configuration = lender;
    }
}
