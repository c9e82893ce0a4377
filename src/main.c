/* Picks the command. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/message.h"
#include "cli/check.h"
#include "cli/delays.h"
#include "cli/options.h"
#include "cli/orders.h"
#include "cli/probe.h"
#include "cli/run.h"
#include "cli/simulate.h"
#include "config/words.h"

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} COMMANDS[] = {
    {"check", check_main, "validate the settings, and print those in force"},
    {"probe", probe_main, "exit with 0 if the sidecar is accepting clients"},
    {"reload", reload_main, "have the sidecar reload its settings, and print the result"},
    {"drain", drain_main, "move the sidecar's clients off, before its service stops"},
    {"delays", delays_main, "show the delay before each retry"},
    {"simulate", simulate_main, "play a failure against the policy"},
};

static int run_proxy(int argc, char **argv)
{
    struct buffer description = {};
    buffer_printf(&description,
                  "With no command, runs the proxy in the foreground: it passes requests to the\n"
                  "upstream, and retries those that fail if that is safe.\n\n"
                  "Commands, each with its own --help:\n");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        buffer_printf(&description, "  %-10s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    buffer_add(&description, TEXT("\0"));
    int status = run_main(argc, argv, description.data);
    buffer_free(&description);
    return status;
}

/* Output that was lost, as to a full disk, must not pass for success. */
static int after_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    message("cannot write to stdout: %s", strerror(errno));
    return status != EXIT_SUCCESS ? status : EXIT_FAILURE;
}

static int refuse_command(const char *word)
{
    const struct command_line line = {};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (typing_distance(text_of(word), text_of(COMMANDS[i].name)) <= SLIPS_MAX)
            return options_error(&line, "unknown command \"%s\" (did you mean %s?)", word,
                                 COMMANDS[i].name);
    return options_error(&line, "unknown command \"%s\" (the proxy itself needs none)", word);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-')
        return after_output(run_proxy(argc, argv));
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(argv[1], COMMANDS[i].name) == 0)
            return after_output(COMMANDS[i].main(argc - 1, argv + 1));
    return refuse_command(argv[1]);
}
