/* The command line that all commands share. */
#ifndef RETRYD_CLI_OPTIONS_H
#define RETRYD_CLI_OPTIONS_H

#include "config/settings.h"

constexpr int EXIT_USAGE = 2; /* bad usage or settings */

/* An option that only one command has. */
struct extra_option {
    const char *name;     /* "seed" for --seed */
    const char *argument; /* "N" in the help; nullptr if it takes none */
    const char *help;
    const char **given; /* set to its argument, or to "" if it takes none; else left alone */
};

struct command_line {
    const char *name;        /* "simulate"; nullptr for the proxy itself */
    const char *operand;     /* "SCENARIO" if it takes one, and then it is required */
    const char *description; /* for --help: whole lines */
    const struct extra_option *extras;
    size_t extra_count;
};

struct options {
    struct settings_sources sources; /* `needs_upstream` is false until the command sets it */
    const char *operand;
    int exit_status; /* when options_parse returns false */
};

/* `argv[0]` is the command's name. False: help, the version or an error has been printed, there is
 * nothing to free, and the command returns `exit_status`. */
bool options_parse(struct options *options, const struct command_line *line, int argc, char **argv);
void options_free(struct options *options);

/* Prints an error of usage with a pointer to the command's help, and returns EXIT_USAGE. */
[[gnu::format(printf, 2, 3)]] int options_error(const struct command_line *line, const char *format,
                                                ...);

#endif
