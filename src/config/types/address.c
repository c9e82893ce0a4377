/* Addresses to listen at, and the URLs of endpoints. */
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/units.h"
#include "config/settings.h"
#include "config/types/types.h"
#include "config/words.h"

static constexpr int URLS_MAX = 64;
static constexpr int NO_PORT = -1;
static constexpr int PORT_MAX = 65535;
static constexpr int HTTP_PORT = 80;
static constexpr int HTTPS_PORT = 443;
static constexpr int HOST_NAME_LIMIT = 253;

static bool read_unix(struct reading *reading, struct text path, struct address *address)
{
    size_t longest = sizeof((struct sockaddr_un){}).sun_path - 1;
    if (take_prefix(&path, TEXT("//")) && length_before(path, "/") > 0)
        return reading_fails(reading, "write unix:/absolute/path or unix:relative/path");
    while (text_equals(text_first(path, 2), TEXT("//")))
        path = text_after(path, 1);
    if (path.length == 0)
        return reading_fails(reading, "unix: needs the path of a socket");
    if (path.length > longest)
        return reading_fails(reading, "the path of a socket has at most %zu bytes", longest);
    *address = (struct address){.kind = ADDRESS_UNIX};
    memcpy(address->host, path.at, path.length);
    snprintf(address->text, sizeof address->text, "unix:%s", address->host);
    return true;
}

/* Rewrites an IP address in its one standard form; false if it is none. */
static bool standardize_ip(int family, char host[HOST_SIZE])
{
    struct in6_addr bytes;
    return inet_pton(family, host, &bytes) == 1 &&
           inet_ntop(family, &bytes, host, HOST_SIZE) != nullptr;
}

static bool read_host(struct reading *reading, struct text name, bool bracketed,
                      char host[HOST_SIZE])
{
    if (name.length > HOST_NAME_LIMIT)
        return reading_fails(reading, "a host name has at most %d bytes", HOST_NAME_LIMIT);
    snprintf(host, HOST_SIZE, "%.*s", (int)name.length, name.at);
    to_lower_case(host);
    if (bracketed)
        return standardize_ip(AF_INET6, host) ||
               reading_fails(reading, "\"%s\" is not an IPv6 address", host);
    if (name.length > 0 && strspn(host, "0123456789.") == name.length)
        return standardize_ip(AF_INET, host) ||
               reading_fails(reading, "\"%s\" is not an IPv4 address", host);
    if (!is_made_of(name, "-_.") || host[0] == '.' || strstr(host, "..") != nullptr)
        return reading_fails(reading, "\"%s\" is not a host name", host);
    return true;
}

static bool read_server_name(struct reading *reading, struct text text, void *value)
{
    char host[HOST_SIZE];
    bool ipv6 = has_any_of(text, ":") && !has_any_of(text, ".");
    if (!read_host(reading, text, ipv6, host))
        return false;
    *(char **)value = arena_string(reading->arena, text_of(host));
    return true;
}

static bool read_port(struct reading *reading, struct text text, int lowest, int *port)
{
    int64_t number = 0;
    if (!is_made_of(text, "") || units_read(QUANTITY_COUNT, text, &number) != nullptr ||
        number < lowest || number > PORT_MAX)
        return reading_fails(reading, "the port must be a number from %d to %d", lowest, PORT_MAX);
    *port = (int)number;
    return true;
}

/* Reads host, host:port, [ip] or [ip]:port. Without a port, the address keeps the one it has. */
static bool read_authority(struct reading *reading, struct text rest, int lowest_port,
                           struct address *address)
{
    bool bracketed = take_prefix(&rest, TEXT("["));
    struct text host = text_first(rest, length_before(rest, bracketed ? "]" : ":"));
    rest = text_after(rest, host.length);
    bool closed = !bracketed || take_prefix(&rest, TEXT("]"));
    bool has_port = take_prefix(&rest, TEXT(":"));
    if (!closed || has_any_of(rest, ":") || (!has_port && rest.length > 0))
        return reading_fails(reading, "an IPv6 address stands in brackets, as in [::1]:8080");
    address->kind = ADDRESS_TCP;
    return read_host(reading, host, bracketed, address->host) &&
           (!has_port || read_port(reading, rest, lowest_port, &address->port));
}

static void write_authority(char out[ADDRESS_TEXT_SIZE], const char *scheme,
                            const struct address *address, bool with_port)
{
    bool ipv6 = strchr(address->host, ':') != nullptr;
    int length = snprintf(out, ADDRESS_TEXT_SIZE, "%s%s%.*s%s", scheme, ipv6 ? "[" : "",
                          HOST_NAME_LIMIT, address->host, ipv6 ? "]" : "");
    if (with_port)
        snprintf(out + length, ADDRESS_TEXT_SIZE - (size_t)length, ":%d", address->port);
}

static bool read_host_pattern(struct reading *reading, struct text text, void *value)
{
    bool is_wild = take_prefix(&text, TEXT("*."));
    if (has_any_of(text, "/@, \t"))
        return reading_fails(reading, "a route has one host, without a scheme or a path");
    if (has_any_of(text, "*") || (is_wild && has_any_of(text, "[")))
        return reading_fails(reading, "* stands only at the start of a name, as in *.example.com");
    struct address address = {};
    if (!read_authority(reading, text, 1, &address))
        return false;
    size_t length = strlen(address.host);
    if (length == 0 && (is_wild || text.length > 0))
        return reading_fails(reading, "the host's name is missing");
    if (length > 0 && address.host[length - 1] == '.')
        address.host[length - 1] = '\0';
    write_authority(address.text, is_wild ? "*." : "", &address, address.port != 0);
    *(char **)value = arena_string(reading->arena, text_of(address.text));
    return true;
}

static bool read_address(struct reading *reading, struct text text, void *value)
{
    struct address *address = value;
    if (is_word_of(reading->setting, text)) {
        *address = (struct address){.kind = ADDRESS_OFF, .text = "off"};
        return true;
    }
    if (take_prefix(&text, TEXT("unix:")))
        return read_unix(reading, text, address);
    if (has_any_of(text, "/") || !has_any_of(text, ":") || text.at[text.length - 1] == ']')
        return reading_fails(reading,
                             "expected host:port (127.0.0.1:8080 for this machine alone), "
                             ":port for every interface, or unix:PATH%s",
                             reading->setting->words != nullptr ? "; or write off" : "");
    if (text_equals(text_first(text, 2), TEXT("*:")))
        text = text_after(text, 1);
    *address = (struct address){.port = NO_PORT};
    if (!read_authority(reading, text, 0, address))
        return false;
    write_authority(address->text, "", address, true);
    return true;
}

static void print_address(const struct setting *, const void *value, struct buffer *out)
{
    buffer_add(out, text_of(((const struct address *)value)->text));
}

/* What follows the scheme of a URL. */
static bool read_url_rest(struct reading *reading, struct text rest, struct endpoint *endpoint)
{
    struct address *address = &endpoint->address;
    struct text authority = text_first(rest, length_before(rest, "/?#"));
    struct text path = text_after(rest, authority.length);
    int usual_port = endpoint->tls ? HTTPS_PORT : HTTP_PORT;
    if (has_any_of(rest, " \t"))
        return reading_fails(reading, "a URL has no spaces; put commas between several");
    if (has_any_of(rest, "@"))
        return reading_fails(reading, "a URL cannot have user info (user:password@); clients "
                                      "send their own Authorization field");
    if (path.length > 0 && !text_equals(path, TEXT("/")))
        return reading_fails(reading,
                             "a URL cannot have a path or query (%.*s); each request's "
                             "own target is forwarded untouched",
                             SHOWN(path));
    address->port = usual_port;
    if (!read_authority(reading, authority, 1, address))
        return false;
    if (address->host[0] == '\0')
        return reading_fails(reading, "a URL needs a host, as in http://127.0.0.1:3000");
    write_authority(address->text, endpoint->tls ? "https://" : "http://", address, true);
    write_authority(endpoint->authority, "", address, address->port != usual_port);
    return true;
}

static bool read_endpoint(struct reading *reading, struct text url, struct endpoint *endpoint)
{
    if (has_any_of(url, QUOTES))
        return reading_fails(reading, "a URL has no quotes inside; put commas between several");
    if (take_prefix(&url, TEXT("unix:"))) {
        *endpoint = (struct endpoint){.authority = "localhost"};
        return read_unix(reading, url, &endpoint->address);
    }
    *endpoint = (struct endpoint){.tls = take_prefix(&url, TEXT("https://"))};
    if (endpoint->tls || take_prefix(&url, TEXT("http://")))
        return read_url_rest(reading, url, endpoint);
    return reading_fails(reading, "a URL starts with a scheme: http://, https:// or unix:");
}

/* Takes the next URL off a list in which each may be quoted. */
static struct text take_url(struct text *rest)
{
    struct text url = text_trim(text_split(rest, ','));
    if (has_any_of(text_first(url, 1), QUOTES))
        url = text_after(url, 1);
    if (url.length > 0 && has_any_of(text_after(url, url.length - 1), QUOTES))
        url.length--;
    return text_trim(url);
}

static bool read_endpoints(struct reading *reading, struct text rest, void *value)
{
    struct endpoint items[URLS_MAX];
    size_t count = 0;
    while (rest.length > 0) {
        struct text url = take_url(&rest);
        if (url.length == 0)
            continue;
        if (count == URLS_MAX)
            return reading_fails(reading, "more than %d endpoints", URLS_MAX);
        if (!read_endpoint(reading, url, &items[count]))
            return false;
        for (size_t i = 0; i < count; i++)
            if (strcmp(items[i].address.text, items[count].address.text) == 0)
                return reading_fails(reading, "%s is listed twice", items[i].address.text);
        count++;
    }
    *(struct endpoint_list *)value =
        (struct endpoint_list){arena_copy(reading->arena, items, count * sizeof *items), count};
    return true;
}

static void print_endpoints(const struct setting *, const void *value, struct buffer *out)
{
    const struct endpoint_list *list = value;
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s", i > 0 ? ", " : "", list->items[i].address.text);
}

const struct value_type TYPE_HOST = {sizeof(char *), read_server_name, print_string};
const struct value_type TYPE_HOST_PATTERN = {sizeof(char *), read_host_pattern, print_string};
const struct value_type TYPE_ADDRESS = {sizeof(struct address), read_address, print_address};
const struct value_type TYPE_ENDPOINTS = {sizeof(struct endpoint_list), read_endpoints,
                                          print_endpoints};
