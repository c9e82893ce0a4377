#include "http/uri.h"

#include "http/fields.h"

bool uri_is_authority(struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.at[i];
        if (byte <= ' ' || byte == 0x7f || byte == '/' || byte == '\\' || byte == '@' ||
            byte == '?' || byte == '#' || byte == ',')
            return false;
    }
    return true;
}

struct text uri_authority(struct text url)
{
    struct text scheme = text_split(&url, ':');
    bool is_http =
        text_equals_any_case(scheme, TEXT("http")) || text_equals_any_case(scheme, TEXT("https"));
    if (!is_http || !text_equals(text_first(url, 2), TEXT("//")))
        return TEXT("");
    url = text_after(url, 2);
    struct text before_query = text_split(&url, '?');
    struct text authority = text_split(&before_query, '/');
    return uri_is_authority(authority) ? authority : TEXT("");
}

static struct text without_final_dot(struct text host)
{
    host.length -= host.length > 0 && host.at[host.length - 1] == '.';
    return host;
}

struct host_and_port uri_split_authority(struct text authority)
{
    struct text rest = authority;
    struct text host;
    if (text_equals(text_first(rest, 1), TEXT("["))) {
        host = text_after(text_split(&rest, ']'), 1);
        if (text_split(&rest, ':').length > 0)
            return (struct host_and_port){authority, -1};
    } else {
        host = without_final_dot(text_split(&rest, ':'));
    }
    uint64_t port = 0;
    bool is_port = rest.length == 0 || (number_read(rest, &port) && port > 0 && port <= UINT16_MAX);
    return (struct host_and_port){host, is_port ? (int)port : -1};
}

bool uri_names(struct host_and_port authority, const char *host, int port)
{
    return text_equals_any_case(authority.host, without_final_dot(text_of(host))) &&
           (authority.port == 0 || authority.port == port);
}

static struct host_and_port with_port(struct text authority, bool is_https)
{
    struct host_and_port split = uri_split_authority(authority);
    if (split.port == 0)
        split.port = is_https ? 443 : 80;
    return split;
}

bool uri_is_on_origin(struct text reference, bool is_https, struct text authority,
                      struct text *rest)
{
    struct text scheme = is_https ? TEXT("https:") : TEXT("http:");
    bool has_scheme = text_equals_any_case(text_first(reference, scheme.length), scheme);
    *rest = has_scheme ? text_after(reference, scheme.length) : reference;
    if (!text_equals(text_first(*rest, 2), TEXT("//")))
        return !has_scheme && text_equals(text_first(*rest, 1), TEXT("/"));
    size_t end = 2;
    while (end < rest->length && strchr("/?#", rest->at[end]) == nullptr)
        end++;
    struct host_and_port named = with_port(text_after(text_first(*rest, end), 2), is_https);
    struct host_and_port own = with_port(authority, is_https);
    *rest = text_after(*rest, end);
    return named.port > 0 && named.port == own.port && text_equals_any_case(named.host, own.host);
}
