#include "cli/orders.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/options.h"
#include "server/control.h"
#include "server/control_name.h"

static constexpr duration PATIENCE = 10 * SECOND;

static int give(int fd, enum order order, duration patience)
{
    char answer[CONTROL_ANSWER_MOST];
    ssize_t length = -1;
    if (send(fd, &order, sizeof order, MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(patience / MILLISECOND)) > 0)
        length = recv(fd, answer, sizeof answer, 0);
    if (length <= 0) {
        message("the running process gave no answer");
        return EXIT_FAILURE;
    }
    fwrite(answer + 1, 1, (size_t)length - 1, stderr);
    return answer[0];
}

/* A reload may wait for any upstream's names. */
static duration longest_connect_timeout(const struct settings *settings)
{
    duration longest = 0;
    for (size_t i = 0; i < settings->upstream_count; i++)
        longest = greatest(longest, settings->upstreams[i].upstream.connect_timeout);
    return longest;
}

/* Bad settings must not stop a drain, and in a reload they are the running process's to judge. So
 * their errors show only if no process is found. */
static int find_and_give(const struct settings_sources *sources, enum order order)
{
    struct buffer errors = {};
    message_divert(&errors, false);
    struct settings *settings = settings_load(sources);
    message_divert(nullptr, true);
    int status = EXIT_FAILURE;
    int fd = control_connect(control_keys_of(sources, settings));
    if (fd >= 0) {
        bool resolves = order == ORDER_RELOAD && settings != nullptr;
        status = give(fd, order, PATIENCE + (resolves ? longest_connect_timeout(settings) : 0));
        close(fd);
    } else if (settings == nullptr) {
        fwrite(errors.data, 1, errors.length, stderr);
        status = EXIT_USAGE;
    }
    buffer_free(&errors);
    if (settings != nullptr)
        settings_free(settings);
    return status;
}

static int order_main(const struct command_line *line, enum order order, int argc, char **argv)
{
    struct options options;
    if (!options_parse(&options, line, argc, argv))
        return options.exit_status;
    int status = find_and_give(&options.sources, order);
    options_free(&options);
    return status;
}

int drain_main(int argc, char **argv)
{
    static const struct command_line line = {
        .name = "drain",
        .description = "Tells the sidecar that has these options that its service is leaving. It\n"
                       "goes on serving, but fails /readyz, keeps no connection alive and waits\n"
                       "for no restart. Returns once the idle clients have been moved off.\n"};
    return order_main(&line, ORDER_DRAIN, argc, argv);
}

int reload_main(int argc, char **argv)
{
    static const struct command_line line = {
        .name = "reload",
        .description = "Has the sidecar that has these options reload its settings and\n"
                       "certificates, and prints the result. Exits with 2 if they are bad.\n"};
    return order_main(&line, ORDER_RELOAD, argc, argv);
}
