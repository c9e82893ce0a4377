#include "cli/check.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/options.h"
#include "server/configuration.h"

static const struct command_line COMMAND_LINE = {
    .name = "check",
    .description = "Validates the settings and the certificates that they name. Then prints every\n"
                   "setting in force, with its origin, as an INI file that loads again.\n",
};

static void print_settings(const struct settings *settings)
{
    struct buffer out = {};
    settings_print(settings, &out);
    fwrite(out.data, 1, out.length, stdout);
    buffer_free(&out);
}

int check_main(int argc, char **argv)
{
    struct options options;
    if (!options_parse(&options, &COMMAND_LINE, argc, argv))
        return options.exit_status;
    options.sources.needs_upstream = true;
    struct configuration *configuration = configuration_new(settings_load(&options.sources), 0);
    bool valid = configuration != nullptr;
    if (valid)
        print_settings(configuration->settings);
    configuration_release(configuration);
    options_free(&options);
    return valid ? EXIT_SUCCESS : EXIT_USAGE;
}
