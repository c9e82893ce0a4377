#include "server/configuration.h"

#include "base/memory.h"
#include "net/tls/context.h"

static bool has_tls_endpoint(const struct endpoint_list *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return true;
    return false;
}

static bool load_certificates(struct configuration *configuration)
{
    const struct settings *settings = configuration->settings;
    bool is_loaded = true;
    if (settings->listen.cert_file[0] != '\0') {
        configuration->client_tls =
            tls_context_for_clients(settings->listen.cert_file, settings->listen.key_file,
                                    settings->listen.client_ca_file, settings->listen.http2);
        is_loaded = configuration->client_tls != nullptr;
    }
    if (has_tls_endpoint(&settings->upstream.url)) {
        configuration->upstream_tls =
            tls_context_for_upstream(settings->upstream.ca_file, settings->upstream.server_name,
                                     settings->upstream.cert_file, settings->upstream.key_file);
        is_loaded &= configuration->upstream_tls != nullptr;
    }
    return is_loaded;
}

struct configuration *configuration_new(struct settings *settings, uint64_t serial)
{
    if (settings == nullptr)
        return nullptr;
    struct configuration *configuration = must(malloc(sizeof *configuration));
    *configuration = (struct configuration){.settings = settings, .serial = serial, .holders = 1};
    if (load_certificates(configuration))
        return configuration;
    configuration_release(configuration);
    return nullptr;
}

void configuration_resolve(struct configuration *configuration, struct dns_resolver *resolver)
{
    const struct endpoint_list *urls = &configuration->settings->upstream.url;
    for (size_t i = 0; i < urls->count; i++)
        *VECTOR_ADD(&configuration->names) = dns_name_hold(resolver, &urls->items[i].address);
}

bool configuration_is_resolved(const struct configuration *configuration)
{
    VECTOR_EACH(name, &configuration->names)
        if (!dns_name_is_settled(*name))
            return false;
    return true;
}

struct configuration *configuration_hold(struct configuration *configuration)
{
    configuration->holders++;
    return configuration;
}

void configuration_release(struct configuration *configuration)
{
    if (configuration == nullptr || --configuration->holders > 0)
        return;
    VECTOR_EACH(name, &configuration->names)
        dns_name_release(*name);
    VECTOR_FREE(&configuration->names);
    tls_context_free(configuration->client_tls);
    tls_context_free(configuration->upstream_tls);
    settings_free(configuration->settings);
    free(configuration);
}
