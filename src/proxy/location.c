#include "proxy/location.h"

#include "http/uri.h"

/* Writes the client's way to `rest`, a path with its query. Returns whether that way leads to the
 * same path at the same upstream. */
static bool write_way_back(const struct request_context *context, const struct routing *routing,
                           const struct upstream *upstream, struct text rest, struct buffer *out)
{
    const struct request *request = &context->client->request;
    struct text host = request_part(request, request->host);
    if (host.length > 0) {
        bool is_plain = connection_is_plain(&context->client->client->connection);
        buffer_add(out, is_plain ? TEXT("http://") : TEXT("https://"));
        buffer_add(out, host);
    }
    size_t path_start = out->length;
    buffer_add(out, text_first(request_path(request), context->stripped));
    if (rest.length == 0 || rest.at[0] != '/')
        buffer_add(out, TEXT("/"));
    buffer_add(out, rest);
    struct text target = text_after(buffer_text(out), path_start);
    struct text path = text_split(&target, '?');
    struct route_match match = settings_match(routing->settings, host, path);
    return !match.splits_upstreams &&
           routing->routes[match.route].upstream->state == upstream->state &&
           settings_stripped_length(routing->settings, match.route, path) == context->stripped &&
           (host.length > 0 || !text_equals(text_first(path, 2), TEXT("//")));
}

/* A service names itself by its URL or by the Host that it was told. With the client's Host, it may
 * take the client's scheme too, from X-Forwarded-Proto. */
static bool is_own(struct text location, const struct destination *destination,
                   const struct client_stream *client, struct text *rest)
{
    const struct endpoint *url = &destination->target.url;
    if (uri_is_on_origin(location, url->tls, text_of(url->authority), rest))
        return true;
    struct text host = request_part(&client->request, client->request.host);
    bool is_client_tls = !connection_is_plain(&client->client->connection);
    return !destination->replace_host && (uri_is_on_origin(location, url->tls, host, rest) ||
                                          uri_is_on_origin(location, is_client_tls, host, rest));
}

void location_rewrite(struct attempt *attempt, const struct request_context *context,
                      const struct routing *routing)
{
    const struct destination *destination = attempt->destination;
    struct response *response = &attempt->response;
    if (!response->has_location || (!destination->replace_host && context->stripped == 0))
        return;
    struct text location = field_find(response_field_lines(response), TEXT("location"));
    struct text rest;
    if (!is_own(location, destination, context->client, &rest))
        return;
    bool is_right_already = rest.length == location.length && context->stripped == 0;
    struct buffer way = {};
    if (!is_right_already && write_way_back(context, routing, destination->upstream, rest, &way)) {
        response_remove_field(response, TEXT("location"));
        field_write(&response->head, TEXT("Location"), buffer_text(&way));
    }
    buffer_free(&way);
}
