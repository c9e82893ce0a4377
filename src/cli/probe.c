#include "cli/probe.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/options.h"

static const struct timeval patience = {.tv_sec = 2};

/* The kernel completes a connection even for a process that hangs. So the probe sends nothing,
 * closes its half, and waits for the sidecar to close the other: that works with TLS too, and
 * leaves no trace in the service, the log or the counters. Returns nullptr, or what is wrong. */
static const char *knock_with(int fd, const struct sockaddr *address, socklen_t length)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    char reply[sizeof "HTTP/" - 1];
    ssize_t received = -1;
    if (connect(fd, address, length) == 0 && shutdown(fd, SHUT_WR) == 0)
        received = recv(fd, reply, sizeof reply, MSG_WAITALL);
    if (received < 0)
        return errno == EAGAIN || errno == EINPROGRESS ? "no answer in time" : strerror(errno);
    bool turned_away = text_equals((struct text){reply, (size_t)received}, TEXT("HTTP/"));
    return turned_away ? "it turns new clients away" : nullptr;
}

static const char *knock(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM, 0);
    if (fd < 0)
        return strerror(errno);
    const char *problem = knock_with(fd, address, length);
    close(fd);
    return problem;
}

static const char *knock_at_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return strerror(ENAMETOOLONG);
    memcpy(address.sun_path, path, strlen(path) + 1);
    return knock((const struct sockaddr *)&address, sizeof address);
}

/* Linux takes a connection to 0.0.0.0 or :: for one to loopback. */
static const char *knock_at_port(const char *host, int port)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found = nullptr;
    int error = getaddrinfo(host[0] != '\0' ? host : "127.0.0.1", service,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0)
        return gai_strerror(error);
    const char *problem = knock(found->ai_addr, found->ai_addrlen);
    for (struct addrinfo *next = found->ai_next; next != nullptr && problem != nullptr;
         next = next->ai_next)
        problem = knock(next->ai_addr, next->ai_addrlen);
    freeaddrinfo(found);
    return problem;
}

static int probe(const struct address *address)
{
    const char *problem = address->kind == ADDRESS_UNIX
                              ? knock_at_path(address->host)
                              : knock_at_port(address->host, address->port);
    if (problem == nullptr)
        return EXIT_SUCCESS;
    message("%s is not accepting clients: %s", address->text, problem);
    return EXIT_FAILURE;
}

int probe_main(int argc, char **argv)
{
    static const struct command_line line = {
        .name = "probe",
        .description = "Exits with 0 if the sidecar that has these settings is accepting clients,\n"
                       "and with 1 if not. Nothing is sent to the service.\n"};
    struct options options;
    if (!options_parse(&options, &line, argc, argv))
        return options.exit_status;
    struct settings *settings = settings_load(&options.sources);
    options_free(&options);
    if (settings == nullptr)
        return EXIT_USAGE;
    int status = probe(&settings->listen.address);
    settings_free(settings);
    return status;
}
