#include "proxy/target.h"

#include <netdb.h>

#include "http/uri.h"

static bool names_retryd(struct host_and_port authority, const struct settings *settings,
                         const struct client *client)
{
    struct socket_address own = {.length = sizeof own.local};
    char host[NI_MAXHOST];
    if (getsockname(client->connection.fd, &own.any, &own.length) != 0 ||
        own.any.sa_family == AF_UNIX)
        return uri_names(authority, "localhost", 0);
    int port = ntohs(own.v4.sin_port); /* which stands in the same place for IPv6 */
    if (authority.port == 0)
        authority.port = connection_is_plain(&client->connection) ? 80 : 443;
    if (getnameinfo(&own.any, own.length, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0)
        return false;
    const char *plain = strchr(host, '.') != nullptr && strrchr(host, ':') != nullptr
                            ? strrchr(host, ':') + 1
                            : host;
    return uri_names(authority, plain, port) || uri_names(authority, "localhost", port) ||
           (authority.host.length > 0 && uri_names(authority, settings->listen.address.host, port));
}

/* A client that took retryd for a forward proxy must not have its request, with its credentials for
 * some other host, delivered to the upstream as if it were meant for it. */
static bool is_misdirected(const struct routing *routing, struct route_match match,
                           const struct client_stream *client)
{
    const struct request *request = &client->request;
    struct host_and_port authority = uri_split_authority(request_part(request, request->authority));
    if (settings_have_hosts(routing->settings))
        return !match.matches_host && !names_retryd(authority, routing->settings, client->client);
    const struct upstream *upstream = routing->routes[match.route].upstream;
    const char *server_name = upstream->rules->server_name;
    bool replaces_host = false;
    for (int i = 0; i < upstream->plan.endpoint_count; i++) {
        const struct address *address = &upstream->destinations[i].target.url.address;
        if (uri_names(authority, address->kind == ADDRESS_UNIX ? "localhost" : address->host,
                      address->port) ||
            (server_name[0] != '\0' && uri_names(authority, server_name, address->port)))
            return false;
        replaces_host |= upstream->destinations[i].replace_host;
    }
    return replaces_host && !names_retryd(authority, routing->settings, client->client);
}

struct target target_of(const struct routing *routing, const struct client_stream *client)
{
    const struct request *request = &client->request;
    struct text path = request_path(request);
    struct route_match match =
        settings_match(routing->settings, request_part(request, request->host), path);
    struct target target = {.route = &routing->routes[match.route],
                            .is_ambiguous = match.is_ambiguous};
    if (request->authority.length > 0 && is_misdirected(routing, match, client))
        target.refusal = FAULT_MISDIRECTED;
    else if (match.splits_upstreams)
        target.refusal = FAULT_AMBIGUOUS_TARGET;
    else if (target.route->plan.endpoint_count == 0)
        target.refusal = FAULT_NO_ROUTE;
    else if (routing->settings->routes[match.route].strip_path)
        target.stripped = (uint32_t)settings_stripped_length(routing->settings, match.route, path);
    return target;
}
