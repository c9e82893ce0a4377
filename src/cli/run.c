#include "cli/run.h"

#include "cli/options.h"
#include "server/server.h"

int run_main(int argc, char **argv, const char *description)
{
    struct options options;
    if (!options_parse(&options, &(struct command_line){.description = description}, argc, argv))
        return options.exit_status;
    options.sources.needs_upstream = true;
    int status = server_run(&options.sources);
    options_free(&options);
    return status;
}
